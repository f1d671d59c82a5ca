//! A store in normal service, and on a disk that misbehaves.

use linerate_storage::Durability::{Synced, Written};
use linerate_storage::{Action, AppendError, ReadError, ReadLimit};

use crate::rig::{MIB, Rig};

#[test]
fn a_batch_is_committed_and_readable_only_after_its_write_or_its_sync() {
    let mut rig = Rig::new(1, 1, None);
    let (written, _) = rig.append(0, 100, Written);
    let (synced, _) = rig.append(0, 100, Synced);
    rig.advance();
    assert_eq!((rig.in_flight.len(), rig.committed.len()), (1, 0), "both share one write");
    assert_eq!(rig.store.offsets(rig.partition(0)), 0..0);
    rig.complete(0);
    assert_eq!(rig.committed, [written]);
    assert_eq!(rig.store.offsets(rig.partition(0)), 0..1);
    rig.settle();
    assert_eq!(rig.committed, [written, synced]);
    assert_eq!(rig.read_all(0..1).unwrap(), [(written, 0), (synced, 1)]);
}

#[test]
fn while_it_gathers_an_idle_lane_writes_only_full_pages_unless_it_closes() {
    for closes in [false, true] {
        let mut rig = Rig::new(1, 1, None);
        rig.append(0, 100, Written);
        rig.settle();
        rig.store.set_gathering(true);
        (0..11).for_each(|_| _ = rig.append(0, 100_000, Written));
        rig.settle();
        assert_eq!(rig.committed.len(), 11, "the last batch ends in the second page");
        if closes {
            rig.store.close()
        } else {
            rig.store.set_gathering(false)
        }
        rig.settle();
        assert_eq!(rig.committed.len(), 12);
    }
}

#[test]
fn a_write_that_overtakes_another_commits_nothing() {
    let mut rig = Rig::new(1, 1, None);
    for _ in 0..40 {
        rig.append(0, 100_000, Written);
    }
    rig.advance();
    assert_eq!(rig.in_flight.len(), 3);
    while rig.in_flight.len() > 1 {
        rig.complete(1);
    }
    assert_eq!(rig.committed, [0u64; 0]);
    rig.settle();
    assert_eq!(rig.committed, Vec::from_iter(0..40));
}

#[test]
fn a_stalled_disk_pushes_back() {
    let mut rig = Rig::new(1, 1, None);
    rig.append(0, 1, Written);
    let accepted = (0..1000).take_while(|_| rig.try_append(0, 1 << 20, Written).is_ok()).count();
    assert_eq!(accepted, 32);
    assert_eq!(rig.try_append(0, 1, Written), Err(AppendError::Busy));
    assert!(rig.store.is_busy(rig.partition(0)));
    rig.settle();
    assert!(!rig.store.is_busy(rig.partition(0)));
    assert!(rig.try_append(0, 1, Written).is_ok());
}

#[test]
fn retention_recycles_files_within_the_budget_and_without_a_sync() {
    let mut rig = Rig::new(2, 3, Some(16 * MIB));
    rig.disk.syncs = 0;
    for index in 0..1500 {
        rig.append(index % 3, 50_000, Written);
        rig.step();
        assert!(rig.disk.bytes_used() <= 16 * MIB);
    }
    let kept = rig.read_all(0..3).unwrap();
    let oldest = kept.iter().map(|(id, _)| *id).min().unwrap();
    assert_eq!(kept.len() as u64, 1500 - oldest, "the newest are kept, with no hole");
    assert!(kept.len() as u64 * 50_000 > 8 * MIB);
    assert_eq!(rig.fetch(&mut [(0, 0)]), Err(ReadError::OutOfRange));
    assert_eq!(rig.disk.segment_files().last().unwrap().to_string(), "log/00000006.segment");
    assert_eq!(rig.disk.syncs, 0);
}

#[test]
fn records_that_nobody_asked_to_sync_are_synced_within_half_a_minute() {
    let mut rig = Rig::new(1, 1, None);
    let record = rig.append(0, 100, Written);
    rig.settle();
    rig.now_ms += 30_000;
    rig.settle();
    rig.disk.lose_power(&mut rig.random, 1.0);
    rig.boot += 1;
    rig.restart().unwrap();
    assert_eq!(rig.read_all(0..1).unwrap(), [record]);
}

