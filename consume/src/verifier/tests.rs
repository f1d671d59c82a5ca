//! Each kind of fault, in real batches with either kind of stamp, and its exact count.

mod regrouped;

use linerate_metrics::AcknowledgedRange;
use linerate_wire::messages::AbortedTransaction;
use linerate_wire::{BatchBuilder, BatchStamp, Stamping};

use super::*;
use crate::plan::Expected;
use crate::split::split;

const RUN: u32 = 7;

/// A partition's stored batches.
struct Log {
    stamping: Stamping,
    batches: Vec<(Range<i64>, Vec<u8>)>,
    aborted: Vec<AbortedTransaction>,
}

impl Log {
    fn end(&self) -> i64 {
        self.batches.last().map_or(0, |(offsets, _)| offsets.end)
    }

    /// One batch. Under batch stamps, each break in the sequence begins another.
    fn of_run(mut self, run: u32, producer: u32, sequences: impl IntoIterator<Item = u64>) -> Self {
        let mut builder = BatchBuilder::default();
        let stamp = |sequence: &u64| Stamp { run, producer, sequence: *sequence, scheduled_us: 0 };
        let sequences = Vec::from_iter(sequences);
        let is_per_record = self.stamping == Stamping::Record;
        for sequences in sequences.chunk_by(|one, next| is_per_record || *next == one + 1) {
            if is_per_record {
                sequences.iter().for_each(|number| builder.push(None, b"payload", stamp(number)));
                self.append(builder.finish(None).to_vec());
            } else {
                let stamp = BatchStamp::at_once(stamp(&sequences[0]), sequences.len() as u32);
                let ready = builder.prepare(std::iter::repeat(&b"payload"[..]), &stamp);
                self.append(builder.finish_ready(&ready, &stamp, None).concat());
            }
        }
        self
    }

    fn append(&mut self, mut bytes: Vec<u8>) {
        let count = Batch::take(&mut &bytes[..]).unwrap().record_count();
        bytes[..8].copy_from_slice(&self.end().to_be_bytes());
        self.batches.push((self.end()..self.end() + i64::from(count), bytes));
    }

    fn with(self, producer: u32, sequences: impl IntoIterator<Item = u64>) -> Self {
        self.of_run(RUN, producer, sequences)
    }

    /// Flips a bit of the last batch.
    fn damaged_at(mut self, byte: usize) -> Self {
        self.batches.last_mut().unwrap().1[byte] ^= 4;
        self
    }

    /// Overwrites part of the last batch's header, and mends its CRC.
    fn patched(mut self, at: usize, field: &[u8]) -> Self {
        let bytes = &mut self.batches.last_mut().unwrap().1;
        bytes[at..at + field.len()].copy_from_slice(field);
        let crc = crc_fast::crc32_iscsi(&bytes[21..]);
        bytes[17..21].copy_from_slice(&crc.to_be_bytes());
        self
    }

    fn in_transaction_of(self, producer_id: i64) -> Self {
        self.patched(22, &[0x10]).patched(43, &producer_id.to_be_bytes())
    }

    fn with_marker_of(self, producer_id: i64) -> Self {
        self.with(99, [0]).in_transaction_of(producer_id).patched(22, &[0x30])
    }

    /// Fetches as a consumer would, each time from the batch that holds its position.
    fn read(&self, verifier: &mut Verifier, offsets: Range<i64>) {
        let mut position = offsets.start;
        while position < offsets.end {
            let from_here = self.batches.iter().filter(|(held, _)| held.end > position);
            let bytes = Vec::from_iter(from_here.flat_map(|(_, bytes)| bytes).copied());
            let found = |piece, offsets| _ = verifier.take(piece, offsets, |_, _| {});
            split(&bytes, &self.aborted, &mut position, offsets.end, found).unwrap();
        }
    }

    fn verify(&self, acknowledged: &[(u32, Range<u64>)]) -> Verification {
        let mut verifier = verifier(Some(RUN));
        self.read(&mut verifier, 0..self.end());
        verifier.finish(Some(&ledger(acknowledged)), Some(0))
    }
}

