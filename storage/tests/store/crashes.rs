//! Particular cases of recovery. The simulation covers the rest.

use linerate_storage::Durability::{Synced, Written};
use linerate_storage::{
    Action, Damage, Disk, FileName, ReadError, Request, StorageError, Store, rebuild_catalog,
};

use crate::memory_folder::MemoryFolder;
use crate::rig::{Found, MIB, Rig};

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

#[test]
fn a_torn_entry_is_not_completed_by_the_one_that_takes_its_place() {
    let mut rig = Rig::new(1, 1, None);
    // It ends one byte into the second block, and that byte is the first of any entry.
    rig.scheduled_us = 1 << 48;
    rig.append(0, 3939, Written);
    rig.settle();
    assert_eq!(rig.disk.contents(FileName::Segment(0))[4096..4098], [1, 0]);
    rig.disk.overwrite(FileName::Segment(0), 4096, &[0]);
    rig.boot += 1;
    rig.restart().unwrap();
    let replacement = rig.append(0, 100, Synced);
    rig.close();
    rig.restart().unwrap();
    assert_eq!(rig.read_all(0..1).unwrap(), [replacement]);
}

#[test]
fn a_torn_entry_is_not_completed_by_damage_to_the_one_that_took_its_place() {
    let mut rig = Rig::new(1, 1, None);
    rig.scheduled_us = 1 << 48;
    rig.append(0, 3939, Written);
    rig.settle();
    rig.disk.overwrite(FileName::Segment(0), 4096, &[0]);
    rig.boot += 1;
    rig.restart().unwrap();
    rig.append(0, 100, Synced);
    rig.close();
    rig.disk.overwrite(FileName::Segment(0), 4096, &[1; 64]);
    rig.restart().unwrap();
    assert_eq!(rig.survey(0), [(0, Found::Refused)]);
}

