use crate::ErrorCode;
use crate::codec::messages;

messages! {
    struct MetadataRequest<'a> {
        /// Null asks for all topics. In version 0, so does an empty list.
        topics: Option<Vec<&'a str>>,
        [4..] allow_auto_topic_creation: bool = true,
        [8..] include_cluster_operations: bool,
        [8..] include_topic_operations: bool,
    }

    struct MetadataResponse<'a> {
        [3..] throttle_time_ms: i32,
        brokers: Vec<BrokerMetadata<'a>>,
        [2..] cluster_id: Option<&'a str>,
        [1..] controller_id: i32 = -1,
        topics: Vec<TopicMetadata<'a>>,
        [8..] cluster_operations: i32 = i32::MIN,
    }

    struct BrokerMetadata<'a> {
        node_id: i32,
        host: &'a str,
        port: i32,
        [1..] rack: Option<&'a str>,
    }

    struct TopicMetadata<'a> {
        error: ErrorCode,
        name: &'a str,
        [1..] is_internal: bool,
        partitions: Vec<PartitionMetadata>,
        [8..] topic_operations: i32 = i32::MIN,
    }

    struct PartitionMetadata {
        error: ErrorCode,
        index: i32,
        leader_id: i32,
        [7..] leader_epoch: i32 = -1,
        replicas: Vec<i32>,
        in_sync_replicas: Vec<i32>,
        [5..] offline_replicas: Vec<i32>,
    }
}
