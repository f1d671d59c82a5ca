use crate::ErrorCode;
use crate::codec::messages;

messages! {
    struct OffsetCommitRequest<'a> {
        group_id: &'a str,
        /// -1 from a client that is no member.
        generation: i32 = -1,
        member_id: &'a str,
        [7..] instance_id: Option<&'a str>,
        [..5] retention_time_ms: i64 = -1,
        topics: Vec<CommitTopic<'a>>,
    }

    struct CommitTopic<'a> {
        name: &'a str,
        partitions: Vec<CommitPartition<'a>>,
    }

    struct CommitPartition<'a> {
        index: i32,
        offset: i64,
        [6..] leader_epoch: i32 = -1,
        metadata: Option<&'a str>,
    }

    struct OffsetCommitResponse<'a> {
        [3..] throttle_time_ms: i32,
        topics: Vec<CommittedTopic<'a>>,
    }

    struct CommittedTopic<'a> {
        name: &'a str,
        partitions: Vec<CommittedPartition>,
    }

    struct CommittedPartition {
        index: i32,
        error: ErrorCode,
    }

    struct OffsetFetchRequest<'a> {
        group_id: &'a str,
        /// Null asks for all that the group has committed.
        topics: Option<Vec<OffsetFetchTopic<'a>>>,
    }

    struct OffsetFetchTopic<'a> {
        name: &'a str,
        partitions: Vec<i32>,
    }

    struct OffsetFetchResponse<'a> {
        [3..] throttle_time_ms: i32,
        topics: Vec<TopicOffsets<'a>>,
        [2..] error: ErrorCode,
    }

    struct TopicOffsets<'a> {
        name: &'a str,
        partitions: Vec<PartitionOffset<'a>>,
    }

    struct PartitionOffset<'a> {
        index: i32,
        offset: i64 = -1,
        [5..] leader_epoch: i32 = -1,
        metadata: Option<&'a str> = Some(""),
        error: ErrorCode,
    }
}
