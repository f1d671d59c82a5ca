//! What is remembered of a log: digests of the records that have been read, and where it was last.
//!
//! The serialized keys are a contract: keys may be added, but never changed.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use twox_hash::XxHash3_64;

use crate::input::{FileStamp, born_ns, modified_ns};
use crate::records::Bookmark;
use crate::streams::ByStream;

/// Each of a log's first records has a check of its own.
pub(crate) const CHECKED_RECORDS: u64 = 256;
const CHECK_BYTES: usize = 2;
/// A file that shares this many records with a log that is gone is taken for an edit of it.
pub(crate) const EDIT_OPENING_RECORDS: u64 = 1024;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LogMark {
    /// Where its file was last seen, unless another file has taken that name.
    pub(crate) path: Option<String>,
    /// The name that it had before another file took it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) former_path: Option<String>,
    /// The name under which it was written, once it has a rotated one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) live_path: Option<String>,
    /// It was moved from that name and not copied, so a file of that name is a later log.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_left_live_path: bool,
    #[serde(flatten)]
    pub(crate) read: Digests,
    /// The last record was rejected or skipped, so it may still become a row if it grows.
    pub(crate) is_last_rejected: bool,
    /// Set once its file is read to the end. A file that still has this stamp is not read again.
    pub(crate) stamp: Option<FileStamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) inode: Option<u64>,
    /// When its file was made. A deleted file's inode is soon given to another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) born_ns: Option<i64>,
    /// When the file in which it was first seen was made. A restore does not change this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) begun_ns: Option<i64>,
    /// When its file had last been written, at the last look.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) written_ns: Option<i64>,
    /// The time of a rotated copy that has all of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) copied_ns: Option<i64>,
    /// The inodes and stamps of other files that hold it, or a start of it.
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
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) writer: Writer,
    /// In a container's log, the number of each stream's first record, or 0.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) first_of_streams: ByStream<u64>,
    /// The hashes of the pieces in earlier logs that those records have taken over.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) taken_pieces: Vec<u64>,
    /// Random, so that its records can name their origin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) id: Option<u64>,
}

/// What a log's past tells of a writer that does not show.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Writer {
    #[default]
    Unknown,
    /// It has opened the file again to add lines, so it may yet finish the last one.
    Returns,
    /// The last line has no end, and nothing has told whether it will get one.
    InDoubt,
    /// It has added to a line after a pause, so it writes lines in parts.
    SplitsLines,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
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
    /// The last record had its line end, so it can only gain more lines.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_ended: bool,
    /// Two bytes of the digest after each of the first records. An early build kept none.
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

#[inline]
pub(crate) fn mix(digest: u64, hash: u64) -> u64 {
    (digest.rotate_left(29) ^ hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl Digests {
    #[inline]
    pub(crate) fn advance(&mut self, record: &[u8]) {
        self.digest = self.of_all();
        self.ending[0] = self.ending[1];
        self.records += 1;
        self.replace_last(record);
    }

    #[inline]
    pub(crate) fn replace_last(&mut self, record: &[u8]) {
        self.ending[1] = XxHash3_64::oneshot(record);
        self.last_bytes = record.len();
        self.has_ended = false;
        let digest = self.of_all();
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

    #[inline]
    pub(crate) fn of_all(&self) -> u64 {
        mix(self.digest, self.ending[1])
    }

    #[inline]
    pub(crate) fn before_last(&self) -> u64 {
        self.digest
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
            && (!self.has_ended
                || matches!(record.get(self.last_bytes), None | Some(b'\r' | b'\n')))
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
}

impl LogMark {
    /// Only a shipper's logs have one.
    pub fn id(&self) -> Option<u64> {
        self.id
    }

    /// Whether this is the file from which the log was last read.
    pub(crate) fn is_in(&self, metadata: &Metadata) -> bool {
        self.inode == Some(metadata.ino())
            && self.born_ns.zip(born_ns(metadata)).is_none_or(|(known, found)| known == found)
    }

    pub(crate) fn last_written_ns(&self) -> Option<i64> {
        self.written_ns.or(self.stamp.map(modified_ns))
    }

    /// Whether its file or one of its copies was last written at this time.
    pub(crate) fn has_time(&self, time_ns: i64) -> bool {
        self.last_written_ns() == Some(time_ns)
            || self.copies.iter().any(|(_, stamp)| modified_ns(*stamp) == time_ns)
    }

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
