//! What each partition must hold: a list of ids, and what has been promised of each.

use std::collections::{BTreeMap, BTreeSet};

use linerate_storage::Durability;

use super::PARTITIONS;
use super::rot::Rot;
use crate::rig::{Found, Rig};

#[derive(Clone, Copy)]
pub struct Sent {
    pub id: u64,
    pub partition: i32,
    pub bytes: usize,
    pub durability: Durability,
}

#[derive(Default, Clone)]
pub struct Model {
    /// By partition and offset. `None` was lost, and its offset stays used.
    logs: [Vec<Option<u64>>; PARTITIONS as usize],
    /// The highest start that each partition has shown.
    expired: [i64; PARTITIONS as usize],
    asked: BTreeMap<u64, Durability>,
    promised: BTreeMap<u64, Durability>,
    ids: u64,
    pub has_budget: bool,
    rot: Option<Rot>,
    /// A repair has begun, and may have taken effect.
    pub is_set_aside: bool,
    is_repaired: bool,
}

impl Model {
    pub fn new_id(&mut self) -> u64 {
        self.ids += 1;
        self.ids
    }

    /// A retry of a batch that is there must get its offset, and anything else the next.
    pub fn appended(&mut self, sent: Sent, offset: i64) {
        let log = &mut self.logs[sent.partition as usize];
        let expected = log.iter().position(|id| *id == Some(sent.id)).unwrap_or_else(|| {
            log.push(Some(sent.id));
            log.len() - 1
        });
        assert_eq!(offset, expected as i64, "record {} got the wrong offset", sent.id);
        self.asked.insert(sent.id, sent.durability);
    }

    pub fn acknowledged(&mut self, id: u64) {
        self.promised.entry(id).or_insert(self.asked[&id]);
    }

    pub fn lost_power(&mut self) {
        self.promised.retain(|_, durability| *durability == Durability::Synced);
    }

    pub fn note_expiry(&mut self, rig: &Rig) {
        for (partition, expired) in (0..).zip(&mut self.expired) {
            *expired = rig.store.offsets(rig.partition(partition)).start.max(*expired);
        }
    }

    /// Once everything is synced.
    pub fn rot(&mut self, rot: Option<Rot>) {
        self.promised.values_mut().for_each(|durability| *durability = Durability::Synced);
        self.rot = rot;
    }

    pub fn has_rotted(&self) -> bool {
        self.rot.is_some()
    }

    pub fn has_damage(&self) -> bool {
        self.has_rotted() && !self.is_repaired
    }

    pub fn repaired(&mut self) {
        self.is_repaired = true;
    }

    /// A weaker [`Self::check`], for a store that may take expired records for lost ones.
    pub fn check_nothing_is_lost(&mut self, rig: &mut Rig) {
        let ranges =
            Vec::from_iter((0..PARTITIONS).map(|index| rig.store.offsets(rig.partition(index))));
        for ((partition, log), offsets) in (0..).zip(&self.logs).zip(ranges) {
            let expired = self.expired[partition as usize];
            assert!(offsets.start <= expired, "records expired with a small file");
            let found = BTreeMap::from_iter(rig.survey(partition));
            let first = rig.store.offsets(rig.partition(partition)).start.max(expired);
            for (offset, id) in (0..).zip(log).skip(first as usize) {
                match (found.get(&offset), id) {
                    (Some(Found::Record(found)), _) => assert_eq!(Some(*found), *id),
                    (_, Some(id)) => assert!(
                        !self.promised.contains_key(id),
                        "record {id} went with a small file"
                    ),
                    (_, None) => {}
                }
            }
        }
        // Retention ran while it was read.
        if self.has_budget {
            self.note_expiry(rig);
        }
    }

    /// Against a store that has just started. Forgets what it may lose and has lost.
    pub fn check(&mut self, rig: &mut Rig) {
        let ranges =
            Vec::from_iter((0..PARTITIONS).map(|index| rig.store.offsets(rig.partition(index))));
        let nothing = BTreeSet::new();
        let has_damage = self.has_damage();
        let destroyed = self.rot.as_ref().map_or(&nothing, |rot| &rot.destroyed);
        let hidden = self.rot.as_ref().filter(|_| has_damage).map_or(&nothing, |rot| &rot.hidden);
        let mut was_refused = false;
        for ((partition, log), offsets) in (0..).zip(&mut self.logs).zip(ranges) {
            assert!(
                offsets.start <= self.expired[partition as usize],
                "records expired in a crash"
            );
            assert!(
                offsets.start == 0 || self.has_budget || self.is_set_aside,
                "records expired for no reason"
            );
            assert!(offsets.end as usize <= log.len(), "partition {partition} grew in a crash");
            for id in log.split_off(offsets.end as usize).into_iter().flatten() {
                assert!(!self.promised.contains_key(&id), "acknowledged record {id} is gone");
            }
            for (offset, found) in rig.survey(partition) {
                let record_at = (partition, offset);
                let expected = &mut log[offset as usize];
                let is_promised = expected.is_some_and(|id| self.promised.contains_key(&id));
                match found {
                    Found::Record(id) => {
                        assert_eq!(
                            Some(id),
                            *expected,
                            "{record_at:?} was invented, moved or revived"
                        );
                        // Recovery syncs all that it keeps.
                        self.promised.insert(id, Durability::Synced);
                    }
                    Found::Refused if hidden.contains(&record_at) => was_refused = true,
                    Found::Refused | Found::WrittenOff => {
                        assert!(self.rot.is_some(), "{record_at:?} is missing, with no damage");
                        assert!(
                            !is_promised || destroyed.contains(&record_at),
                            "sound {record_at:?} is missing"
                        );
                        assert!(
                            has_damage || found == Found::WrittenOff,
                            "{record_at:?} was not repaired"
                        );
                        was_refused |= found == Found::Refused && is_promised;
                        *expected = expected.filter(|_| is_promised);
                    }
                }
            }
        }
        rig.advance();
        let is_reported = rig.faults.iter().any(|fault| fault.contains("check --repair"));
        assert!(
            is_reported
                || !was_refused
                || self.rot.as_ref().is_some_and(|rot| rot.has_expired(rig)),
            "damage went unreported"
        );
        assert!(!is_reported || has_damage, "{:?}", rig.faults);
        if let Some(rot) = self.rot.as_mut().filter(|_| !self.is_set_aside) {
            rot.check_bytes_are_kept(rig);
        }
    }
}
