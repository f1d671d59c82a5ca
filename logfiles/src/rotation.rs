//! The names that rotation and backups give to a log's copies.

use std::path::Path;

/// Beside numbers and dates.
const ROTATION_WORDS: [&str; 5] = ["gz", "xz", "zst", "old", "bak"];

/// The paths that this absolute path may be a copy of: `a.log` and `a.log.2` for `a.log.2.gz`.
/// They may be one folder up, as with logrotate's `olddir`. Sibling folders are left out, because
/// they often hold other hosts' logs.
pub(crate) fn origins(path: &str) -> impl Iterator<Item = String> {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let above = folder.rsplit_once('/').map(|(above, _)| above);
    let stems = name.match_indices(starts_suffix).filter(|(at, _)| *at > 0);
    stems.flat_map(move |(at, _)| {
        [folder].into_iter().chain(above).map(move |folder| format!("{folder}/{}", &name[..at]))
    })
}

pub(crate) fn is_copy_name(path: &str, original: &str) -> bool {
    origins(path).any(|origin| origin == original)
}

/// Whether one is named like a copy of the other, or both like copies of one file.
pub(crate) fn are_related(one: &str, other: &str) -> bool {
    let is_rotated_from = |path: &str, origin: &str| {
        let suffix = file_name(path).strip_prefix(file_name(origin)).unwrap_or_default();
        let is_rotation = |word: &str| {
            word.bytes().all(|byte| byte.is_ascii_digit()) || ROTATION_WORDS.contains(&word)
        };
        file_name(origin).contains('.') && suffix.split(starts_suffix).all(is_rotation)
    };
    is_copy_name(other, one)
        || origins(one).any(|origin| {
            origin == other
                || is_copy_name(other, &origin)
                    && (is_rotated_from(one, &origin) && is_rotated_from(other, &origin)
                        || Path::new(&origin).is_file())
        })
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn starts_suffix(character: char) -> bool {
    !character.is_alphanumeric()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rotated_files_are_related_without_their_original_and_numbered_ones_are_not() {
        assert!(are_related("/logs/a.log.1", "/logs/a.log-20260113.gz"));
        assert!(
            !are_related("/logs/part-1.json", "/logs/part-2.json")
                && !are_related("/logs/web-1", "/logs/web-2")
        );
    }

    #[test]
    fn a_copy_has_a_suffix_and_lies_beside_or_below_its_original() {
        for (path, is_copy) in [
            ("/logs/a.log.2.gz", true),
            ("/logs/a.log-20260113", true),
            ("/logs/a.log~", true),
            ("/logs/old/a.log.1", true),
            ("/logs/a.log", false),
            ("/logs/a.logs", false),
            ("/logs/old/a.log", false),
            ("/other/a.log.1", false),
        ] {
            assert_eq!(is_copy_name(path, "/logs/a.log"), is_copy, "{path}");
        }
    }
}
