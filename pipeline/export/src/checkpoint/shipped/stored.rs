//! A shipped log as a checkpoint has it. A checkpoint may have thousands, and is written at each commit.

use serde::{Deserialize, Serialize};

use super::{PassedMilestone, ShippedLog};
use crate::checkpoint::line_hashes::LineHashes;
use crate::checkpoint::packed::{Packer, Unpacker};
use crate::format::W3cHeader;

#[derive(Default, Serialize, Deserialize)]
// A key that it did not know could hold a proof, and without that rows would be doubled.
#[serde(default, deny_unknown_fields)]
pub(super) struct StoredLog {
    /// These two stand apart, since they are all that 0.1.0 reads and writes.
    last: (u64, usize),
    day: u64,
    /// All the other fields, as [`pack`] writes them.
    #[serde(skip_serializing_if = "Option::is_none")]
    proof: Option<String>,
    #[serde(skip_serializing_if = "W3cHeader::is_empty")]
    heading: W3cHeader,
}

/// The bits of the first number in `proof`.
const IS_DERIVED: u64 = 1;
const HAS_HEADING: u64 = 2;
const HAS_ROUND: u64 = 4;
const HAS_REPEAT: u64 = 8;

fn pack(log: &ShippedLog) -> String {
    let mut packer = Packer::default();
    packer.number(
        IS_DERIVED * u64::from(log.is_derived)
            + HAS_HEADING * u64::from(log.heading.is_some())
            + HAS_ROUND * u64::from(log.round.is_some())
            + HAS_REPEAT * u64::from(log.repeat.is_some()),
    );
    if let Some(round) = log.round {
        packer.bytes(&round.to_le_bytes());
    }
    if let Some((round, line)) = log.repeat {
        packer.bytes(&round.to_le_bytes());
        packer.number(line);
    }
    packer.number(log.first_line);
    log.lines.pack(&mut packer);
    packer.number(log.milestones.len() as u64);
    for milestone in &log.milestones {
        packer.number(milestone.index);
        packer.bytes(&milestone.digest.to_le_bytes());
        packer.number(milestone.next_line);
    }
    packer.finish()
}

fn unpack(StoredLog { last, day, proof, heading }: StoredLog) -> Option<ShippedLog> {
    let mut log = ShippedLog { last, day, ..ShippedLog::default() };
    let Some(proof) = proof else { return Some(log) };
    let mut unpacker = Unpacker::new(&proof)?;
    let bits = unpacker.number()?;
    log.is_derived = bits & IS_DERIVED != 0;
    log.heading = (bits & HAS_HEADING != 0).then_some(heading);
    if bits & HAS_ROUND != 0 {
        log.round = Some(u32::from_le_bytes(unpacker.bytes()?));
    }
    if bits & HAS_REPEAT != 0 {
        log.repeat = Some((u32::from_le_bytes(unpacker.bytes()?), unpacker.number()?));
    }
    log.first_line = unpacker.number()?;
    log.lines = LineHashes::unpack(&mut unpacker)?;
    for _ in 0..unpacker.number()? {
        log.milestones.push(PassedMilestone {
            index: unpacker.number()?,
            digest: u64::from_le_bytes(unpacker.bytes()?),
            next_line: unpacker.number()?,
        });
    }
    Some(log)
}

impl From<ShippedLog> for StoredLog {
    fn from(log: ShippedLog) -> Self {
        let proof = Some(pack(&log));
        Self { last: log.last, day: log.day, proof, heading: log.heading.unwrap_or_default() }
    }
}

impl TryFrom<StoredLog> for ShippedLog {
    type Error = &'static str;

    fn try_from(stored: StoredLog) -> Result<Self, Self::Error> {
        unpack(stored).ok_or("a shipped log's proof cannot be read")
    }
}
