//! Finding the servers' programs.

use std::env;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// Where packages put servers, often outside an ordinary user's PATH.
const SERVER_FOLDERS: [&str; 5] = [
    "/usr/local/sbin",
    "/usr/sbin",
    "/sbin",
    "/usr/libexec",
    "/opt/homebrew/bin",
];

/// The program that the environment `variable` names, or else the first of `names` installed.
pub fn find_program(variable: &str, names: &[&str]) -> Result<PathBuf> {
    match env::var_os(variable).filter(|chosen| !chosen.is_empty()) {
        Some(chosen) => locate(Path::new(&chosen), &[])
            .with_context(|| format!("{variable} names {chosen:?}, which does not exist")),
        None => (names.iter())
            .find_map(|name| locate(Path::new(name), &[]))
            .with_context(|| {
                let names = names.join(" or ");
                format!("cannot find {names}: install it, or set {variable} to its path")
            }),
    }
}

/// Looks a bare name up in `first`, PATH and the server folders; anything else is a path.
pub fn locate(program: &Path, first: &[PathBuf]) -> Option<PathBuf> {
    let found = if program.components().count() > 1 {
        Some(program.to_owned()).filter(|path| path.is_file())
    } else {
        let path = env::var_os("PATH").unwrap_or_default();
        (first.iter().cloned())
            .chain(env::split_paths(&path))
            .chain(SERVER_FOLDERS.map(PathBuf::from))
            .map(|folder| folder.join(program))
            .find(|path| path.is_file())
    };
    path::absolute(found?).ok()
}

/// What `program --version` prints.
pub fn version_text(program: &Path) -> Result<String> {
    let output = Command::new(program).arg("--version").output();
    let output = output.with_context(|| format!("cannot run {}", program.display()))?;
    ensure!(
        output.status.success(),
        "{} --version failed: {}",
        program.display(),
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
