use crate::codec::messages;
use crate::{ErrorCode, RecordSet};

messages! {
    struct FetchRequest<'a> {
        replica_id: i32 = -1,
        max_wait_ms: i32,
        min_bytes: i32,
        max_bytes: i32,
        isolation_level: i8,
        [7..] session_id: i32,
        [7..] session_epoch: i32 = -1,
        topics: Vec<FetchTopic<'a>>,
        [7..] forgotten_topics: Vec<ForgottenTopic<'a>>,
        [11..] rack_id: &'a str,
    }

    struct FetchTopic<'a> {
        name: &'a str,
        partitions: Vec<FetchPartition>,
    }

    struct FetchPartition {
        index: i32,
        [9..] current_leader_epoch: i32 = -1,
        fetch_offset: i64,
        [12..] last_fetched_epoch: i32 = -1,
        [5..] log_start_offset: i64 = -1,
        max_bytes: i32,
    }

    struct ForgottenTopic<'a> {
        name: &'a str,
        partitions: Vec<i32>,
    }

    struct FetchResponse<'a> {
        throttle_time_ms: i32,
        [7..] error: ErrorCode,
        [7..] session_id: i32,
        topics: Vec<FetchedTopic<'a>>,
    }

    struct FetchedTopic<'a> {
        name: &'a str,
        partitions: Vec<FetchedPartition<'a>>,
    }

    struct FetchedPartition<'a> {
        index: i32,
        error: ErrorCode,
        high_watermark: i64 = -1,
        last_stable_offset: i64 = -1,
        [5..] log_start_offset: i64 = -1,
        aborted_transactions: Option<Vec<AbortedTransaction>>,
        [11..] preferred_read_replica: i32 = -1,
        records: RecordSet<'a>,
    }

    struct AbortedTransaction {
        producer_id: i64,
        first_offset: i64,
    }
}
