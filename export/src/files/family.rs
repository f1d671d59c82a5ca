//! The names that rotation and backups give to a log's copies.

use std::path::Path;

/// What may have been copied to this absolute path: `a.log` and `a.log.2` to `a.log.2.gz`. That may
/// lie one folder up, as with logrotate's `olddir`, and not in another host's folder beside it.
pub(super) fn origins(path: &str) -> impl Iterator<Item = String> {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let above = folder.rsplit_once('/').map(|(above, _)| above);
    let stems = name.match_indices(starts_suffix).filter(|(at, _)| *at > 0);
    stems.flat_map(move |(at, _)| {
        [folder].into_iter().chain(above).map(move |folder| format!("{folder}/{}", &name[..at]))
    })
}

pub(super) fn is_copy_name(path: &str, original: &str) -> bool {
    origins(path).any(|origin| origin == original)
}

/// Whether one is named like a copy of the other, or both like copies of a file that is there.
pub(super) fn are_related(one: &str, other: &str) -> bool {
    is_copy_name(other, one)
        || origins(one).any(|origin| {
            origin == other || is_copy_name(other, &origin) && Path::new(&origin).is_file()
        })
}

fn starts_suffix(character: char) -> bool {
    !character.is_alphanumeric()
}

#[cfg(test)]
mod tests {
    use super::*;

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
