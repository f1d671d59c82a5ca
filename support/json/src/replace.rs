//! Replaces a stored file, such as a result or a shipper's state, in one step.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// It outlasts a loss of power.
    Synced,
    /// For a file that is written during a run, whose disk a sync would disturb.
    Cached,
}

/// A reader sees the old contents or the new, and never a part.
pub fn replace_file(path: &Path, contents: &[u8], durability: Durability) -> io::Result<()> {
    // With one name for each file, crashes cannot pile up leftovers.
    let staged = path.with_added_extension("linerate-new");
    // It is made anew, so that a link in its place is not followed.
    _ = fs::remove_file(&staged);
    let mut file = File::create_new(&staged)?;
    let mut replace = || {
        file.write_all(contents)?;
        if durability == Durability::Synced {
            file.sync_data()?;
        }
        fs::rename(&staged, path)
    };
    replace().inspect_err(|_| _ = fs::remove_file(&staged))?;
    match durability {
        Durability::Synced => File::open(path.with_file_name("."))?.sync_all(),
        Durability::Cached => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_leaves_only_the_file_and_follows_no_link() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name| folder.path().join(name);
        fs::write(at("other"), "kept").unwrap();
        for (contents, durability) in [("old", Durability::Cached), ("new", Durability::Synced)] {
            std::os::unix::fs::symlink(at("other"), at("a.json.linerate-new")).unwrap();
            replace_file(&at("a.json"), contents.as_bytes(), durability).unwrap();
            assert_eq!(fs::read_to_string(at("a.json")).unwrap(), contents);
        }
        fs::create_dir(at("folder")).unwrap();
        assert!(replace_file(&at("folder"), b"", Durability::Cached).is_err());
        assert_eq!(fs::read_to_string(at("other")).unwrap(), "kept");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
    }
}
