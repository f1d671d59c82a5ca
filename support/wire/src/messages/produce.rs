use crate::codec::messages;
use crate::{ErrorCode, RecordSet};

messages! {
    struct InitProducerIdRequest<'a> {
        transactional_id: Option<&'a str>,
        transaction_timeout_ms: i32,
    }

    struct InitProducerIdResponse {
        throttle_time_ms: i32,
        error: ErrorCode,
        producer_id: i64 = -1,
        producer_epoch: i16 = -1,
    }

    struct ProduceRequest<'a> {
        [3..] transactional_id: Option<&'a str>,
        acks: i16,
        timeout_ms: i32,
        topics: Vec<ProduceTopic<'a>>,
    }

    struct ProduceTopic<'a> {
        name: &'a str,
        partitions: Vec<ProducePartition<'a>>,
    }

    struct ProducePartition<'a> {
        index: i32,
        records: RecordSet<'a>,
    }

    struct ProduceResponse<'a> {
        topics: Vec<ProducedTopic<'a>>,
        [1..] throttle_time_ms: i32,
    }

    struct ProducedTopic<'a> {
        name: &'a str,
        partitions: Vec<ProducedPartition<'a>>,
    }

    struct ProducedPartition<'a> {
        index: i32,
        error: ErrorCode,
        base_offset: i64 = -1,
        [2..] log_append_time_ms: i64 = -1,
        [5..] log_start_offset: i64 = -1,
        [8..] record_errors: Vec<RecordError<'a>>,
        [8..] error_message: Option<&'a str>,
    }

    struct RecordError<'a> {
        batch_index: i32,
        message: Option<&'a str>,
    }
}
