//! Hashes of a file's exported records, which identify the file whatever its name is now.

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

/// The longest banner, or header of fixed lines, that two different logs are assumed to share.
const BANNER_RECORDS_MAX: u64 = 1024;

/// A file's size, and its modification time in seconds and nanoseconds.
pub(crate) type FileStamp = (u64, i64, i64);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct FileMark {
    /// Where the file was last seen, unless another file has taken that name.
    pub(crate) path: Option<String>,
    /// The name that it had before another file took it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) former_path: Option<String>,
    pub(crate) records: u64,
    /// Digests of its first 1, 2, 4 and so on records.
    opening: Vec<u64>,
    /// The digest of all records but the last.
    digest: u64,
    /// The last two records' hashes. The last is kept apart, since it may have been unfinished.
    pub(crate) ending: [u64; 2],
    last_bytes: usize,
    /// The last record was rejected or skipped, so it may still become a row if it grows.
    pub(crate) is_last_rejected: bool,
    /// Set once the file is read to its end. A file that still has this stamp is not read again.
    pub(crate) stamp: Option<FileStamp>,
}

fn mix(digest: u64, hash: u64) -> u64 {
    (digest.rotate_left(29) ^ hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl FileMark {
    #[inline]
    pub(crate) fn advance(&mut self, record: &[u8]) {
        (self.digest, self.ending[0]) = (mix(self.digest, self.ending[1]), self.ending[1]);
        self.records += 1;
        self.replace_last(record);
    }

    #[inline]
    pub(crate) fn replace_last(&mut self, record: &[u8]) {
        (self.ending[1], self.last_bytes) = (XxHash3_64::oneshot(record), record.len());
        if self.records.is_power_of_two() {
            self.opening.truncate(self.records.ilog2() as usize);
            self.opening.push(mix(self.digest, self.ending[1]));
        }
    }

    pub(crate) fn opening(&self) -> &[u64] {
        &self.opening
    }

    /// The digests that do not cover the last record, which may be unfinished.
    pub(crate) fn settled_opening(&self) -> &[u64] {
        &self.opening[..self.opening.len() - usize::from(self.records.is_power_of_two())]
    }

    /// The key for the index. It stays the same while the last record grows, unless that is
    /// the only one.
    pub(crate) fn key(&self) -> u64 {
        if self.records == 1 { self.opening[0] } else { self.digest }
    }

    /// Orders marks of the same file by how much of it they cover.
    pub(crate) fn length(&self) -> (u64, usize) {
        (self.records, self.last_bytes)
    }

    /// Whether `seen` has the same records as this mark. Its `last` record may have grown.
    #[inline]
    pub(crate) fn fits(&self, seen: &Self, last: &[u8]) -> bool {
        (seen.records, seen.digest) == (self.records, self.digest)
            && last.get(..self.last_bytes).map(XxHash3_64::oneshot) == Some(self.ending[1])
    }

    pub(crate) fn has_grown_to(&self, last: &[u8]) -> bool {
        last.len() > self.last_bytes
    }

    /// Whether this mark's records may start with those of `seen`, judging by the digests.
    pub(crate) fn may_start_with(&self, seen: &Self) -> bool {
        self.length() >= seen.length() && self.opening.starts_with(seen.settled_opening())
    }

    /// Whether the digests that both have agree. Those cover more than half of the shorter file, or
    /// as many records as the longest banner.
    pub(crate) fn opens_like(&self, opening: &[u64]) -> bool {
        self.opening
            .iter()
            .zip(opening)
            .take(1 + BANNER_RECORDS_MAX.ilog2() as usize)
            .all(|(ours, theirs)| ours == theirs)
    }

    /// Whether the digests show that at least the first `records` records are the same.
    pub(crate) fn shares_opening(&self, opening: &[u64], records: u64) -> bool {
        let level = records.next_power_of_two().ilog2() as usize;
        self.opening.get(level).is_some_and(|ours| opening.get(level) == Some(ours))
    }

    pub(crate) fn has_records_of(&self, other: &Self) -> bool {
        (self.records, self.digest, self.ending) == (other.records, other.digest, other.ending)
    }
}
