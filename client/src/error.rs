use std::io;

use linerate_wire::{Api, ErrorCode};

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("cannot resolve `{broker}`: {cause}; give --brokers as HOST:PORT, with a known host")]
    Resolve { broker: String, cause: io::Error },
    #[error("cannot connect to {broker}: {cause}; {}", connect_cure(cause))]
    Connect { broker: String, cause: io::Error },
    #[error("the connection to {broker} failed: {cause}; check that a Kafka broker runs there")]
    Broken { broker: String, cause: io::Error },
    #[error("{broker} did not answer within {seconds} s; check that a Kafka broker runs there")]
    Silent { broker: String, seconds: u64 },
    #[error("{broker} does not answer as Kafka does: {reason}; check the port in --brokers")]
    NotKafka { broker: String, reason: String },
    #[error("{broker} has no version of {api:?} that linerate speaks; use Kafka 2.1 or later")]
    NoCommonVersion { broker: String, api: Api },
    #[error("there is no topic `{0}`; check --topic, or produce to it first")]
    NoSuchTopic(String),
    #[error(
        "the cluster refused to {action} `{topic}`: {reason}; check the topic and its settings"
    )]
    Refused { action: &'static str, topic: String, reason: String },
    #[error("`{topic}` cannot be read: {reason}; produce it again with a current client")]
    Unreadable { topic: String, reason: String },
    #[error("cannot start a client thread: {0}; check `ulimit -l`, `ulimit -n` and --client-cores")]
    Runtime(String),
}

impl ClientError {
    pub fn refused(action: &'static str, topic: &str, error: ErrorCode) -> Self {
        Self::Refused { action, topic: topic.to_owned(), reason: error.to_string() }
    }
}

fn connect_cure(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::AddrNotAvailable => {
            "lower --producers, or widen net.ipv4.ip_local_port_range"
        }
        _ => "start a server there (`linerate serve`), or correct --brokers",
    }
}
