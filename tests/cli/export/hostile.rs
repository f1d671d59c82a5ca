//! `consume` and `export` through a broker that empties, truncates, repeats and damages its
//! replies, and makes the topic again. `SEEDS=A..B` chooses the seeds.

use std::sync::{Arc, Mutex};

use linerate_wire::messages::*;
use linerate_wire::*;

use super::*;
use crate::gateway::Gateway;
use crate::peer::Peer;
use crate::support::verified;

const PARTITIONS: usize = 2;
const BATCHES: usize = 12;
const BATCH_RECORDS: usize = 4;
const RECORDS: usize = PARTITIONS * BATCHES * BATCH_RECORDS;

/// As `consume` and `export` conclude.
const CORRUPT: [&str; 2] = [" corrupt.", "corrupt records could not be read"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Fault {
    Empty,
    CutShort,
    Repeat,
    DropBatch,
    DamageRecords,
    DamageOffset,
    ClaimCorrupt,
    /// Anywhere in the reply, framing included.
    FlipAnyBit,
    Recreate,
}

const FAULTS: [Fault; 9] = {
    use Fault::*;
    [
        Empty,
        CutShort,
        Repeat,
        DropBatch,
        DamageRecords,
        DamageOffset,
        ClaimCorrupt,
        FlipAnyBit,
        Recreate,
    ]
};

#[derive(Debug, Clone, Copy)]
struct Case {
    fault: Fault,
    /// It strikes every reply from some offset on, and not just a few.
    is_lasting: bool,
    is_compacted: bool,
}

impl Case {
    fn of(seed: usize) -> Self {
        let round = seed / FAULTS.len();
        Self {
            fault: FAULTS[seed % FAULTS.len()],
            is_lasting: round % 2 == 1,
            is_compacted: round % 4 >= 2,
        }
    }

    /// Compaction has removed every fourth batch.
    fn has_batch(&self, number: usize) -> bool {
        !self.is_compacted || number % 4 != 1
    }

    fn numbers(&self) -> Vec<usize> {
        (0..RECORDS).filter(|n| self.has_batch(n / BATCH_RECORDS % BATCHES)).collect()
    }

    /// What a run that fails may name as its cause.
    fn causes(&self) -> &'static [&'static str] {
        match self.fault {
            Fault::Recreate => &["made again"],
            _ if !self.is_lasting => &[],
            Fault::Empty | Fault::CutShort | Fault::Repeat => &["sent no record"],
            Fault::DropBatch => &["offsets jump", "sent no record"],
            Fault::DamageOffset => &["offsets jump", "do not fit", "sent no record"],
            Fault::DamageRecords | Fault::ClaimCorrupt => &CORRUPT,
            Fault::FlipAnyBit => {
                &[CORRUPT[0], CORRUPT[1], "the broker sent", "as Kafka does", "refused"]
            }
        }
    }
}

struct Broker {
    case: Case,
    random: fastrand::Rng,
    strikes_left: usize,
    strikes: usize,
    /// By partition, the first records that it sent.
    earlier: [Vec<u8>; PARTITIONS],
}

fn make_topic(address: &str, first_number: usize) {
    let mut peer = Peer::connect(address.parse().unwrap());
    peer.call(&DeleteTopicsRequest { names: vec!["logs"], timeout_ms: 0 });
    assert_eq!(peer.create("logs", PARTITIONS as i32), ErrorCode::NONE);
    for first in (0..RECORDS).step_by(BATCH_RECORDS) {
        let mut builder = BatchBuilder::default();
        let partition = first / (RECORDS / PARTITIONS);
        for n in first..first + BATCH_RECORDS {
            let sequence = (n % (RECORDS / PARTITIONS)) as u64;
            let stamp = Stamp { run: 1, producer: partition as u32, sequence, scheduled_us: 0 };
            builder.push(None, format!("{{\"n\":{}}}", first_number + n).as_bytes(), stamp);
        }
        peer.produce(partition as i32, 1, builder.finish(None)).unwrap();
    }
}

