//! Compares a file's records with marks, or with another file's.

use std::io;

use ahash::AHashMap;

use super::records::Records;
use crate::checkpoint::FileMark;

/// Reads as many records as `mark` has, and returns whether they are the same ones.
pub(super) fn seek_to(mark: &FileMark, records: &mut Records) -> io::Result<bool> {
    let mut seen = FileMark::default();
    while seen.records < mark.records && records.advance()? {
        seen.advance(records.record());
    }
    Ok(mark.fits(&seen, records.record()))
}

/// Finds a mark whose last record the file has at the same position, or whose last two records it
/// has anywhere.
pub(super) fn find_ending<'a>(
    marks: &[&'a FileMark],
    mut records: Records,
) -> io::Result<Option<&'a FileMark>> {
    let by_pair = AHashMap::from_iter(marks.iter().map(|mark| (mark.ending, *mark)));
    let by_position =
        AHashMap::from_iter(marks.iter().map(|mark| ((mark.records, mark.ending[1]), *mark)));
    let mut seen = FileMark::default();
    while !marks.is_empty() && records.advance()? {
        seen.advance(records.record());
        if let Some(mark) =
            by_pair.get(&seen.ending).or(by_position.get(&(seen.records, seen.ending[1])))
        {
            return Ok(Some(mark));
        }
    }
    Ok(None)
}

/// Whether `original` starts with all of `copy`. The copy may end in the middle of a record.
pub(super) fn is_start_of(mut copy: Records, mut original: Records) -> io::Result<bool> {
    while copy.advance()? {
        if !original.advance()? || !original.record().starts_with(copy.record()) {
            return Ok(false);
        } else if original.record().len() > copy.record().len() {
            return Ok(!copy.advance()?);
        }
    }
    Ok(true)
}
