//! Finds the programs that tests need, and installs those that are missing.
//!
//! Invariant: a package is installed at most once, however many threads and
//! processes ask for it, and a half-finished install is never used.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

// The test servers, as conda-forge and npm name them. `PATH` never overrides these versions.
pub const MONGODB: &str = "mongodb=8.0.23";
pub const POSTGRES: &str = "postgresql=18.6";
pub const MYSQL: &str = "mysql-server=9.6.0";
pub const MYSQL_CLIENT: &str = "mysql-client=9.6.0";
pub const MINIO: &str = "minio-server=2025.01.20.14.49.07";
pub const AZURITE: &str = "azurite@3.38.0";

const RATTLER_INSTALL: &str = "
import asyncio, os, sys
from rattler import VirtualPackage, install, solve

async def main(prefix, package):
    records = await solve(['conda-forge'], [package], virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=False)

asyncio.run(main(*sys.argv[1:]))
# The library's own threads can crash an interpreter that is shutting down.
os._exit(0)
";

/// The program `name` from `PATH`, else from the conda-forge `package`.
///
/// Panics with the reason if it cannot be had.
pub fn program(name: &str, package: &str) -> PathBuf {
    on_path(name).unwrap_or_else(|| exact_program(name, package))
}

/// The program `name` from the conda-forge `package`, such as `mongodb=6.0`,
/// whatever `PATH` holds.
pub fn exact_program(name: &str, package: &str) -> PathBuf {
    installed_in(&usual_folder(), name, package)
}

/// As `exact_program`, with the package under the folder `tools`.
pub fn installed_in(tools: &Path, name: &str, package: &str) -> PathBuf {
    let prefix = installed(tools, package, install_from_conda_forge).unwrap_or_else(|reason| {
        panic!("cannot install {package} for `{name}`: {reason}");
    });
    let path = prefix.join("bin").join(name);
    assert!(path.is_file(), "the package {package} has no program `{name}`");
    path
}

/// The program `name` from the npm `package`, whatever `PATH` holds.
pub fn npm_program(name: &str, package: &str) -> PathBuf {
    match installed(&usual_folder(), package, install_from_npm) {
        Ok(prefix) => prefix.join("node_modules/.bin").join(name),
        Err(reason) => panic!("cannot install {package} for `{name}`: {reason}"),
    }
}

pub fn on_path(name: &str) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH")?;
    std::env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.is_file())
}

fn usual_folder() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("tools")
}

fn installed(
    tools: &Path,
    package: &str,
    install: fn(&str, &Path) -> Result<(), String>,
) -> Result<PathBuf, String> {
    let prefix = tools.join(package.replace('=', "-"));
    let finished = prefix.join(".installed");
    if finished.exists() {
        return Ok(prefix);
    }
    let in_tools = |error| format!("{}: {error}", tools.display());
    fs::create_dir_all(tools).map_err(in_tools)?;
    // One lock for all packages, because they share a download cache.
    let lock = File::create(tools.join("install.lock")).map_err(in_tools)?;
    lock.lock().map_err(in_tools)?;
    if !finished.exists() {
        if prefix.exists() {
            fs::remove_dir_all(&prefix).map_err(in_tools)?;
        }
        eprintln!("installing {package} into {}", prefix.display());
        install(package, &prefix)?;
        fs::write(&finished, "").map_err(in_tools)?;
    }
    Ok(prefix)
}

fn install_from_npm(package: &str, prefix: &Path) -> Result<(), String> {
    let flags = ["install", "--no-audit", "--no-fund", "--ignore-scripts", "--prefix"];
    finish(Command::new("npm").args(flags).arg(prefix).arg(package))
}

fn install_from_conda_forge(package: &str, prefix: &Path) -> Result<(), String> {
    match ["micromamba", "mamba", "conda"].into_iter().find_map(on_path) {
        Some(conda) => install_with_conda(&conda, package, prefix),
        None => install_with_rattler(&prefix.with_file_name("rattler"), package, prefix),
    }
}

fn install_with_conda(conda: &Path, package: &str, prefix: &Path) -> Result<(), String> {
    finish(
        Command::new(conda)
            .args(["create", "--yes", "--quiet", "--override-channels"])
            .args(["--channel", "conda-forge", "--prefix"])
            .arg(prefix)
            .arg(package),
    )
}

fn install_with_rattler(venv: &Path, package: &str, prefix: &Path) -> Result<(), String> {
    let system_python =
        on_path("python3").ok_or("PATH has none of micromamba, mamba, conda and python3")?;
    finish(Command::new(system_python).args(["-m", "venv"]).arg(venv))?;
    let python = venv.join("bin/python");
    finish(Command::new(&python).args(["-m", "pip", "install", "--quiet", "py-rattler"]))?;
    finish(Command::new(&python).args(["-c", RATTLER_INSTALL]).arg(prefix).arg(package))
}

fn finish(command: &mut Command) -> Result<(), String> {
    let name = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).output().map_err(|e| format!("{name}: {e}"))?;
    if output.status.success() {
        return Ok(());
    }
    Err(format!(
        "{name} ended with {}\n{}{}",
        output.status,
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr),
    ))
}
