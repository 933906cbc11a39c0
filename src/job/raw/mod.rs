//! The job file exactly as it is written. Nothing outside `job` sees these types.

mod path_table;
mod tables;

use serde::Deserialize as Table;
use toml::{Spanned, Value as Scalar};

use super::text::Setting;
pub use path_table::PathTable;
pub use tables::*;