fn verifier(run: Option<u32>) -> Verifier {
    Verifier::new("partition 3".to_owned(), run.into_iter().collect())
}

fn log_of(stamping: Stamping) -> Log {
    Log { stamping, batches: Vec::new(), aborted: Vec::new() }
}

/// Each makes an empty log.
const LOGS: [fn() -> Log; 2] = [|| log_of(Stamping::Record), || log_of(Stamping::Batch)];

fn ledger(ranges: &[(u32, Range<u64>)]) -> Vec<Expected> {
    let range = |(producer, range): &(u32, Range<u64>)| AcknowledgedRange {
        producer: *producer,
        topic: 0,
        partition: 3,
        first: range.start,
        end: range.end,
    };
    ranges.iter().map(range).map(|range| Expected { run: RUN, range }).collect()
}

/// Lost, duplicated, reordered, corrupt, expired, gaps.
fn faults(found: &Verification) -> [u64; 6] {
    [found.lost, found.duplicated, found.reordered, found.corrupt, found.expired, found.gaps]
}

#[test]
fn a_fault_in_the_middle_of_a_batch_is_found() {
    for log in LOGS {
        let verify =
            |sequences: &[u64]| faults(&log().with(0, sequences.to_vec()).verify(&[(0, 0..6)]));
        assert_eq!(verify(&[0, 1, 2, 4, 5]), [1, 0, 0, 0, 0, 0]);
        assert_eq!(verify(&[0, 1, 2, 1, 2, 3, 4, 5]), [0, 2, 0, 0, 0, 0]);
        assert_eq!(verify(&[0, 1, 4, 5, 2, 3]), [0, 0, 2, 0, 0, 0]);
    }
}

#[test]
fn a_record_s_stamp_that_names_another_run_or_producer_leaves_a_hole() {
    for field in [0, 4] {
        let sound = log_of(Stamping::Record).with(0, 0..6);
        let record_bytes = (sound.batches[0].1.len() - 61) / 6;
        let found = sound.patched(61 + 3 * record_bytes - 20 + field, &[9]).verify(&[(0, 0..6)]);
        assert_eq!((found.lost, found.received), (1, 6));
    }
}

#[test]
fn reading_stops_at_an_end_inside_a_batch() {
    for log in LOGS {
        let mut verifier = verifier(Some(RUN));
        log().with(0, 0..9).read(&mut verifier, 0..4);
        assert_eq!(verifier.finish(None, None).received, 4);
    }
}

#[test]
fn interleaved_producers_are_no_fault() {
    for log in LOGS {
        let found = log().with(0, 0..5).with(1, 0..3).with(0, 5..9).verify(&[(0, 0..9), (1, 0..3)]);
        assert_eq!(found, Verification { acknowledged: 12, received: 12, ..Default::default() });
    }
}

#[test]
fn a_lost_head_middle_tail_or_producer_is_counted_and_named() {
    for log in LOGS {
        let found = log().with(0, 2..5).with(0, 8..10).verify(&[(0, 0..11), (1, 0..20)]);
        assert_eq!(faults(&found), [2 + 3 + 1 + 20, 0, 0, 0, 0, 0]);
        assert_eq!(
            found.examples[1].to_string(),
            "Lost: partition 3, producer 0, sequences 5 to 7"
        );
        assert_eq!(found.examples[2].to_string(), "Lost: partition 3, producer 0, sequence 10");
    }
}

#[test]
fn only_an_acknowledged_record_can_be_lost() {
    for log in LOGS {
        let stored = log().with(0, 0..4).with(0, 10..15);
        assert_eq!(faults(&stored.verify(&[(0, 0..4), (0, 10..12)])), [0; 6]);
        assert_eq!(faults(&stored.verify(&[(0, 0..5), (0, 8..12)])), [3, 0, 0, 0, 0, 0]);
    }
}

#[test]
fn without_a_ledger_a_hole_is_a_gap() {
    for log in LOGS {
        let mut verifier = verifier(None);
        log().with(0, 0..4).with(0, 10..15).of_run(8, 0, 1..3).read(&mut verifier, 0..11);
        assert_eq!(faults(&verifier.finish(None, Some(0))), [0, 0, 0, 0, 0, 7]);
    }
}

