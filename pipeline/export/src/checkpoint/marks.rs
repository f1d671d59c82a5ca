//! The source's position. A mark says how much of one file or one partition has been exported.

use linerate_logfiles::LogMark;
use serde::{Deserialize, Serialize};

use super::recent_rows::RecentRows;
use super::shipped::ShippedLogs;
use crate::format::{TimesMark, W3cHeader};

/// How far the source has been read.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Marks {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) files: Vec<LogMark>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) times: Option<TimesMark>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cluster: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) topic_id: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) partitions: Vec<PartitionMark>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) since: Option<SinceMark>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) recent: Option<RecentRows>,
}

/// The table has a database's rows up to `value` of the column that orders its changes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct SinceMark {
    pub(crate) value: String,
    /// The hashes of the rows with that value, since more may come. `None` if there were too many.
    pub(crate) rows: Option<Vec<u64>>,
}

/// The table has all of a partition from `first` up to `next`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct PartitionMark {
    pub(crate) first: i64,
    pub(crate) next: i64,
    /// The last record's offset and hash. Reading it again shows that the log is still the same.
    pub(crate) last: Option<(i64, u64)>,
    #[serde(default, skip_serializing_if = "W3cHeader::is_empty")]
    pub(crate) heading: W3cHeader,
    #[serde(default, skip_serializing_if = "ShippedLogs::is_empty")]
    pub(crate) shipped: ShippedLogs,
}

impl PartitionMark {
    pub(crate) fn at(first: i64) -> Self {
        Self {
            first,
            next: first,
            last: None,
            heading: W3cHeader::default(),
            shipped: ShippedLogs::default(),
        }
    }
}
