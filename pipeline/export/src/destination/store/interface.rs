//! What a table needs from a store. It needs no lock, and no rename that is atomic.

use std::io::Result;

use bytes::Bytes;

/// Paths count from the table. What a call has done is seen by every later call, from any host.
pub(crate) trait Store: Send + Sync {
    /// The names of the files and folders directly in `folder`, which need not exist.
    fn list(&self, folder: &str) -> Result<Vec<String>>;

    /// Those of its files whose names sort after `name`. A store that keeps versions is slow to
    /// list a stretch of names that have been deleted.
    fn list_after(&self, folder: &str, name: &str) -> Result<Vec<String>> {
        Ok(self.list(folder)?.into_iter().filter(|other| other.as_str() > name).collect())
    }

    /// `None` if there is no such file.
    fn read(&self, path: &str) -> Result<Option<Bytes>>;

    fn exists(&self, path: &str) -> Result<bool>;

    /// Durably, but not at once: it is only for files that no reader looks at.
    fn write(&self, path: &str, contents: Bytes) -> Result<()>;

    /// Writes all of a file at once, unless it exists. Returns whether it did. A crash may leave
    /// something in the folder `scratch`.
    fn create(&self, path: &str, contents: Bytes, scratch: &str) -> Result<bool>;

    /// All of the file appears at `to` at once, and only then goes from `from`. Returns whether
    /// `from` was there.
    ///
    /// A store that limits the size of a folder fails with `QuotaExceeded` if that of `to` is full.
    /// Such a store can rename a whole folder.
    fn rename(&self, from: &str, to: &str) -> Result<bool>;

    /// It need not exist.
    fn delete(&self, path: &str) -> Result<()>;

    /// With the files in it. It need not exist.
    fn delete_folder(&self, folder: &str) -> Result<()>;
}