#[test]
fn a_batch_that_was_stored_twice_is_duplicated() {
    for log in LOGS {
        let found =
            log().with(0, 0..4).with(0, 4..7).with(0, 4..7).with(0, [0, 7]).verify(&[(0, 0..8)]);
        assert_eq!(faults(&found), [0, 4, 0, 0, 0, 0]);
        assert_eq!(
            found.examples[0].to_string(),
            "Duplicated: partition 3, producer 0, sequence 4, at offset 7"
        );
    }
}

#[test]
fn a_late_batch_is_reordered_and_neither_lost_nor_duplicated() {
    for log in LOGS {
        let found = log().with(0, 0..2).with(0, 5..9).with(0, [3, 2, 4]).verify(&[(0, 0..9)]);
        assert_eq!(faults(&found), [0, 0, 3, 0, 0, 0]);
    }
}

#[test]
fn a_damaged_batch_is_corrupt_and_not_also_lost() {
    for log in LOGS {
        // In a payload, the CRC, the last offset delta, the record count and the magic byte.
        for byte in [70, 18, 26, 60, 16] {
            let found = log()
                .with(0, 0..2)
                .with(0, 2..7)
                .damaged_at(byte)
                .with(0, 7..9)
                .verify(&[(0, 0..9)]);
            assert_eq!((faults(&found), found.received), ([0, 0, 0, 5, 0, 0], 4), "byte {byte}");
        }
    }
}

#[test]
fn what_retention_removed_is_expired_and_hides_no_loss() {
    for log in LOGS {
        let stored = log().with(0, 0..3).with(1, 0..4).with(0, 3..5).with(0, 7..9).with(0, 10..11);
        let acknowledged = ledger(&[(0, 0..11), (1, 0..4)]);

        let mut overtaken = verifier(Some(RUN));
        stored.read(&mut overtaken, 0..3);
        overtaken.take(Piece::Expired, 3..9, |_, _| {});
        stored.read(&mut overtaken, 9..12);
        assert_eq!(faults(&overtaken.finish(Some(&acknowledged), Some(0))), [3, 0, 0, 0, 6, 0]);

        let mut late = verifier(Some(RUN)).starting_at(7, Before::Expired);
        stored.read(&mut late, 7..12);
        assert_eq!(faults(&late.finish(Some(&acknowledged), Some(0))), [3, 0, 0, 0, 7, 0]);
    }
}

#[test]
fn what_was_not_reached_is_not_lost() {
    for log in LOGS {
        let mut verifier = verifier(Some(RUN));
        log().with(0, [0, 2]).with(0, 3..9).read(&mut verifier, 0..4);
        let found = verifier.finish(Some(&ledger(&[(0, 0..9)])), Some(4));
        assert_eq!((faults(&found), found.unread), ([1, 0, 0, 0, 0, 0], 4));
    }
}

#[test]
fn another_run_s_records_stand_in_for_none_of_ours() {
    for log in LOGS {
        let found = log().of_run(8, 0, 0..5).with(0, 0..2).verify(&[(0, 0..5)]);
        assert_eq!((faults(&found), found.other_runs), ([3, 0, 0, 0, 0, 0], 5));
    }
}

#[test]
fn holes_beyond_the_bound_still_count() {
    for log in LOGS {
        let records = HOLES_MAX as u64 + 100;
        let found =
            log().with(0, (0..records).map(|index| 2 * index + 1)).verify(&[(0, 0..2 * records)]);
        assert_eq!((found.lost, found.is_approximate, found.examples.len()), (records, true, 3));
    }
}

#[test]
fn any_mix_of_faults_matches_a_plain_model() {
    for log in LOGS {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut stored = Vec::from_iter((0..60).filter(|_| random.u8(..10) > 0));
            for _ in 0..random.usize(..8) {
                let from = random.usize(..stored.len());
                let to = random.usize(..stored.len());
                if random.bool() { stored.swap(from, to) } else { stored.insert(to, stored[from]) }
            }
            let mut expected =
                [(0..60).filter(|number| !stored.contains(number)).count() as u64, 0, 0, 0, 0, 0];
            for (index, number) in stored.iter().enumerate() {
                if stored[..index].contains(number) {
                    expected[1] += 1;
                } else if stored[..index].iter().any(|earlier| earlier > number) {
                    expected[2] += 1;
                }
            }
            let log = stored.chunks(7).fold(log(), |log, batch| log.with(0, batch.iter().copied()));
            assert_eq!(faults(&log.verify(&[(0, 0..60)])), expected, "seed {seed}");
        }
    }
}

