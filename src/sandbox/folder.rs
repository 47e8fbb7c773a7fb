//! A temporary folder that does not outlive this process.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::watcher::Watcher;

/// The second try is for a file that a dying server made during the first.
const REMOVE: &str = r#"rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }"#;

pub struct Folder {
    path: PathBuf,
    pub(super) remover: Watcher,
}

impl Folder {
    pub fn new() -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("levee-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()
            .context("cannot make a temporary folder")?;
        let remover = Watcher::start(REMOVE, folder.path().as_os_str(), None)?;
        Ok(Self {
            path: folder.keep(),
            remover,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes a file into the folder and returns its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.path.join(name);
        fs::write(&path, contents).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }
}
