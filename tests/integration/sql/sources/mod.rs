//! Tables and queries as sources.

/// Runs each test, which takes an [`Engine`], once for each engine.
macro_rules! on_every_engine {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            use crate::harness::Engine;

            #[test]
            fn sqlite() {
                super::$test(Engine::Sqlite)
            }

            #[test]
            fn postgres() {
                super::$test(Engine::Postgres)
            }

            #[test]
            fn mysql() {
                super::$test(Engine::MySql)
            }
        }
    )+};
}

mod errors;
mod key_reuse;
mod keys;
mod reading;
mod types;

use crate::harness::{Engine, Project, SqlDatabase, integers, sorted};

/// A project that reads `orders`, from a database in which these statements have run.
fn shop(engine: Engine, statements: &str) -> (Project<()>, SqlDatabase) {
    let project = Project::of_lines("");
    let database = SqlDatabase::as_source(engine, &project);
    database.execute(statements);
    (project, database)
}

/// The column `n` of every row exported so far, in order of size.
fn exported(project: &Project<()>) -> Vec<i32> {
    sorted(integers(&project.exported(), "n"))
}
