//! The interface to the small files, the catalog and the group offsets, which a simulation can
//! replace.

use std::io;
use std::path::Path;

/// Whole files by name. Nothing is durable until it has been synced.
pub trait Folder {
    /// For messages.
    fn path(&self) -> &Path;
    fn read(&self, name: &str) -> io::Result<Vec<u8>>;
    /// Creates the file, or empties it.
    fn create(&self, name: &str) -> io::Result<()>;
    fn append(&self, name: &str, bytes: &[u8]) -> io::Result<()>;
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    /// `.` is the folder itself.
    fn sync(&self, name: &str) -> io::Result<()>;
}

/// Replaces the file atomically and durably. Each step goes through `folder`, so that the
/// simulation can lose power between any two.
pub(crate) fn replace(folder: &impl Folder, name: &str, contents: &[u8]) -> io::Result<()> {
    let staged = format!("{name}.new");
    folder.create(&staged)?;
    folder.append(&staged, contents)?;
    folder.sync(&staged)?;
    folder.rename(&staged, name)?;
    folder.sync(".")
}