#[test]
fn a_torn_entry_is_not_completed_by_the_zeros_of_a_longer_file() {
    let mut rig = Rig::new(1, 1, None);
    rig.append(0, 3939, Written);
    rig.settle();
    let cut_short =
        Request { file: FileName::Segment(0), action: Action::Allocate { length: 4096 } };
    rig.disk.execute(cut_short).unwrap();
    rig.boot += 1;
    for _ in 0..2 {
        rig.restart().unwrap();
        assert_eq!(rig.store.offsets(rig.partition(0)), 0..0);
    }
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
fn damage_below_the_frontier_costs_only_its_own_batch_and_can_be_undone() {
    let mut rig = three_closed_segments();
    rig.disk.flip_bit(FileName::Segment(2), 500);
    rig.restart().unwrap();
    let later = rig.append(0, 100, Synced);
    rig.close();
    assert!(
        rig.faults[0].starts_with("log/00000002.segment is damaged at byte 32"),
        "{:?}",
        rig.faults
    );
    let refused =
        Vec::from_iter(rig.survey(0).into_iter().filter(|(_, found)| *found == Found::Refused));
    assert_eq!((refused, later.1), (vec![(40, Found::Refused)], 50));

    rig.disk.flip_bit(FileName::Segment(2), 500);
    rig.disk.flip_bit(FileName::Segment(1), 5);
    rig.restart().unwrap();
    rig.close();
    assert!(rig.faults.last().unwrap().starts_with("log/00000001.segment is damaged at byte 0"));
    assert_eq!(rig.read_all(0..1).unwrap().len(), 51);
    rig.disk.flip_bit(FileName::Segment(1), 5);
    rig.restart().unwrap();
    assert_eq!(rig.read_all(0..1).unwrap().len(), 51);
}

#[test]
fn damage_in_the_very_last_block_is_not_taken_for_a_torn_write() {
    let mut rig = Rig::new(1, 1, None);
    for _ in 0..2 {
        rig.append(0, 100, Synced);
    }
    rig.close();
    rig.disk.flip_bit(FileName::Segment(0), 400);
    rig.restart().unwrap();
    assert_eq!(rig.append(0, 100, Synced), (2, 2), "its offset is not used again");
    rig.close();
    assert_eq!(rig.survey(0), [(0, Found::Record(0)), (1, Found::Refused), (2, Found::Record(2))]);
    rig.inspect().write_off(&mut rig.disk).unwrap();
    rig.restart().unwrap();
    assert_eq!(rig.survey(0)[1], (1, Found::WrittenOff));
}

#[test]
fn a_search_past_a_damaged_index_stops_before_what_a_crash_left() {
    let mut rig = Rig::new(1, 1, None);
    for _ in 0..4 {
        rig.append(0, 100, Written);
        rig.settle();
    }
    rig.disk.flip_bit(FileName::Segment(0), 4096 + 100);
    rig.boot = 1;
    rig.age_max = Some(std::time::Duration::from_secs(100));
    rig.restart().unwrap();
    // Its age seals it, with the index in the torn record's place and two stale ones after that.
    rig.now_ms += 30_000;
    rig.close();
    rig.disk.overwrite(FileName::Segment(0), 4096, &[0; 4096]);
    rig.restart().unwrap();
    assert_eq!(rig.survey(0), [(0, Found::Record(0))]);
}

#[test]
fn a_checkpoint_file_that_is_gone_is_made_again() {
    for slot in 0..3 {
        let mut rig = three_closed_segments();
        rig.disk.lose_file(FileName::Checkpoint { lane: 0, slot });
        (0..3).for_each(|_| rig.restart().unwrap());
        assert_eq!(rig.read_all(0..1).unwrap().len(), 50);
    }
}

#[test]
fn a_segment_whose_first_write_was_lost_is_kept() {
    let mut rig = three_closed_segments();
    (0..256).for_each(|block| rig.disk.overwrite(FileName::Segment(1), 4096 * block, &[0; 4096]));
    rig.restart().unwrap();
    assert_eq!(rig.inspect().strays, [FileName::Segment(1)]);
}

#[test]
fn a_lane_without_a_checkpoint_starts_only_after_a_repair() {
    let mut rig = three_closed_segments();
    (0..3).for_each(|slot| rig.disk.lose_file(FileName::Checkpoint { lane: 0, slot }));
    assert!(rig.restart().unwrap_err().to_string().contains("lost its checkpoint"));
    rig.inspect().write_off(&mut rig.disk).unwrap();
    rig.restart().unwrap();
    assert_eq!(rig.read_all(0..1).unwrap().len(), 50);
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
    let mut rig = Rig::with_lanes(1, 4, None);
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
    let mut rig = Rig::with_lanes(1, 4, Some(256 * MIB));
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

/// Twenty synced writes of one record each, of which no checkpoint knows.
fn killed_after_synced_writes(bytes: usize) -> Rig {
    let mut rig = Rig::new(1, 1, Some(16 * MIB));
    for _ in 0..20 {
        rig.append(0, bytes, Synced);
        rig.settle();
    }
    rig
}

#[test]
fn a_flipped_bit_in_the_newest_writes_costs_one_record_and_no_offset() {
    for (write, boot) in [(2, 0), (19, 0), (2, 1), (18, 1)] {
        for byte in (0..100).step_by(3) {
            let mut rig = killed_after_synced_writes(100);
            rig.disk.flip_bit(FileName::Segment(0), 4096 * write + byte);
            rig.boot = boot;
            rig.restart().unwrap();
            let found = |id| if id == write as u64 { Found::Refused } else { Found::Record(id) };
            assert_eq!(rig.survey(0), Vec::from_iter((0..20).map(|id| (id as i64, found(id)))));
            assert_eq!(rig.append(0, 100, Synced).1, 20);
            rig.settle();
            assert!(rig.faults[0].contains("00000000.segment is damaged"), "{:?}", rig.faults);
        }
    }
}

#[test]
fn a_batch_that_fills_its_block_is_followed_by_a_trailer_all_the_same() {
    for bytes in 3890..3950 {
        let mut rig = killed_after_synced_writes(bytes);
        rig.disk.flip_bit(FileName::Segment(0), 200);
        rig.restart().unwrap();
        let records = rig.survey(0).into_iter().filter(|(_, found)| *found != Found::Refused);
        assert_eq!(records.count(), 19, "{bytes} bytes");
    }
}

#[test]
fn whole_entries_beyond_the_end_are_noted_without_any_trailer() {
    let mut rig = killed_after_synced_writes(100);
    for block in 1..=20 {
        rig.disk.overwrite(FileName::Segment(0), 4096 * block - 32, &[0; 32]);
    }
    assert_eq!(rig.inspect().notes, [""; 0]);
    rig.disk.flip_bit(FileName::Segment(0), 4096 * 5 + 100);
    assert!(rig.inspect().notes[0].contains("is dropped"));
}

#[test]
fn a_last_write_that_may_be_torn_is_dropped_with_a_note() {
    let mut rig = killed_after_synced_writes(100);
    rig.boot += 1;
    assert_eq!(rig.inspect().notes, [""; 0]);
    rig.disk.flip_bit(FileName::Segment(0), 4096 * 19 + 100);
    let inspection = rig.inspect();
    assert!(inspection.is_sound() && inspection.records == 19);
    assert!(inspection.notes[0].contains("is dropped"), "{:?}", inspection.notes);
}

#[test]
fn a_segment_outlives_its_header_and_its_first_block() {
    for (file, zeros, readable) in
        [(0, 32, 50), (1, 32, 50), (2, 32, 50), (1, 4096, 49), (2, 4096, 49)]
    {
        let mut rig = three_closed_segments();
        let file = FileName::Segment(file);
        rig.disk.overwrite(file, 0, &vec![0; zeros]);
        let records = |rig: &mut Rig| {
            rig.restart().unwrap();
            rig.survey(0).iter().filter(|(_, found)| matches!(found, Found::Record(_))).count()
        };
        assert_eq!(records(&mut rig), readable, "{file}");
        rig.append(0, 100, Synced);
        rig.close();
        let inspection = rig.inspect();
        assert_eq!(inspection.damage[0], Damage::Bytes { file, positions: 0..32 });
        inspection.write_off(&mut rig.disk).unwrap();
        assert!(rig.inspect().is_sound());
        assert_eq!(records(&mut rig), readable + 1, "{file}");
    }
}

#[test]
fn a_topic_that_is_only_absent_from_the_catalog_keeps_its_records() {
    let mut rig = three_closed_segments();
    let right = rig.catalog.clone();
    let mut without_topics = serde_json::to_value(&right).unwrap();
    without_topics["topics"] = serde_json::json!({});
    rig.catalog = serde_json::from_value(without_topics).unwrap();
    let inspection = rig.inspect();
    assert!(inspection.notes[0].contains("neither lists nor knows to be deleted"));
    assert_eq!((inspection.has_unlisted_topic, inspection.records), (true, 0));
    let mut store =
        Store::<u64>::new(rig.recover(&rig.catalog.clone(), |_| Ok(())).unwrap()).unwrap();
    store.advance(1);
    let mut requests = std::iter::from_fn(|| store.next_request());
    assert!(requests.all(|(_, request)| matches!(request.action, Action::Allocate { .. })));
    let rebuilt = rebuild_catalog(&mut rig.disk, &MemoryFolder::default(), &right, 0).unwrap();
    rig.catalog = rebuilt;
    rig.restart().unwrap();
    assert_eq!(rig.read_all(0..1).unwrap().len(), 50);
}

#[test]
fn a_repair_makes_the_header_durable_that_an_interrupted_one_rewrote() {
    for fuse in 0..8 {
        let mut rig = three_closed_segments();
        let file = FileName::Segment(0);
        rig.disk.flip_bit(file, 5);
        rig.disk.flip_bit(file, 200);
        let inspection = rig.inspect();
        rig.disk.fuse = Some(fuse);
        _ = inspection.write_off(&mut rig.disk);
        rig.disk.fuse = None;
        rig.inspect().write_off(&mut rig.disk).unwrap();
        rig.disk.lose_power(&mut rig.random, 1.0);
        rig.boot += 1;
        assert!(rig.inspect().is_sound(), "interrupted after {fuse} requests");
    }
}

#[test]
fn the_loss_of_any_one_checkpoint_leaves_the_start_of_the_log() {
    let mut rig = Rig::laid_out(1, 1, linerate_storage::Layout::miniature(32 << 10, Some(3), 1));
    for _ in 0..40 {
        rig.append(0, 12_000, Written);
        while rig.step() {
            for slot in 0..3 {
                let mut disk = rig.disk.clone();
                disk.put(FileName::Checkpoint { lane: 0, slot }, Some(&[]));
                let found = linerate_storage::inspect(&mut disk, &rig.catalog, rig.boot).unwrap();
                let lacks_segment = |damage: &Damage| matches!(damage, Damage::Segment { .. });
                assert!(!found.damage.iter().any(lacks_segment), "{:?}", found.damage);
            }
        }
    }
    assert!(rig.store.offsets(rig.partition(0)).start > 20, "files were recycled");
}

#[test]
fn an_expired_segment_does_not_stand_in_for_a_missing_one() {
    let mut rig = Rig::laid_out(1, 1, linerate_storage::Layout::miniature(32 << 10, None, 1));
    rig.append(0, 100, Written);
    rig.settle();
    // It has no trailer, so only its offset could tell which segment it is.
    let mut expired = rig.disk.contents(FileName::Segment(0));
    expired[4096 - 32..4096].fill(0);
    rig.disk.flip_bit(FileName::Segment(0), 100);
    rig.boot += 1;
    rig.restart().unwrap();
    rig.settle();
    rig.append(0, 100, Synced);
    rig.close();
    rig.disk.segment_files().into_iter().for_each(|file| rig.disk.lose_file(file));
    rig.disk.put(FileName::Segment(99), Some(&expired));
    rig.restart().unwrap();
    assert_eq!(rig.survey(0), [(0, Found::Refused)]);
}
