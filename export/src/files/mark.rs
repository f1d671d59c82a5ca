//! What is remembered of a file's exported records, by which they are known again.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::records::Records;

/// Two logs may start with the same banner, but hardly with this many equal records.
const OPENING_RECORDS: u64 = 32;

/// A file's size, and when it was last written.
pub(super) type Stamp = (u64, i64, i64);

pub(super) fn stamp(metadata: &Metadata) -> Stamp {
    (metadata.len(), metadata.mtime(), metadata.mtime_nsec())
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct FileMark {
    /// Where it was last seen, unless another file has taken that name.
    pub(super) path: Option<String>,
    pub(super) records: u64,
    /// Digests of its first 1, 2, 4 and so on records.
    opening: Vec<u64>,
    /// Of all records but the last.
    digest: u64,
    /// The last two records' hashes. The last is kept apart, since it may have been unfinished.
    ending: [u64; 2],
    last_bytes: usize,
    pub(super) is_last_rejected: bool,
    /// Once it has been read to its end. While that holds, it is not read again.
    pub(super) stamp: Option<Stamp>,
}

/// How a file compares with a mark.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fit {
    /// It starts with all of the mark's records.
    Same,
    /// The same, but the last of them is longer now.
    LastGrew,
    /// It ends before the mark, and at least its first half is the same.
    Shorter,
    Other,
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

    pub(super) fn first(&self) -> Option<u64> {
        self.opening.first().copied()
    }

    /// Reads on as far as this mark. `seen` is the mark of what has been read.
    pub(super) fn fit(&self, records: &mut Records, seen: &mut Self) -> io::Result<Fit> {
        while seen.records < self.records {
            if !records.advance()? {
                let is_alike =
                    seen.records >= OPENING_RECORDS && self.opening.starts_with(&seen.opening);
                return Ok(if is_alike { Fit::Shorter } else { Fit::Other });
            }
            seen.advance(records.record());
        }
        let start = records.record().get(..self.last_bytes).map(XxHash3_64::oneshot);
        Ok(match seen.digest == self.digest && start == Some(self.ending[1]) {
            true if seen.last_bytes == self.last_bytes => Fit::Same,
            true => Fit::LastGrew,
            false => Fit::Other,
        })
    }

    /// Whether a file that does not fit still has some of these records: their opening, or their
    /// ending in any place.
    pub(super) fn has_traces_in(&self, mut records: Records) -> io::Result<bool> {
        let mut seen = Self::default();
        while records.advance()? {
            seen.advance(records.record());
            let is_last_in_place = seen.records == self.records && seen.ending[1] == self.ending[1];
            if is_last_in_place || seen.ending == self.ending {
                return Ok(true);
            }
        }
        let mut both =
            seen.opening.iter().zip(&self.opening).take(1 + OPENING_RECORDS.ilog2() as usize);
        Ok(seen.records > 0 && both.all(|(theirs, ours)| theirs == ours))
    }
}