#[test]
fn a_cold_read_of_many_partitions_reads_each_page_about_once() {
    let mut rig = Rig::new(3, 2000, Some(512 * MIB));
    let mut appended: Vec<_> =
        (0..60_000).map(|index| rig.append(index * 7 % 2000, 4000, Written)).collect();
    rig.close();
    rig.disk.bytes_read = 0;
    rig.restart().unwrap();
    assert!(rig.disk.bytes_read as u64 <= 4 * 16 * MIB, "only open segments are scanned");
    rig.disk.bytes_read = 0;
    let mut read = rig.read_all(0..2000).unwrap();
    read.sort_unstable();
    appended.sort_unstable();
    assert!(read == appended);
    assert!(rig.disk.bytes_read < 60_000 * 4000 * 5 / 4, "{}", rig.disk.bytes_read);
}

#[test]
fn fetches_that_are_full_do_not_have_pages_loaded_twice() {
    const FETCH_BYTES: usize = 4 << 20;
    let mut rig = Rig::new(3, 1000, Some(1024 * MIB));
    (0..8000).for_each(|index| _ = rig.append(index % 1000, 60_000, Written));
    rig.close();
    rig.restart().unwrap();
    let mut offsets = [0; 1000];
    let mut served = 0;
    let mut front = 0;
    rig.disk.bytes_read = 0;
    while offsets.iter().any(|offset| *offset < 8) {
        let mut room = FETCH_BYTES;
        for index in (front..1000).chain(0..front) {
            let id = rig.partition(index as i32);
            let mut slices = Vec::new();
            let limit = ReadLimit { bytes: room, at_least_one: false };
            let bytes = rig.store.read(id, offsets[index], limit, &mut slices).unwrap().bytes;
            room -= bytes;
            served += bytes;
            offsets[index] += (bytes / 60_000) as i64;
            front = if bytes > 0 { index + 1 } else { front };
        }
        if room < FETCH_BYTES / 2 {
            rig.store.read_ahead()
        } else {
            rig.store.load_missing()
        }
        rig.settle();
    }
    assert!(rig.disk.bytes_read < served * 5 / 4, "{} for {served}", rig.disk.bytes_read);
}

#[test]
fn pages_that_nobody_reads_do_not_keep_a_cold_partition_waiting() {
    let mut rig = Rig::new(3, 64, Some(1024 * MIB));
    (0..6400).for_each(|index| _ = rig.append(index % 64, 60_000, Written));
    rig.close();
    rig.restart().unwrap();
    // As in fetches that other partitions fill. Each page is loaded for one batch.
    let limit = ReadLimit { bytes: 1 << 20, at_least_one: true };
    let mut offset = 0;
    // A fetch that gets none of its batches has the next one's page loaded.
    for _ in 0..2 * 100 {
        let read = rig.store.read(rig.partition(0), offset, limit, &mut Vec::new()).unwrap();
        offset += (read.bytes / 60_000) as i64;
        rig.store.read_ahead();
        rig.settle();
    }
    assert_eq!(offset, 100);
}

#[test]
fn a_deleted_topic_frees_its_segments_and_stays_deleted() {
    let mut rig = Rig::new(4, 1, Some(30 * MIB));
    for _ in 0..200 {
        rig.append(0, 100_000, Written);
    }
    rig.settle();
    rig.catalog.remove("logs");
    rig.store.keep_topics(&rig.catalog);
    rig.catalog.insert("logs", 1, 1);
    let record = rig.append(0, 10, Written);
    rig.settle();
    assert_eq!(rig.disk.segment_files().len(), 2, "the open one and a spare");
    rig.restart().unwrap();
    assert_eq!(rig.read_all(0..1).unwrap(), [(record.0, 0)]);
}

#[test]
fn nothing_is_acknowledged_after_a_failed_sync() {
    let mut rig = Rig::new(5, 1, None);
    let good = rig.append(0, 100, Synced);
    rig.settle();
    rig.disk.fault = Some(|action| matches!(action, Action::Sync));
    let (doomed, _) = rig.append(0, 100, Synced);
    rig.settle();
    rig.disk.fault = None;
    assert_eq!((&rig.committed[..], &rig.failed[..]), (&[good.0][..], &[doomed][..]));
    assert!(rig.faults[0].starts_with("cannot sync log/00000000.segment"), "{:?}", rig.faults);
    assert_eq!(rig.try_append(0, 100, Written), Err(AppendError::Failed));
    assert_eq!(rig.read_all(0..1).unwrap(), [good]);
}

#[test]
fn a_full_disk_refuses_appends_until_there_is_room() {
    let mut rig = Rig::new(6, 1, None);
    rig.disk.fault = Some(|action| matches!(action, Action::Allocate { .. }));
    assert_eq!(rig.try_append(0, 100, Written), Err(AppendError::Busy));
    rig.settle();
    assert_eq!(rig.try_append(0, 100, Written), Err(AppendError::Failed));
    rig.disk.fault = None;
    rig.now_ms += 1000;
    rig.settle();
    assert_eq!(rig.try_append(0, 100, Written), Ok((0, 0)));
}

