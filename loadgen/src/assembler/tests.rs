use std::collections::BTreeSet;
use std::time::SystemTime;

use linerate_wire::{BatchStamp, CheckedBatch, Compression};

use super::*;
use crate::batcher::Batcher;
use crate::outbox::Outbox;
use crate::{Arrivals, Extent, Pace, Payloads};

fn plan(payloads: Payloads, producers: u32, records: u64) -> Plan {
    Plan {
        producers,
        extent: Extent::Records(records),
        linger_us: 10_000,
        batch_bytes: 4096,
        stamping: Stamping::Batch,
        ..Plan::idle(payloads)
    }
}

fn numbers(count: usize) -> Payloads {
    Payloads::lines(String::from_iter((0..count).map(|number| format!("{number}\n"))).as_bytes())
}

/// What is sent when the producers take turns. Each batch is built twice, as for a retry.
fn batches(plan: &Plan) -> Vec<(Vec<u8>, Vec<u64>)> {
    let mut assembler = Assembler::new(plan);
    let start = |producer| (Batcher::new(plan, producer, 0..1, 0), Outbox::new(None, 1));
    let mut producers = Vec::from_iter((0..plan.producers).map(start));
    let mut sent = Vec::new();
    while !producers.is_empty() {
        producers.retain_mut(|(batcher, outbox)| {
            let Some(due_us) = batcher.due_us(0) else { return false };
            outbox.add(batcher.take(due_us), 0, 0);
            let batch = &mut outbox.rounds.pop_front().unwrap().batches[0];
            let bytes = assembler.assemble(plan, 0, batch, true).parts.concat();
            batch.attempts = 1;
            assert_eq!(assembler.assemble(plan, 0, batch, true).parts.concat(), bytes);
            assert!(bytes.len() <= plan.batch_bytes || batch.draft.records == 1);
            assert_eq!(values(&bytes).concat().len() as u64, batch.payload_bytes);
            sent.push((
                bytes,
                batch.draft.entries.iter().map(|entry| entry.scheduled_us).collect(),
            ));
            true
        });
    }
    sent
}

fn values(batch: &[u8]) -> Vec<Vec<u8>> {
    let mut values = Vec::new();
    let batch = CheckedBatch::new(batch).unwrap().batch();
    batch.for_each_record(|record| values.push(record.value.to_vec())).unwrap();
    values
}

fn all_values(plan: &Plan) -> Vec<Vec<u8>> {
    batches(plan).iter().flat_map(|(batch, _)| values(batch)).collect()
}

#[test]
fn as_many_records_as_lines_send_each_line_once_and_more_send_all_lines() {
    for producers in [1, 7, 100] {
        for laps in [1, 2, 40] {
            let sent = all_values(&plan(numbers(3000), producers, 3000 * laps));
            let distinct = BTreeSet::from_iter(&sent).len();
            assert_eq!((sent.len() as u64, distinct), (3000 * laps, 3000), "{producers}");
        }
    }
}

#[test]
fn a_long_run_prepares_few_of_its_batches() {
    let plan = Plan { compression: Compression::Lz4, ..plan(numbers(3000), 20, 1_500_000) };
    let sent = batches(&plan);
    let distinct = BTreeSet::from_iter(sent.iter().map(|(batch, _)| values(batch))).len();
    assert!(sent.len() > 1000 && distinct < sent.len() / 8, "{distinct} of {}", sent.len());
}

#[test]
fn repeats_keep_the_mean_size_of_the_payloads() {
    let payloads = Payloads::partly_random(1..=800, 0.0, Some(100), 1);
    let mean_bytes = payloads.mean_bytes();
    let pace = Some(Pace { records_per_second: 30_000.0, arrivals: Arrivals::Constant });
    let sent = all_values(&Plan { pace, ..plan(payloads, 100, 200_000) });
    let ratio = sent.concat().len() as f64 / sent.len() as f64 / mean_bytes;
    assert!((ratio - 1.0).abs() < 0.002, "{ratio}");
}

#[test]
fn each_record_keeps_its_own_scheduled_time() {
    for arrivals in [Arrivals::Constant, Arrivals::Poisson] {
        let pace = Some(Pace { records_per_second: 7001.0, arrivals });
        let payloads = Payloads::events(None, 1, SystemTime::UNIX_EPOCH);
        for (batch, times_us) in batches(&Plan { pace, ..plan(payloads, 10, 3000) }) {
            let batch = CheckedBatch::new(&batch).unwrap().batch();
            let read = batch.read_records(|records| {
                let stamp = records.batch_stamp();
                let stamp = stamp.unwrap_or_else(|| {
                    BatchStamp::at_once(records.clone().next().unwrap().decode_stamp().unwrap(), 1)
                });
                for (index, _) in records.enumerate() {
                    assert!(stamp.scheduled_us(index as u32).abs_diff(times_us[index]) <= 1);
                }
            });
            read.unwrap();
        }
    }
}

#[test]
fn a_stamped_batch_of_events_is_at_most_four_percent_larger_than_an_ordinary_producer_s() {
    let plan = plan(Payloads::events(None, 1, SystemTime::UNIX_EPOCH), 1, 0);
    for codec in Compression::ALL {
        let ratio = plan.stamped_ratio(codec, None, 300) / plan.unstamped_ratio(codec, None, 300);
        assert!((1.0..=1.04).contains(&ratio), "{codec:?}: {ratio}");
    }
}

#[test]
fn many_paced_producers_go_on_sending_most_payloads() {
    let pace = Some(Pace { records_per_second: 20_000_000.0, arrivals: Arrivals::Constant });
    let sent = all_values(&Plan { pace, ..plan(numbers(40_000), 10_000, 400_000) });
    let distinct = BTreeSet::from_iter(&sent[200_000..300_000]).len();
    assert!(distinct > 24_000, "{distinct}");
}

#[test]
fn each_part_of_a_file_keeps_its_share_of_what_is_sent() {
    for (lines, producers) in [(1000, 4), (60_000, 4), (60_000, 2000)] {
        let text =
            String::from_iter((0..lines).map(|line| format!("{}{line:09}\n", 4 * line / lines)));
        let sent = all_values(&plan(Payloads::lines(text.as_bytes()), producers, 400_000));
        for quarter in b'0'..=b'3' {
            let share = sent.iter().filter(|value| value[0] == quarter).count() as f64 / 4e5;
            assert!((share - 0.25).abs() < 0.01, "{lines} lines, {producers} producers: {share}");
        }
    }
}
