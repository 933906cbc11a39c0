//! Black-box tests: the real binary against real servers on loopback.

mod harness;

mod bson_files;
mod buckets;
mod check;
mod collection_kinds;
mod concurrent_writers;
mod conformance;
mod connections;
mod crashes;
mod csv_files;
#[cfg(feature = "full-tests")]
mod dashboard;
mod failover;
mod field_names;
mod file_names;
mod interruptions;
mod job_choice;
mod job_file;
mod json_files;
mod large_collections;
mod library;
mod local_faults;
mod machines;
mod many_runs;
mod matcher;
mod model;
mod mongo_target;
#[cfg(feature = "full-tests")]
mod older_server;
mod pairs;
mod parts;
mod pipeline;
mod query_syntax;
mod quickstart;
mod reporting;
mod resend;
mod resume_points;
mod selection;
mod serve;
mod server_faults;
mod setup;
mod shipped;
mod sources;
mod spelling;
mod sql;
mod state_format;
mod status;
mod stored_states;
mod stragglers;
mod streams;
mod sweeps;
mod tables;
mod tracked_keys;
mod verify;
mod walkthrough;
