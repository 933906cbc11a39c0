//! The names of each output's tables. Two that the database takes for one would mix their rows.

use std::collections::HashMap;

use super::dialect::Dialect;
use crate::error::{Error, Result};
use crate::job::Job;
use crate::table::fit_name;

pub struct TableNames<'a> {
    dialect: &'static dyn Dialect,
    child_paths: &'a [String],
    /// What each table is for, by its name as the database compares it.
    uses: HashMap<String, String>,
}

impl<'a> TableNames<'a> {
    pub fn new(job: &'a Job, dialect: &'static dyn Dialect) -> Self {
        Self { dialect, child_paths: &job.target.table.child_tables, uses: HashMap::new() }
    }

    /// The main table's, then one for each child array.
    pub fn claim(&mut self, output: &str) -> Result<Vec<String>> {
        let children = self.child_paths.iter().map(|path| {
            (format!("{output}_{}", path.replace('.', "_")), format!("the `{path}` of `{output}`"))
        });
        let tables = [(output.to_owned(), format!("`{output}`"))].into_iter().chain(children);
        tables.map(|(name, purpose)| self.claim_one(&name, purpose)).collect()
    }

    fn claim_one(&mut self, wanted: &str, purpose: String) -> Result<String> {
        let name = fit_name(wanted, self.dialect.rules());
        let compared = if self.dialect.may_ignore_case_of_tables() {
            name.to_lowercase()
        } else {
            name.clone()
        };
        match self.uses.entry(compared).or_insert_with(|| purpose.clone()) {
            other if *other == purpose => Ok(name),
            other => {
                Err(Error::bad_job(format!("{other} and {purpose} would share the table `{name}`"))
                    .fix("`exclude` one of them, or send it to another output with a script"))
            }
        }
    }
}
