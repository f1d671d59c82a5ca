use crate::ErrorCode;
use crate::codec::{DecodeError, Field, Reader, Writer, messages};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MetadataRequest<'a> {
    /// Null asks for all topics. In version 0, so does an empty list.
    pub topics: Option<Vec<&'a str>>,
    pub allow_auto_topic_creation: bool,
    pub include_cluster_operations: bool,
    pub include_topic_operations: bool,
}

/// An [`IdentifiedTopic`] without its id.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TopicMetadata<'a> {
    pub error: ErrorCode,
    pub name: &'a str,
    pub is_internal: bool,
    pub partitions: Vec<PartitionMetadata>,
    pub topic_operations: i32,
}

messages! {
    struct MetadataResponse<'a> {
        [3..] throttle_time_ms: i32,
        brokers: Vec<BrokerMetadata<'a>>,
        [2..] cluster_id: Option<&'a str>,
        [1..] controller_id: i32 = -1,
        topics: Vec<TopicMetadata<'a>>,
        [8..=10] cluster_operations: i32 = i32::MIN,
    }

    // The same reply, with the topics' ids.
    struct IdentifiedMetadata<'a> {
        [3..] throttle_time_ms: i32,
        brokers: Vec<BrokerMetadata<'a>>,
        [2..] cluster_id: Option<&'a str>,
        [1..] controller_id: i32 = -1,
        topics: Vec<IdentifiedTopic<'a>>,
        [8..=10] cluster_operations: i32 = i32::MIN,
    }

    struct BrokerMetadata<'a> {
        node_id: i32,
        host: &'a str,
        port: i32,
        [1..] rack: Option<&'a str>,
    }

    struct IdentifiedTopic<'a> {
        error: ErrorCode,
        name: &'a str,
        /// 0 if it has none. A topic that is made again gets another.
        [10..] id: u128,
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

mod on_the_wire {
    use crate::codec::messages;

    messages! {
        struct Request<'a> {
            topics: Option<Vec<Topic<'a>>>,
            [4..] allow_auto_topic_creation: bool = true,
            [8..=10] include_cluster_operations: bool,
            [8..] include_topic_operations: bool,
        }

        struct Topic<'a> {
            /// Brokers look a topic up by it only from version 12.
            [10..] id: u128,
            name: &'a str,
        }
    }
}

impl<'a> From<on_the_wire::Request<'a>> for MetadataRequest<'a> {
    fn from(request: on_the_wire::Request<'a>) -> Self {
        Self {
            topics: request.topics.map(|topics| topics.iter().map(|topic| topic.name).collect()),
            allow_auto_topic_creation: request.allow_auto_topic_creation,
            include_cluster_operations: request.include_cluster_operations,
            include_topic_operations: request.include_topic_operations,
        }
    }
}

impl Default for MetadataRequest<'_> {
    fn default() -> Self {
        on_the_wire::Request::default().into()
    }
}

impl<'a> Field<'a> for MetadataRequest<'a> {
    fn read(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        reader.read::<on_the_wire::Request<'a>>().map(Self::from)
    }

    fn write(&self, writer: &mut Writer<'_>) {
        let named = |&name: &&'a str| on_the_wire::Topic { id: 0, name };
        let request = on_the_wire::Request {
            topics: self.topics.as_ref().map(|names| names.iter().map(named).collect()),
            allow_auto_topic_creation: self.allow_auto_topic_creation,
            include_cluster_operations: self.include_cluster_operations,
            include_topic_operations: self.include_topic_operations,
        };
        request.write(writer);
    }
}

impl<'a> From<IdentifiedTopic<'a>> for TopicMetadata<'a> {
    fn from(topic: IdentifiedTopic<'a>) -> Self {
        let IdentifiedTopic { error, name, is_internal, partitions, topic_operations, .. } = topic;
        Self { error, name, is_internal, partitions, topic_operations }
    }
}

impl Default for TopicMetadata<'_> {
    fn default() -> Self {
        IdentifiedTopic::default().into()
    }
}

impl<'a> Field<'a> for TopicMetadata<'a> {
    fn read(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        reader.read::<IdentifiedTopic<'a>>().map(Self::from)
    }

    fn write(&self, writer: &mut Writer<'_>) {
        let Self { error, name, is_internal, partitions, topic_operations } = self.clone();
        IdentifiedTopic { error, name, id: 0, is_internal, partitions, topic_operations }
            .write(writer);
    }
}
