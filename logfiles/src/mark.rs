//! What is remembered of a log: digests of the records that have been read, and where it was last.
//!
//! The serialized keys are a contract: keys may be added, but never changed.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use twox_hash::XxHash3_64;

use crate::records::Bookmark;

/// Each of a log's first records has a check of its own. Two logs that share more are taken for one.
pub(crate) const CHECKED_RECORDS: u64 = 256;
const CHECK_BYTES: usize = 2;
/// A file that shares this many records with a log that is gone is taken for an edit of it.
pub(crate) const EDIT_OPENING_RECORDS: u64 = 1024;

/// A file's size, and its modification time in seconds and nanoseconds.
pub(crate) type FileStamp = (u64, i64, i64);

pub(crate) fn stamp_of(metadata: &Metadata) -> FileStamp {
    (metadata.len(), metadata.mtime(), metadata.mtime_nsec())
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LogMark {
    /// Where its file was last seen, unless another file has taken that name.
    pub(crate) path: Option<String>,
    /// The name that it had before another file took it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) former_path: Option<String>,
    #[serde(flatten)]
    pub(crate) read: Digests,
    /// The last record was rejected or skipped, so it may still become a row if it grows.
    pub(crate) is_last_rejected: bool,
    /// Set once its file is read to the end. A file that still has this stamp is not read again.
    pub(crate) stamp: Option<FileStamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) inode: Option<u64>,
    /// The inodes and stamps of files that hold only a start of it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) copies: Vec<(u64, FileStamp)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) framing: Option<String>,
    /// At its last record, for a reader that follows it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) bookmark: Option<Bookmark>,
    /// Only so many of its records have reached their destination.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) delivered: Option<u64>,
    /// Nothing more is expected of it, so it may disappear without a word.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_closed: bool,
    /// Random, so that its records can name their origin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) id: Option<u64>,
}

/// Of a sequence of records.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Digests {
    pub(crate) records: u64,
    /// Of its first 1, 2, 4 and so on records.
    pub(crate) opening: Vec<u64>,
    /// Of all records but the last.
    digest: u64,
    /// The last two records' hashes. The last is kept apart, since it may have been unfinished.
    pub(crate) ending: [u64; 2],
    pub(crate) last_bytes: usize,
    /// Two bytes of the digest after each of the first records. The first release kept none.
    #[serde(
        default,
        skip_serializing_if = "Vec::is_empty",
        serialize_with = "to_base64",
        deserialize_with = "from_base64"
    )]
    checks: Vec<u8>,
}

/// How the start of a file compares with a log.
#[derive(PartialEq)]
pub(crate) enum Agreement {
    Differs,
    /// As far as can be told, and the log has more.
    SoFar,
    /// It has all of the log's records. The last may have grown.
    Whole,
}

fn mix(digest: u64, hash: u64) -> u64 {
    (digest.rotate_left(29) ^ hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl Digests {
    #[inline]
    pub(crate) fn advance(&mut self, record: &[u8]) {
        (self.digest, self.ending[0]) = (mix(self.digest, self.ending[1]), self.ending[1]);
        self.records += 1;
        self.replace_last(record);
    }

    #[inline]
    pub(crate) fn replace_last(&mut self, record: &[u8]) {
        (self.ending[1], self.last_bytes) = (XxHash3_64::oneshot(record), record.len());
        let digest = mix(self.digest, self.ending[1]);
        if self.records.is_power_of_two() {
            self.opening.truncate(self.records.ilog2() as usize);
            self.opening.push(digest);
        }
        let before = CHECK_BYTES * (self.records - 1) as usize;
        if self.records <= CHECKED_RECORDS && self.checks.len() >= before {
            self.checks.truncate(before);
            self.checks.extend_from_slice(&digest.to_be_bytes()[..CHECK_BYTES]);
        }
    }

    /// Orders the marks of one log by how much of it they cover.
    pub(crate) fn length(&self) -> (u64, usize) {
        (self.records, self.last_bytes)
    }

    /// `seen` ends with the record `last`, and has agreed with this log before that.
    #[inline]
    pub(crate) fn compare(&self, seen: &Self, last: &[u8]) -> Agreement {
        if seen.records >= self.records {
            let is_whole = seen.records == self.records
                && seen.digest == self.digest
                && self.is_last_start_of(last);
            return if is_whole { Agreement::Whole } else { Agreement::Differs };
        }
        let checks = CHECK_BYTES * (seen.records - 1) as usize..CHECK_BYTES * seen.records as usize;
        let agrees = self
            .checks
            .get(checks.clone())
            .is_none_or(|ours| Some(ours) == seen.checks.get(checks))
            && (!seen.records.is_power_of_two() || self.opening.starts_with(&seen.opening));
        if agrees { Agreement::SoFar } else { Agreement::Differs }
    }

    pub(crate) fn is_last_start_of(&self, record: &[u8]) -> bool {
        record.get(..self.last_bytes).map(XxHash3_64::oneshot) == Some(self.ending[1])
    }

    /// Whether a file of so many records that has not differed can be taken for a start of this log.
    pub(crate) fn can_confirm(&self, records: u64) -> bool {
        records >= CHECKED_RECORDS
            || records.is_power_of_two()
            || CHECK_BYTES * records as usize <= self.checks.len()
    }

    /// Whether the digests that both have agree. Those cover more than half of the shorter file.
    pub(crate) fn opens_like(&self, opening: &[u64]) -> bool {
        let mut both =
            self.opening.iter().zip(opening).take(1 + EDIT_OPENING_RECORDS.ilog2() as usize);
        both.all(|(ours, theirs)| ours == theirs)
    }

    /// Whether the digests show that at least the first `records` records are the same.
    pub(crate) fn shares_opening(&self, opening: &[u64], records: u64) -> bool {
        let level = records.next_power_of_two().ilog2() as usize;
        self.opening.get(level).is_some_and(|ours| opening.get(level) == Some(ours))
    }
}

impl LogMark {
    /// The name of its file now, or else the last that it had.
    pub(crate) fn name(&self) -> Option<&str> {
        self.path.as_deref().or(self.former_path.as_deref())
    }
}

fn to_base64<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
}

fn from_base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}