impl Broker {
    fn rewrite(&mut self, header: RequestHeader, reply: &[u8], server: &str) -> Vec<u8> {
        let mut out = Vec::new();
        match header.api {
            Api::DescribeConfigs if self.case.is_compacted => {
                let mut response: DescribeConfigsResponse = decode_response(reply, header).unwrap();
                response.resources[0].configs[0].value = Some("compact");
                encode_response(&mut out, header, &response);
            }
            Api::Fetch => {
                let mut response: FetchResponse = decode_response(reply, header).unwrap();
                let partitions = &mut response.topics[0].partitions;
                let strikes = self.strikes;
                let records =
                    Vec::from_iter(partitions.iter_mut().map(|fetched| self.records(fetched)));
                for (fetched, records) in partitions.iter_mut().zip(&records) {
                    fetched.records = RecordSet::Inline(records);
                }
                encode_response(&mut out, header, &response);
                match self.case.fault {
                    _ if self.strikes == strikes => {}
                    // After the frame's length and the throttle time, which would only cost time.
                    Fault::FlipAnyBit => self.flip(&mut out[13..]),
                    Fault::Recreate => make_topic(server, RECORDS),
                    _ => {}
                }
            }
            _ => out = reply.to_vec(),
        }
        out
    }

    fn flip(&mut self, bytes: &mut [u8]) {
        bytes[self.random.usize(..bytes.len())] ^= 1 << self.random.u8(..8);
    }

    fn records(&mut self, fetched: &mut FetchedPartition<'_>) -> Vec<u8> {
        let number = |batch: &Batch<'_>| batch.base_offset() as usize / BATCH_RECORDS;
        let mut bytes = fetched.records.bytes();
        let all = std::iter::from_fn(|| Batch::take(&mut bytes).ok());
        let kept = Vec::from_iter(all.filter(|batch| self.case.has_batch(number(batch))));
        let mut batches = Vec::from_iter(kept.iter().map(|batch| batch.bytes().to_vec()));
        let earlier = &mut self.earlier[fetched.index as usize];
        if earlier.is_empty() {
            *earlier = batches.concat();
            return batches.concat();
        }
        let target = match self.case.is_lasting {
            true => kept.iter().position(|batch| number(batch) == 7),
            false => self.random.choice(0..kept.len()).filter(|_| self.random.bool()),
        };
        let Some(target) = target.filter(|_| self.strikes_left > 0) else {
            return batches.concat();
        };
        self.strikes_left -= 1;
        self.strikes += 1;
        match self.case.fault {
            Fault::Empty => batches.clear(),
            Fault::CutShort => {
                batches.truncate(target + 1);
                let length = self.random.usize(..batches[target].len());
                batches[target].truncate(length);
            }
            Fault::Repeat if self.random.bool() || self.case.is_lasting => {
                batches = vec![earlier.clone()]
            }
            Fault::Repeat => batches.insert(target, batches[target].clone()),
            Fault::DropBatch => _ = batches.remove(target),
            Fault::DamageRecords => self.flip(&mut batches[target][61..]),
            Fault::DamageOffset if self.case.is_lasting => batches[target][7] ^= 64,
            Fault::DamageOffset => self.flip(&mut batches[target][6..8]),
            Fault::ClaimCorrupt => {
                (fetched.error, batches) = (ErrorCode::CORRUPT_MESSAGE, Vec::new())
            }
            Fault::FlipAnyBit | Fault::Recreate => {}
        }
        batches.concat()
    }
}

