use crate::ErrorCode;
use crate::codec::messages;

messages! {
    struct CreateTopicsRequest<'a> {
        topics: Vec<NewTopic<'a>>,
        timeout_ms: i32,
        validate_only: bool,
    }

    struct NewTopic<'a> {
        name: &'a str,
        /// -1 leaves the choice to the broker, here and in `replication_factor`.
        partitions: i32 = -1,
        replication_factor: i16 = -1,
        assignments: Vec<ReplicaAssignment>,
        configs: Vec<TopicConfig<'a>>,
    }

    struct ReplicaAssignment {
        partition: i32,
        brokers: Vec<i32>,
    }

    struct TopicConfig<'a> {
        name: &'a str,
        value: Option<&'a str>,
    }

    struct CreateTopicsResponse<'a> {
        throttle_time_ms: i32,
        topics: Vec<CreatedTopic<'a>>,
    }

    struct CreatedTopic<'a> {
        name: &'a str,
        error: ErrorCode,
        error_message: Option<&'a str>,
    }

    struct DeleteTopicsRequest<'a> {
        names: Vec<&'a str>,
        timeout_ms: i32,
    }

    struct DeleteTopicsResponse<'a> {
        [1..] throttle_time_ms: i32,
        topics: Vec<DeletedTopic<'a>>,
    }

    struct DeletedTopic<'a> {
        name: &'a str,
        error: ErrorCode,
    }
}
