use crate::ErrorCode;
use crate::codec::messages;

/// In place of a timestamp: the offset of the oldest record kept.
pub const EARLIEST: i64 = -2;
/// In place of a timestamp: the offset after the newest record.
pub const LATEST: i64 = -1;

messages! {
    struct ListOffsetsRequest<'a> {
        replica_id: i32 = -1,
        [2..] isolation_level: i8,
        topics: Vec<ListOffsetsTopic<'a>>,
    }

    struct ListOffsetsTopic<'a> {
        name: &'a str,
        partitions: Vec<ListOffsetsPartition>,
    }

    struct ListOffsetsPartition {
        index: i32,
        [4..] current_leader_epoch: i32 = -1,
        timestamp: i64,
    }

    struct ListOffsetsResponse<'a> {
        [2..] throttle_time_ms: i32,
        topics: Vec<ListedTopic<'a>>,
    }

    struct ListedTopic<'a> {
        name: &'a str,
        partitions: Vec<ListedPartition>,
    }

    struct ListedPartition {
        index: i32,
        error: ErrorCode,
        timestamp: i64 = -1,
        offset: i64 = -1,
        [4..] leader_epoch: i32 = -1,
    }
}
