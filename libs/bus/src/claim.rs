//! Keeps a second copy of a service out of a data folder.

use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use anyhow::{Context, Result};

use crate::Fatal;

/// Makes the folder, private to this user, if it is missing.
pub(crate) fn make_data_dir(data_dir: &Path) -> Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(data_dir);
    made.with_context(|| format!("cannot create the data_dir {}", data_dir.display()))
}

/// The claim lasts while the file is open, and ends with the process however that ends.
pub fn claim(data_dir: &Path, service: &str) -> Result<File> {
    make_data_dir(data_dir)?;
    let path = data_dir.join(format!("{service}.lock"));
    let file = File::create(&path).with_context(|| format!("cannot create {}", path.display()))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => {
            Err(Fatal(format!("another {service} is already running on the data_dir {}", data_dir.display())).into())
        }
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}
