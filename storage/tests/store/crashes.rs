//! Recovery after kills, power loss and damage.

use std::collections::BTreeMap;

use linerate_storage::Durability::{Synced, Written};
use linerate_storage::{Durability, FileName, ReadError, StorageError};

use crate::rig::{MIB, Rig};

const PARTITIONS: i32 = 3;

/// Checks the store against all that was appended, and forgets what it may lose and has lost.
fn check(
    rig: &mut Rig,
    appended: &mut BTreeMap<(i32, i64), (u64, Durability)>,
    lost_power: bool,
    seed: u64,
) {
    let committed: std::collections::BTreeSet<u64> = rig.committed.drain(..).collect();
    for partition in 0..PARTITIONS {
        for (id, offset) in rig.read_all(partition..partition + 1).unwrap() {
            let sent = appended.get(&(partition, offset)).map(|(id, _)| *id);
            assert_eq!(sent, Some(id), "seed {seed}: a record was invented, moved or revived");
        }
        let end = rig.store.offsets(rig.partition(partition)).end;
        for (_, (id, durability)) in
            appended.extract_if((partition, end)..(partition + 1, 0), |_, _| true)
        {
            let was_promised = committed.contains(&id) && (durability == Synced || !lost_power);
            assert!(!was_promised, "seed {seed}: acknowledged record {id} is gone");
        }
    }
    // Recovery syncs all that it keeps.
    for (id, durability) in appended.values_mut() {
        *durability = Synced;
        rig.committed.push(*id);
    }
}

#[test]
fn what_was_acknowledged_survives_kills_and_power_loss() {
    for seed in 0..60 {
        let mut rig = Rig::new(seed, PARTITIONS as u32, Some(10 * MIB));
        let mut appended = BTreeMap::new();
        for _ in 0..6 {
            // Equal sizes make stale entries line up with new ones, which is the hard case.
            let size = *rig.random.choice(&[0, 3939, 60_000, 300_000]).unwrap();
            let synced_share = *rig.random.choice(&[0.0, 0.02, 1.0]).unwrap();
            for _ in 0..rig.random.usize(..120) {
                let partition = rig.random.i32(0..PARTITIONS);
                let durability = if rig.random.f64() < synced_share { Synced } else { Written };
                let bytes = if size == 0 { rig.random.usize(..400_000) } else { size };
                let (id, offset) = rig.append(partition, bytes, durability);
                assert!(appended.insert((partition, offset), (id, durability)).is_none());
                for _ in 0..rig.random.usize(..3) {
                    rig.step();
                }
            }
            let lost_power = rig.random.bool();
            if lost_power {
                let loss = *rig.random.choice(&[0.002, 0.1, 0.5, 1.0]).unwrap();
                rig.disk.lose_power(&mut rig.random, loss);
                rig.boot += 1;
            }
            let starts = |rig: &Rig| {
                Vec::from_iter(
                    (0..PARTITIONS).map(|index| rig.store.offsets(rig.partition(index)).start),
                )
            };
            let expired_below = starts(&rig);
            rig.restart().unwrap_or_else(|error| panic!("seed {seed}: {error}"));
            assert!(
                starts(&rig).iter().zip(&expired_below).all(|(now, before)| now <= before),
                "seed {seed}"
            );
            check(&mut rig, &mut appended, lost_power, seed);
        }
    }
}

#[test]
fn a_write_that_outlived_a_crash_is_not_revived_by_the_next_run() {
    let mut rig = Rig::new(1, 1, None);
    let first = rig.append(0, 100, Written);
    rig.settle();
    let second_at = 4096;
    for _ in 0..2 {
        rig.append(0, 100, Written);
        rig.settle();
    }
    rig.disk.flip_bit(FileName::Segment(0), second_at + 100);
    rig.boot += 1;
    rig.restart().unwrap();
    // This one takes the torn record's place, right before the stale third.
    let replacement = rig.append(0, 100, Written);
    rig.settle();
    rig.restart().unwrap();
    assert_eq!(rig.read_all(0..1).unwrap(), [first, replacement]);
}

