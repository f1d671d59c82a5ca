//! The prefix that Confluent's Schema Registry serializers write: a zero byte, the schema's id in
//! four bytes, and for protobuf the message's place in its file. No JSON or protobuf starts with zero.

use prost::encoding::decode_varint;

const ID_END: usize = 5;
const DEPTH_MAX: u64 = 100;

/// What follows the id, if the record has the prefix.
#[inline]
pub(super) fn after_id(record: &[u8]) -> Option<&[u8]> {
    record.get(ID_END..).filter(|_| record[0] == 0)
}

/// The message's index at each level of nesting, and the message. `None` if they are cut off.
pub(super) fn split_indexes(mut rest: &[u8]) -> Option<(Vec<usize>, &[u8])> {
    // They are zigzag varints, and a count of 0 stands for the file's first message.
    let mut number =
        || decode_varint(&mut rest).ok().filter(|number| number % 2 == 0).map(|number| number / 2);
    let indexes = match number().filter(|count| *count <= DEPTH_MAX)? {
        0 => vec![0],
        count => (0..count).map(|_| number().map(|index| index as usize)).collect::<Option<_>>()?,
    };
    Some((indexes, rest))
}
