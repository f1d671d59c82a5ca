//! DescribeLogDirs: how much disk each of a broker's partitions takes.

use crate::ErrorCode;
use crate::codec::messages;

messages! {
    struct DescribeLogDirsRequest<'a> {
        topics: Vec<LogDirsTopic<'a>>,
    }

    struct LogDirsTopic<'a> {
        name: &'a str,
        partitions: Vec<i32>,
    }

    struct DescribeLogDirsResponse<'a> {
        throttle_time_ms: i32,
        directories: Vec<DescribedLogDir<'a>>,
    }

    struct DescribedLogDir<'a> {
        error: ErrorCode,
        path: &'a str,
        topics: Vec<TopicOnDisk<'a>>,
    }

    struct TopicOnDisk<'a> {
        name: &'a str,
        partitions: Vec<PartitionOnDisk>,
    }

    struct PartitionOnDisk {
        index: i32,
        /// Of its segments, without their indexes.
        bytes: i64,
        offset_lag: i64,
        /// It is a copy that is being moved to this directory.
        is_future: bool,
    }
}
