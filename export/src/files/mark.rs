//! What is remembered of a file's exported records, by which they are known again.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;

use ahash::AHashMap;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::records::Records;

/// Two logs may start with the same banner, but seldom with this many equal records.
pub(super) const OPENING_RECORDS: u64 = 32;
const BANNER_RECORDS_MAX: u64 = 1024;

/// A file's size, and when it was last written.
pub(super) type Stamp = (u64, i64, i64);

pub(super) fn stamp(metadata: &Metadata) -> Stamp {
    (metadata.len(), metadata.mtime(), metadata.mtime_nsec())
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct FileMark {
    /// Where it was last seen, unless another file has taken that name.
    pub(super) path: Option<String>,
    /// That name, if another has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) former_path: Option<String>,
    pub(super) records: u64,
    /// Digests of its first 1, 2, 4 and so on records.
    opening: Vec<u64>,
    /// Of all records but the last.
    digest: u64,
    /// The last two records' hashes. The last is kept apart, since it may have been unfinished.
    ending: [u64; 2],
    last_bytes: usize,
    /// Or was passed over. It becomes a row if it grows.
    pub(super) is_last_rejected: bool,
    /// Once it has been read to its end. While that holds, it is not read again.
    pub(super) stamp: Option<Stamp>,
}

fn mix(digest: u64, hash: u64) -> u64 {
    (digest.rotate_left(29) ^ hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl FileMark {
    #[inline]
    pub(super) fn advance(&mut self, record: &[u8]) {
        (self.digest, self.ending[0]) = (mix(self.digest, self.ending[1]), self.ending[1]);
        self.records += 1;
        self.replace_last(record);
    }

    #[inline]
    pub(super) fn replace_last(&mut self, record: &[u8]) {
        (self.ending[1], self.last_bytes) = (XxHash3_64::oneshot(record), record.len());
        if self.records.is_power_of_two() {
            self.opening.truncate(self.records.ilog2() as usize);
            self.opening.push(mix(self.digest, self.ending[1]));
        }
    }

    pub(super) fn opening(&self) -> &[u64] {
        &self.opening
    }

    /// Without the last record, which may be unfinished.
    pub(super) fn settled_opening(&self) -> &[u64] {
        &self.opening[..self.opening.len() - usize::from(self.records.is_power_of_two())]
    }

    /// It stays the same while the last record grows, unless that is the only one.
    pub(super) fn key(&self) -> u64 {
        if self.records == 1 { self.opening[0] } else { self.digest }
    }

    /// For comparing marks that have the same records.
    pub(super) fn length(&self) -> (u64, usize) {
        (self.records, self.last_bytes)
    }

    /// Whether `seen` has the same records. Its `last` one may be longer.
    #[inline]
    pub(super) fn fits(&self, seen: &Self, last: &[u8]) -> bool {
        (seen.records, seen.digest) == (self.records, self.digest)
            && last.get(..self.last_bytes).map(XxHash3_64::oneshot) == Some(self.ending[1])
    }

    pub(super) fn has_grown_to(&self, last: &[u8]) -> bool {
        last.len() > self.last_bytes
    }

    /// Reads as far as this mark, and returns whether it fits.
    pub(super) fn seek(&self, records: &mut Records) -> io::Result<bool> {
        let mut seen = Self::default();
        while seen.records < self.records && records.advance()? {
            seen.advance(records.record());
        }
        Ok(self.fits(&seen, records.record()))
    }

    /// As far as the digests can tell.
    pub(super) fn may_start_with(&self, seen: &Self) -> bool {
        self.length() >= seen.length() && self.opening.starts_with(seen.settled_opening())
    }

    /// Whether the digests that both have agree. They cover over half of the shorter, or more than any banner.
    pub(super) fn opens_like(&self, opening: &[u64]) -> bool {
        self.opening
            .iter()
            .zip(opening)
            .take(1 + BANNER_RECORDS_MAX.ilog2() as usize)
            .all(|(ours, theirs)| ours == theirs)
    }

    /// Whether the digests show that at least so many first `records` are the same.
    pub(super) fn shares_opening(&self, opening: &[u64], records: u64) -> bool {
        let level = records.next_power_of_two().ilog2() as usize;
        self.opening.get(level).is_some_and(|ours| opening.get(level) == Some(ours))
    }

    pub(super) fn has_records_of(&self, other: &Self) -> bool {
        (self.records, self.digest, self.ending) == (other.records, other.digest, other.ending)
    }
}

/// One of `marks` of which a file has the last record in its place, or the last two in any.
pub(super) fn find_ending<'a>(
    marks: &[&'a FileMark],
    mut records: Records,
) -> io::Result<Option<&'a FileMark>> {
    let by_pair = AHashMap::from_iter(marks.iter().map(|mark| (mark.ending, *mark)));
    let by_place =
        AHashMap::from_iter(marks.iter().map(|mark| ((mark.records, mark.ending[1]), *mark)));
    let mut seen = FileMark::default();
    while !marks.is_empty() && records.advance()? {
        seen.advance(records.record());
        if let Some(mark) =
            by_pair.get(&seen.ending).or(by_place.get(&(seen.records, seen.ending[1])))
        {
            return Ok(Some(mark));
        }
    }
    Ok(None)
}