fn three_closed_segments() -> Rig {
    let mut rig = Rig::new(1, 1, Some(16 * MIB));
    for _ in 0..50 {
        rig.append(0, 100_000, Written);
    }
    rig.close();
    rig
}

#[test]
fn damage_below_the_frontier_stops_recovery_and_changes_nothing() {
    let mut rig = three_closed_segments();
    rig.disk.flip_bit(FileName::Segment(2), 500);
    let refused = rig.restart().unwrap_err();
    assert!(matches!(refused, StorageError::Damaged { file: FileName::Segment(2), position: 32 }));
    rig.disk.flip_bit(FileName::Segment(2), 500);
    rig.disk.flip_bit(FileName::Segment(1), 5);
    assert!(rig.restart().unwrap_err().to_string().contains("lost its segment 1"));
    rig.disk.flip_bit(FileName::Segment(1), 5);
    rig.restart().unwrap();
    assert_eq!(rig.read_all(0..1).unwrap().len(), 50);
}

#[test]
fn damage_in_the_very_last_block_is_not_taken_for_a_torn_write() {
    let mut rig = Rig::new(1, 1, None);
    for _ in 0..2 {
        rig.append(0, 100, Synced);
    }
    rig.close();
    rig.disk.flip_bit(FileName::Segment(0), 400);
    assert!(matches!(rig.restart(), Err(StorageError::Damaged { .. })));
}

#[test]
fn a_damaged_batch_in_a_sealed_segment_is_never_served() {
    let mut rig = three_closed_segments();
    rig.disk.flip_bit(FileName::Segment(0), 150_000);
    rig.restart().unwrap();
    let Err(ReadError::Damaged { file: FileName::Segment(0), position }) = rig.read_all(0..1)
    else {
        panic!()
    };
    assert!((100_000..101_000).contains(&position));
    assert_eq!(rig.fetch(&mut [(0, 0)]).unwrap(), [(0, 0)]);
    assert_eq!(rig.fetch(&mut [(0, 2)]).unwrap()[0], (2, 2));
}

#[test]
fn a_smaller_budget_keeps_what_fits_in_it() {
    let mut rig = Rig::new(1, 4, None);
    let records: Vec<_> = (0..4).map(|partition| rig.append(partition, 3 << 20, Written)).collect();
    rig.close();
    assert!(rig.disk.bytes_used() > 256 * MIB);
    rig.retention = Some(32 * MIB);
    rig.restart().unwrap();
    assert_eq!(rig.read_all(0..4).unwrap(), records);
    for _ in 0..500 {
        rig.append(0, 100_000, Written);
        assert!(rig.disk.bytes_used() <= 32 * MIB);
    }
    rig.retention = Some(8 * MIB);
    assert!(matches!(rig.restart(), Err(StorageError::RetentionTooSmall { needed_mib: 26 })));
}

#[test]
fn lanes_of_a_deleted_topic_give_their_segments_back() {
    let mut rig = Rig::new(1, 4, Some(256 * MIB));
    (0..4).for_each(|partition| _ = rig.append(partition, 100, Written));
    rig.close();
    rig.catalog.remove("logs");
    rig.retention = Some(8 * MIB);
    rig.restart().unwrap();
    rig.catalog.insert("logs", 1, 1);
    let last = (0..100).map(|_| rig.append(0, 200_000, Written)).last();
    assert_eq!(rig.read_all(0..1).unwrap().last().copied(), last);
    assert!(rig.disk.bytes_used() <= 8 * MIB);
}

#[test]
fn a_damaged_span_table_costs_only_a_scan() {
    let mut rig = three_closed_segments();
    let table_position = rig.disk.read_u32(FileName::Segment(1), 24);
    rig.disk.flip_bit(FileName::Segment(0), table_position as usize + 40);
    rig.restart().unwrap();
    assert_eq!(rig.read_all(0..1).unwrap().len(), 50);
}