#[test]
fn each_run_gets_every_record_once_or_fails_and_names_the_cause() {
    let seeds = std::env::var("SEEDS").unwrap_or("0..36".to_owned());
    let (first, end) = seeds.split_once("..").expect("SEEDS is like 0..36");
    let sandbox = Sandbox::new();
    let broker = Arc::new(Mutex::new(None::<Broker>));
    let shared = Arc::clone(&broker);
    let rewrite = move |header, reply: &[u8], server: &str| match &mut *shared.lock().unwrap() {
        Some(broker) => broker.rewrite(header, reply, server),
        None => reply.to_vec(),
    };
    let (_server, address) =
        Gateway { rewrite: Some(Box::new(rewrite)), ..Gateway::default() }.start(&sandbox);
    let mut runs = 0;
    let mut struck = 0;
    let mut failed = 0;
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let case = Case::of(seed);
        let table = format!("t{seed}");
        let is_dropped_unseen = case.fault == Fault::DropBatch && case.is_compacted;
        let source = format!("--brokers {address} --topic logs --fetch-size 1KiB");
        let mut run = |command: &str, strikes_max: usize| {
            let strikes_left = match case.fault {
                // A broker that leaves a batch of a compacted topic out twice is believed.
                _ if is_dropped_unseen => 1,
                Fault::Recreate => 1,
                _ if case.is_lasting => usize::MAX,
                Fault::Empty | Fault::CutShort | Fault::Repeat | Fault::DropBatch => 10,
                Fault::DamageOffset if case.is_compacted => 1,
                _ => 2,
            };
            let strikes_left = strikes_left.min(strikes_max);
            let random = fastrand::Rng::with_seed(seed as u64);
            *broker.lock().unwrap() = Some(Broker {
                case,
                random,
                strikes_left,
                strikes: 0,
                earlier: Default::default(),
            });
            let timeout = if strikes_left == usize::MAX { "300ms" } else { "30s" };
            let output = sandbox.spawn(&format!("{command} {source} --timeout {timeout}")).finish();
            let strikes = broker.lock().unwrap().take().unwrap().strikes;
            let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            let is_named = case.causes().iter().any(|cause| said.contains(cause));
            assert!(
                output.status.success()
                    || (matches!(output.status.code(), Some(1 | 2)) && is_named),
                "seed {seed}, {case:?}, {command}: {said}"
            );
            runs += usize::from(strikes_max > 0);
            struck += usize::from(strikes > 0);
            failed += usize::from(!output.status.success());
            output.status.success()
        };

        make_topic(&address, 0);
        if run("consume --out out", usize::MAX) {
            let result: Value = serde_json::from_str(&sandbox.read("out/result.json")).unwrap();
            let found = verified(&result, ["received", "duplicated", "gaps"]);
            assert_eq!(found, [case.numbers().len() as u64, 0, 0], "seed {seed}, {case:?}");
        }
        make_topic(&address, 0);
        let export = format!("export --to {table} --commit-every 1ms");
        let is_whole = run(&export, usize::MAX);
        let numbers = sandbox.numbers(&table);
        let expected = case.numbers();
        assert!(numbers.is_sorted_by(|a, b| a < b), "seed {seed}, {case:?}: {numbers:?}");
        assert!(numbers.iter().all(|n| expected.contains(n)), "seed {seed}, {case:?}: {numbers:?}");
        assert!(!is_whole || numbers == expected, "seed {seed}, {case:?}: {numbers:?}");
        // A failure must have moved the checkpoint past nothing but what it listed as corrupt.
        if !is_whole && case.fault != Fault::Recreate {
            run(&export, 0);
            let rejected = sandbox.rejected(&table).into_iter().map(|line| {
                let [partition, offset] = ["source_partition", "source_offset"]
                    .map(|key| line[key].as_u64().unwrap() as usize);
                partition * RECORDS / PARTITIONS + offset
            });
            let mut all = Vec::from_iter(
                rejected.filter(|n| expected.contains(n)).chain(sandbox.numbers(&table)),
            );
            all.sort_unstable();
            assert_eq!(all, expected, "seed {seed}, {case:?}");
        }
    }
    println!("{runs} runs, of which {struck} were struck and {failed} failed");
    assert!(struck >= runs * 3 / 4, "only {struck} of {runs} runs were struck");
}

#[test]
fn gaps_in_a_topic_that_does_not_say_it_is_compacted_need_a_flag() {
    let sandbox = Sandbox::new();
    let case = Case { fault: Fault::Empty, is_lasting: false, is_compacted: true };
    let broker = Broker {
        case,
        random: fastrand::Rng::new(),
        strikes_left: 0,
        strikes: 0,
        earlier: Default::default(),
    };
    let broker = Mutex::new(broker);
    let rewrite = move |header: RequestHeader, reply: &[u8], server: &str| match header.api {
        Api::Fetch => broker.lock().unwrap().rewrite(header, reply, server),
        _ => reply.to_vec(),
    };
    let (_server, address) =
        Gateway { rewrite: Some(Box::new(rewrite)), ..Gateway::default() }.start(&sandbox);
    make_topic(&address, 0);
    let source = format!("--brokers {address} --topic logs");
    let output = sandbox.spawn(&format!("export {source} --to t --timeout 300ms")).finish();
    crate::support::assert_refusal(&output, "offsets jump to 8", "add --compacted");
    sandbox.export(&format!("{source} --to t --compacted"), 0);
    assert_eq!(sandbox.numbers("t"), case.numbers());
    let result = sandbox.run(&format!("consume {source} --compacted"), "out", 0);
    let again = result["command"].as_str().unwrap().strip_prefix("linerate ").unwrap();
    assert_eq!(verified(&sandbox.run(again, "again", 0), ["compacted"]), [24]);
}
