//! Sources other than MongoDB, and what every source must do.

mod conformance;
mod csv;
mod limits;
mod parquet;
mod rigs;
mod rotation;
mod round_trips;
mod tracked_files;
mod whole_files;
