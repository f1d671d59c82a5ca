//! Damages a stopped log, and works out which records were hit. It has its own parser of the
//! format, so that it is independent of the code under test.

use std::collections::BTreeSet;
use std::ops::Range;

use linerate_storage::{Damage, FileName};

use crate::memory_disk::BLOCK;
use crate::rig::Rig;

/// A partition and an offset.
type PartitionOffset = (i32, i64);

#[derive(Clone)]
pub struct Rot {
    pub destroyed: BTreeSet<PartitionOffset>,
    /// Records that a damaged index may keep from readers, until a repair.
    pub hidden: BTreeSet<PartitionOffset>,
    /// A record of the file that was hit, and that file as it was left, unless it is gone.
    witness: PartitionOffset,
    evidence: Option<(FileName, Range<usize>, Vec<u8>)>,
}

/// Each with its record, unless it is part of the index.
fn entries(bytes: &[u8]) -> Vec<(Range<usize>, Option<PartitionOffset>)> {
    let mut found = Vec::new();
    let mut at = 32;
    let mut epoch = 0;
    let mut ordinal = 0;
    while let Some(header) = bytes.get(at..at + 32) {
        let field = |index: usize| u32::from_le_bytes(*header[4 * index..].first_chunk().unwrap());
        let end = at + 32 + field(5) as usize;
        let crc = |covered: &[u8]| crc_fast::crc32_iscsi(covered);
        let is_whole = end <= bytes.len()
            && field(7)
                == crc(&[&bytes[16..24], &(at as u32).to_le_bytes(), &header[..28]].concat())
            && field(1) >= epoch
            && field(2) == ordinal
            && match (field(0), &bytes[at + 32..end]) {
                (1, body) => {
                    field(6) == crc(&body[..21]) && body[17..21] == crc(&body[21..]).to_be_bytes()
                }
                (_, body) => field(6) == crc(body),
            };
        if is_whole {
            let offset = || i64::from_be_bytes(*bytes[at + 32..].first_chunk().unwrap());
            let is_filler = field(3) == u32::MAX;
            if !is_filler {
                found.push((at..end, (field(0) == 1).then(|| (field(4) as i32, offset()))));
            }
            at = end;
            epoch = field(1);
            ordinal += 1;
        } else if at % BLOCK == 0 {
            break;
        } else {
            at = at.next_multiple_of(BLOCK);
        }
    }
    found
}

fn is_kept(rig: &Rig, (partition, offset): PartitionOffset) -> bool {
    rig.store.offsets(rig.partition(partition)).contains(&offset)
}

/// The store has nothing in flight. Nothing happens if it holds no record. If it `is_killed`, no
/// checkpoint knows the newest offsets, and they stay known only through a single flipped bit.
pub fn strike(rig: &mut Rig, is_killed: bool) -> Option<Rot> {
    let names = rig.disk.segment_files();
    let name = *rig.random.choice(&names)?;
    let before = rig.disk.contents(name);
    let mut entries = entries(&before);
    // What follows the last record of an open segment may be left from a crash.
    let is_sealed = entries.iter().filter(|(_, record_at)| record_at.is_none()).count() == 2;
    entries
        .retain(|(_, record_at)| record_at.map_or(is_sealed, |record_at| is_kept(rig, record_at)));
    let records = BTreeSet::from_iter(entries.iter().filter_map(|(_, record_at)| *record_at));
    let witness = *records.last()?;
    if !is_killed && rig.random.u8(..12) == 0 {
        rig.disk.lose_file(name);
        return Some(Rot { destroyed: records, hidden: BTreeSet::new(), witness, evidence: None });
    }

    let mut last_hit = 0..0;
    for _ in 0..if is_killed { 1 } else { rig.random.usize(1..4) } {
        let target = rig.random.choice(&entries).unwrap().0.clone();
        let at = match rig.random.u8(..10) {
            0 => rig.random.usize(..32),
            1..4 => target.start + rig.random.usize(..target.len().min(93)),
            _ => rig.random.usize(target),
        };
        if is_killed || rig.random.bool() {
            let flipped = rig.disk.contents(name)[at] ^ (1 << rig.random.u8(..8));
            rig.disk.overwrite(name, at, &[flipped]);
        } else {
            // A write that was meant for somewhere else.
            let source = rig.disk.contents(*rig.random.choice(&names).unwrap());
            let block = rig.random.choice(source.chunks(BLOCK)).unwrap_or(&[0; BLOCK]);
            rig.disk.overwrite(name, at - at % BLOCK, block);
        }
        last_hit = at..at + 1;
    }
    let after = rig.disk.contents(name);
    let is_header_hit = before[..32] != after[..32];
    // With more damage than that, nothing may be left that tells which segment it is.
    let is_headless = is_header_hit && before[32..] != after[32..];
    if is_header_hit && !is_headless {
        assert_eq!(rig.inspect().damage, [Damage::Bytes { file: name, positions: 0..32 }]);
    }
    let hit = Vec::from_iter(
        entries.iter().filter(|(at, _)| is_headless || before[at.clone()] != after[at.clone()]),
    );
    if !hit.is_empty() {
        let names_it = |damage: &Damage| match damage {
            Damage::Bytes { file, positions } => {
                *file == name && positions.contains(&(hit[0].0.start as u32))
            }
            Damage::Segment { .. } => is_headless,
            Damage::Checkpoints { .. } => false,
        };
        let found = rig.inspect().damage;
        assert!(
            found.iter().any(names_it) || (is_headless && !found.is_empty()),
            "{found:?} misses {name} {:?}",
            hit[0]
        );
    }
    // A file with another's header may pass for that one, and one of zeros holds nothing.
    let has_header = after[28..32] == crc_fast::crc32_iscsi(&after[..28]).to_le_bytes();
    let is_evidence = !is_headless || (!has_header && after.iter().any(|byte| *byte != 0));
    let is_index_hit = hit.iter().any(|(_, record_at)| record_at.is_none());
    Some(Rot {
        destroyed: hit.iter().filter_map(|(_, record_at)| *record_at).collect(),
        hidden: if is_index_hit { records } else { BTreeSet::new() },
        witness,
        evidence: (is_evidence && !hit.is_empty())
            .then(|| (name, last_hit.clone(), after[last_hit].to_vec())),
    })
}

impl Rot {
    pub fn has_expired(&self, rig: &Rig) -> bool {
        !is_kept(rig, self.witness)
    }

    pub fn check_bytes_are_kept(&mut self, rig: &Rig) {
        if self.has_expired(rig) {
            self.evidence = None;
        }
        if let Some((name, positions, bytes)) = &self.evidence {
            assert_eq!(
                rig.disk.contents(*name)[positions.clone()],
                *bytes,
                "damaged bytes were overwritten"
            );
        }
    }
}
