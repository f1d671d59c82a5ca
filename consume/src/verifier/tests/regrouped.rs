//! Records with batch stamps, after a mirror has put them into batches of its own.

use super::*;

/// A value and its `lr` header, if it has one.
type Copied = (Vec<u8>, Option<Vec<u8>>);

const BATCHES: u64 = 6;
const EACH: u64 = 5;
const ALL: u64 = BATCHES * EACH;

/// The record with sequence number `n` was scheduled at `10 * n`.
fn produced() -> Vec<Copied> {
    let mut builder = BatchBuilder::default();
    let mut records = Vec::new();
    for sequence in (0..BATCHES).map(|batch| batch * EACH) {
        let numbers = sequence as u32..(sequence + EACH) as u32;
        let first = Stamp { run: RUN, producer: 0, sequence, scheduled_us: 10 * sequence };
        let stamp = BatchStamp::over(first, numbers.clone().map(|number| 10 * u64::from(number)));
        let values = Vec::from_iter(numbers.map(u32::to_le_bytes));
        let ready = builder.prepare(values.iter().map(|value| &value[..]), &stamp);
        let bytes = builder.finish_ready(&ready, &stamp, None).concat();
        let copy =
            |record: Record<'_>| records.push((record.value.into(), record.stamp.map(Vec::from)));
        Batch::take(&mut &bytes[..]).unwrap().for_each_record(copy).unwrap();
    }
    records
}

fn mirrored(records: &[Copied], batch_records: usize) -> Log {
    let mut builder = BatchBuilder::default();
    let mut log = log_of(Stamping::Batch);
    for batch in records.chunks(batch_records) {
        for (value, stamp) in batch {
            let own = stamp.iter().map(|stamp| (&b"lr"[..], &stamp[..]));
            // With an even size, the mirror also adds a header.
            let added = batch_records.is_multiple_of(2).then_some((&b"from"[..], &b"east"[..]));
            builder.push_with_headers(None, value, &Vec::from_iter(own.chain(added)), 0);
        }
        log.append(builder.finish(None).to_vec());
    }
    log
}

#[test]
fn a_sound_copy_passes_in_batches_of_any_size_and_among_other_records() {
    let mut records = produced();
    records.insert(7, (b"another program's".to_vec(), None));
    for batch_records in 1..=12 {
        let found = mirrored(&records, batch_records).verify(&[(0, 0..ALL)]);
        let expected = Verification {
            acknowledged: ALL,
            received: ALL + 1,
            unstamped: 1,
            ..Default::default()
        };
        assert_eq!(found, expected, "{batch_records}");
    }
}

#[test]
fn each_record_is_timed_once_from_its_own_time() {
    for batch_records in [1, 3, 5, 12] {
        let mut verifier = verifier(Some(RUN));
        let mut times_us = Vec::new();
        for (offsets, bytes) in mirrored(&produced(), batch_records).batches {
            let batch = Batch::take(&mut &bytes[..]).unwrap();
            verifier.take(Piece::Intact(batch), offsets, |_, time_us| times_us.extend(time_us));
            times_us.extend(verifier.late_times_us());
        }
        assert_eq!(times_us, Vec::from_iter((0..ALL).map(|number| 10 * number)));
    }
}

#[test]
fn no_loss_repeat_swap_or_change_in_a_copy_passes() {
    for seed in 0..2000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut records = produced();
        let at = random.usize(1..ALL as usize);
        let earlier = random.usize(..at);
        match seed % 6 {
            0 => _ = records.drain(earlier..at),
            1 => _ = records.remove(at),
            // As a mirror does that starts again from an earlier offset.
            2 => _ = records.splice(at..at, records[earlier..at].to_vec()),
            3 => records.extend_from_within(earlier..at),
            4 => records.swap(earlier, at),
            _ => records[at].0[1] ^= 1,
        }
        let found = mirrored(&records, random.usize(1..12)).verify(&[(0, 0..ALL)]);
        assert!(found.faults() > 0, "seed {seed}: {found:?}");
    }
}

#[test]
fn a_record_that_a_copy_lacks_is_lost_and_a_repeated_tail_is_duplicated() {
    let mut lacking = produced();
    lacking.remove(6);
    assert_eq!(faults(&mirrored(&lacking, 4).verify(&[(0, 0..ALL)])), [1, 0, 0, 0, 0, 0]);
    assert_eq!(faults(&mirrored(&produced()[..27], 4).verify(&[(0, 0..ALL)])), [5, 0, 0, 0, 0, 0]);
    let repeating = [&produced()[..10], &produced()[7..]].concat();
    assert_eq!(faults(&mirrored(&repeating, 4).verify(&[(0, 0..ALL)])), [0, 3, 0, 0, 0, 0]);
}

#[test]
fn offsets_that_expired_or_were_compacted_in_the_middle_of_a_stamp_s_records_are_no_fault() {
    let log = mirrored(&produced(), 1);
    let acknowledged = ledger(&[(0, 0..ALL)]);
    for gone in (0..20).flat_map(|start| (1..9).map(move |count| start..start + count)) {
        for (piece, is_compacted) in [(Piece::Expired, false), (Piece::Absent, true)] {
            let mut verifier = verifier(Some(RUN)).compacted(is_compacted);
            log.read(&mut verifier, 0..gone.start);
            verifier.take(piece, gone.clone(), |_, _| {});
            log.read(&mut verifier, gone.end..log.end());
            let found = verifier.finish(Some(&acknowledged), Some(0));
            assert_eq!(found.faults(), 0, "{gone:?}: {found:?}");
            assert_eq!(found.unverified, length(&gone) + found.unstamped, "{gone:?}");
        }
    }
}

#[test]
fn reading_may_begin_and_end_among_a_stamp_s_records() {
    for (batch_records, unstamped) in [(3, 6), (5, 0)] {
        let mut verifier = verifier(None).starting_at(7, Before::LeftOut);
        mirrored(&produced(), batch_records).read(&mut verifier, 7..23);
        let found = verifier.finish(None, Some(0));
        assert_eq!((faults(&found), found.received, found.unstamped), ([0; 6], 16, unstamped));
    }
}
