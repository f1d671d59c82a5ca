//! The paths that a pattern matches.
//!
//! The `glob` crate matches each name, but does not walk the folders: it would pass over names that
//! are not UTF-8, and folders that cannot be entered, in silence.

use std::io;
use std::path::{Component, Path, PathBuf};

use glob::Pattern;

use crate::input::{FileId, id_of};

/// A match, or a path that may hide some.
pub type Found = Result<PathBuf, (PathBuf, io::Error)>;

enum Step<'a> {
    Literal(Component<'a>),
    Names(Pattern),
    /// `**`
    AnyFolders,
}

struct Walk {
    excluded: Option<FileId>,
    /// The folders that `**` has led into, so that a link cannot lead in a circle.
    above: Vec<FileId>,
    found: Vec<Found>,
}

/// In the order of their names, without the folder `excluded` and what is in it. A file's own name
/// is no pattern.
pub fn expand(pattern: &Path, excluded: Option<&Path>) -> Vec<Found> {
    if pattern.exists() {
        return vec![Ok(pattern.to_owned())];
    }
    let excluded = excluded.and_then(|path| path.metadata().ok()).as_ref().map(id_of);
    let mut walk = Walk { excluded, above: Vec::new(), found: Vec::new() };
    walk.take(Path::new(""), &Vec::from_iter(pattern.components().map(step_of)));
    walk.found
}

fn step_of(component: Component<'_>) -> Step<'_> {
    match &*component.as_os_str().to_string_lossy() {
        "**" => Step::AnyFolders,
        text if text.contains(['*', '?', '[']) => {
            Pattern::new(text).map_or(Step::Literal(component), Step::Names)
        }
        _ => Step::Literal(component),
    }
}

impl Walk {
    fn take(&mut self, path: &Path, steps: &[Step<'_>]) {
        match steps {
            [] => match path.symlink_metadata() {
                Ok(metadata) if Some(id_of(&metadata)) == self.excluded => {}
                Ok(_) => self.found.push(Ok(path.to_owned())),
                Err(cause) => self.fail(path, cause),
            },
            [Step::Literal(name), rest @ ..] => self.take(&path.join(name), rest),
            [Step::Names(pattern), rest @ ..] => {
                let Some(folder) = self.folder_at(path) else { return };
                for (child, is_file) in self.children(path, folder, |name| pattern.matches(name)) {
                    match rest {
                        [] if is_file => self.found.push(Ok(child)),
                        _ => self.take(&child, rest),
                    }
                }
            }
            [Step::AnyFolders, rest @ ..] => {
                let Some(folder) = self.folder_at(path) else { return };
                if self.above.contains(&folder) {
                    return;
                }
                self.take(path, rest);
                self.above.push(folder);
                for (child, is_file) in self.children(path, folder, |_| true) {
                    if !is_file {
                        self.take(&child, steps);
                    }
                }
                self.above.pop();
            }
        }
    }

    fn folder_at(&mut self, path: &Path) -> Option<FileId> {
        match Path::new(".").join(path).metadata() {
            Ok(metadata) => metadata.is_dir().then(|| id_of(&metadata)),
            Err(cause) => {
                self.fail(path, cause);
                None
            }
        }
    }

    /// Each with whether it is a regular file.
    fn children(
        &mut self,
        path: &Path,
        folder: FileId,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Vec<(PathBuf, bool)> {
        let mut children = Vec::new();
        let mut list = || {
            for entry in Path::new(".").join(path).read_dir()? {
                let entry = entry?;
                let name = entry.file_name();
                if is_wanted(&name.to_string_lossy()) {
                    let is_file = entry.file_type().is_ok_and(|kind| kind.is_file());
                    children.push((path.join(name), is_file));
                }
            }
            Ok(())
        };
        if Some(folder) != self.excluded
            && let Err(cause) = list()
        {
            self.fail(path, cause);
        }
        children.sort_unstable_by(|(one, _), (other, _)| one.as_os_str().cmp(other.as_os_str()));
        children
    }

    fn fail(&mut self, path: &Path, cause: io::Error) {
        if !matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) {
            self.found.push(Err((path.to_owned(), cause)));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::fs;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn every_name_is_found_once_and_a_folder_that_cannot_be_entered_is_named() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path();
        let odd = Path::new("a").join(OsStr::from_bytes(b"caf\xe9.log"));
        let wanted = [Path::new("a/.hidden.log"), &odd, Path::new("a/b/c.log")];
        for name in wanted.into_iter().chain(["a/other", "table/own.log"].map(Path::new)) {
            fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
            fs::write(root.join(name), "").unwrap();
        }
        symlink("..", root.join("a/b/up")).unwrap();
        let found = expand(&root.join("**/*.log"), Some(&root.join("table")));
        let found = Vec::from_iter(found.into_iter().map(Result::unwrap));
        assert_eq!(found, wanted.map(|name| root.join(name)));

        // Unlike rights, a link to itself also stops root.
        symlink("closed", root.join("closed")).unwrap();
        let found = expand(&root.join("*/b/*.log"), None);
        assert!(
            matches!(&found[..], [Ok(_), Err((path, _))] if *path == root.join("closed/b")),
            "{found:?}"
        );
    }
}