#[test]
fn aborted_records_and_markers_are_neither_received_nor_faults() {
    for log in LOGS {
        let mut stored = log().with(0, 0..2).in_transaction_of(5).with_marker_of(5);
        stored = stored.with(0, 2..6).in_transaction_of(5).with(1, 0..3).in_transaction_of(6);
        stored = stored
            .with_marker_of(5)
            .with(0, 2..6)
            .in_transaction_of(5)
            .with_marker_of(6)
            .with_marker_of(5);
        stored.aborted.push(AbortedTransaction { producer_id: 5, first_offset: 3 });
        let found = stored.verify(&[(0, 0..6), (1, 0..3)]);
        assert_eq!((faults(&found), found.received, found.aborted), ([0; 6], 9, 4));
    }
}

#[test]
fn only_compaction_excuses_offsets_without_records() {
    for log in LOGS {
        // A whole batch goes, and so does the end of another. Sequence 9 never had an offset.
        let mut stored =
            log().with(0, 0..2).with(0, 2..5).with(0, 5..6).patched(23, &2i32.to_be_bytes());
        stored.batches[2].0.end += 2;
        stored = stored.with(0, [8, 10]);
        stored.batches.remove(1);
        for (is_compacted, lost, compacted) in [(true, 1, 5), (false, 6, 0)] {
            let mut verifier = verifier(Some(RUN)).compacted(is_compacted);
            stored.read(&mut verifier, 0..10);
            let found = verifier.finish(Some(&ledger(&[(0, 0..11)])), Some(0));
            assert_eq!((faults(&found), found.compacted), ([lost, 0, 0, 0, 0, 0], compacted));
        }
    }
}

#[test]
fn what_the_user_left_out_is_neither_a_gap_nor_expired() {
    for log in LOGS {
        let mut verifier = verifier(None).starting_at(5, Before::LeftOut);
        log().with(0, 0..8).with(0, 9..12).read(&mut verifier, 5..11);
        assert_eq!(faults(&verifier.finish(None, Some(0))), [0, 0, 0, 0, 0, 1]);
    }
}

#[test]
fn forged_producers_and_holes_are_tracked_only_up_to_a_limit() {
    for log in LOGS {
        let log = (0..100).fold(log(), |log, producer| log.with(producer, [0, 2, 4]));
        let mut verifier = Verifier::new(String::new(), Arc::default()).one_of(usize::MAX);
        let mut position = 0;
        for (_, bytes) in &log.batches {
            let take = |piece, offsets| _ = verifier.take(piece, offsets, |_, _| {});
            split(bytes, &[], &mut position, i64::MAX, take).unwrap();
        }
        assert_eq!((verifier.sequences.len(), verifier.holes), (SHARE_MIN, SHARE_MIN));
        let found = verifier.finish(None, Some(0));
        assert_eq!(
            (found.received, found.other_runs, found.gaps, found.is_approximate),
            (300, 108, 128, true)
        );
    }
}

#[test]
fn a_record_that_its_producer_aborted_is_noticed_if_it_is_served() {
    for log in LOGS {
        let read = |log: Log| {
            let mut verifier = verifier(Some(RUN));
            log.read(&mut verifier, 0..log.end());
            verifier.aborted_records_read()
        };
        let written =
            || log().with(3, 0..2).with(3 | Stamp::TO_BE_ABORTED, 0..2).in_transaction_of(9);
        assert!(read(written()).unwrap().contains("aborted records of producer 3"));
        let aborted = vec![AbortedTransaction { producer_id: 9, first_offset: 2 }];
        assert_eq!(read(Log { aborted, ..written() }.with_marker_of(9).with(3, 2..4)), None);
    }
}