#[test]
fn the_largest_batch_fits_the_smallest_segment() {
    let mut rig = Rig::new(7, 1, Some(8 * MIB));
    assert_eq!(rig.try_append(0, 2 << 20, Written), Err(AppendError::TooLarge));
    let last = (0..5).map(|_| rig.append(0, (2 << 20) - (17 << 10), Synced)).last();
    assert_eq!(rig.read_all(0..1).unwrap().last().copied(), last);
}

#[test]
fn steady_expiry_cannot_starve_a_sync() {
    let mut rig = Rig::new(8, 1, Some(16 * MIB));
    let flood =
        |rig: &mut Rig, batches| (0..batches).for_each(|_| _ = rig.append(0, 900_000, Written));
    flood(&mut rig, 50);
    let (synced, offset) = rig.append(0, 100, Synced);
    while !rig.committed.contains(&synced) {
        assert!(rig.store.offsets(rig.partition(0)).start <= offset, "it expired before its reply");
        flood(&mut rig, 1);
    }
}

#[test]
fn a_failed_lane_that_holds_the_whole_budget_hangs_no_other() {
    let mut rig = Rig::with_lanes(9, 2, Some(66 * MIB));
    for _ in 0..200 {
        rig.append(0, 500_000, Written);
    }
    rig.disk.fault = Some(|action| matches!(action, Action::Write { .. }));
    rig.settle();
    rig.disk.fault = None;
    assert_eq!(rig.try_append(1, 100, Written), Err(AppendError::Busy));
    rig.settle();
    assert_ne!(rig.try_append(1, 100, Written), Err(AppendError::Busy));
    assert!(!rig.read_all(0..1).unwrap().is_empty());
}

#[test]
fn a_retried_batch_is_stored_once_even_across_a_crash() {
    let mut rig = Rig::new(10, 1, Some(16 * MIB));
    let send = |rig: &mut Rig, epoch, sequence| {
        rig.producer = Some((epoch, sequence));
        let outcome = loop {
            match rig.try_append(0, 900_000, Written) {
                Err(AppendError::Busy) => rig.settle(),
                outcome => break outcome,
            }
        };
        outcome.map(|(_, offset)| offset)
    };
    for (offset, sequence) in (0..).zip([i32::MAX - 1, i32::MAX, 0, 1, 2, 3, 4]) {
        assert_eq!(send(&mut rig, 0, sequence), Ok(offset));
    }
    assert_eq!(send(&mut rig, 0, 4), Ok(6));
    assert!(!rig.committed.contains(&7), "a retry waits for the first copy's write");
    rig.settle();
    assert_eq!(send(&mut rig, 0, 5), Ok(7));
    rig.restart().unwrap();
    assert_eq!([0, 4, 5].map(|sequence| send(&mut rig, 0, sequence)), [Ok(2), Ok(6), Ok(7)]);
    assert_eq!(send(&mut rig, 0, 7), Err(AppendError::OutOfSequence));
    assert_eq!(send(&mut rig, 1, 6), Err(AppendError::OutOfSequence));
    assert_eq!(send(&mut rig, 1, 0), Ok(8));
    assert_eq!(send(&mut rig, 0, 6), Err(AppendError::StaleEpoch));
    assert_eq!(rig.read_all(0..1).unwrap().len(), 9);
}

#[test]
fn records_expire_soon_after_their_age_and_their_offsets_stay_used() {
    let mut rig = Rig::new(11, 1, None);
    rig.age_max = Some(std::time::Duration::from_secs(100));
    rig.restart().unwrap();
    rig.append(0, 100, Written);
    let mut kept_seconds = 0;
    while !rig.read_all(0..1).unwrap().is_empty() && kept_seconds < 1000 {
        rig.now_ms += 1000;
        kept_seconds += 1;
    }
    assert!((100..=126).contains(&kept_seconds), "{kept_seconds}");
    rig.restart().unwrap();
    assert_eq!(rig.append(0, 100, Written).1, 1);
}

#[test]
fn a_write_that_finds_no_room_is_made_again() {
    let mut rig = Rig::new(12, 1, None);
    let first = rig.append(0, 100, Synced);
    rig.settle();
    rig.disk.is_full = true;
    let second = rig.append(0, 100, Synced);
    rig.settle();
    assert_eq!(rig.try_append(0, 100, Synced), Err(AppendError::Failed));
    assert_eq!(rig.read_all(0..1).unwrap(), [first]);
    rig.disk.is_full = false;
    rig.now_ms += 1000;
    rig.settle();
    let third = rig.append(0, 100, Synced);
    assert_eq!(rig.read_all(0..1).unwrap(), [first, second, third]);
}
