//! What the members of a classic consumer group tell each other, inside JoinGroup and SyncGroup.

use crate::codec::{DecodeError, Field, Reader, Writer, messages};

/// The first version with a generation. Later ones only add fields at the end.
const VERSION: i16 = 2;

messages! {
    struct Subscription<'a> {
        topics: Vec<&'a str>,
        user_data: &'a [u8],
        [1..] owned: Vec<TopicPartitions<'a>>,
        [2..] generation: i32 = -1,
    }

    struct Assignment<'a> {
        topics: Vec<TopicPartitions<'a>>,
        user_data: &'a [u8],
    }

    struct TopicPartitions<'a> {
        name: &'a str,
        partitions: Vec<i32>,
    }
}

/// A message that begins with its own version.
pub trait Embedded<'a>: Field<'a> + Default {
    /// No bytes at all are an empty message.
    fn decode(bytes: &'a [u8]) -> Result<Self, DecodeError> {
        match bytes.split_first_chunk() {
            Some((version, rest)) => Reader::new(rest, i16::from_be_bytes(*version), false).read(),
            None => Ok(Self::default()),
        }
    }

    fn encode(&self) -> Vec<u8> {
        let mut out = VERSION.to_be_bytes().to_vec();
        self.write(&mut Writer {
            out: &mut out,
            version: VERSION,
            flexible: false,
            detached: Vec::new(),
        });
        out
    }
}

impl<'a> Embedded<'a> for Subscription<'a> {}
impl<'a> Embedded<'a> for Assignment<'a> {}
