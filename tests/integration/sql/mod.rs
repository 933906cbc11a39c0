//! What is particular to SQL targets and sources.

mod channel_binding;
mod child_tables;
mod faults;
mod inspection;
mod keys;
mod logins;
#[cfg(feature = "full-tests")]
mod older_mysql;
#[cfg(feature = "full-tests")]
mod older_postgres;
mod own_tables;
mod sources;
mod user_tables;
