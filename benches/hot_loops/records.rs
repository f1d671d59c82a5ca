use std::hint::black_box;

use criterion::{Criterion, Throughput};
use linerate_consume::{Parse, Parser, Verifier, split};
use linerate_wire::{BatchBuilder, CheckedBatch};

use crate::{batches, events, stamp_all};

/// In bytes of batches.
pub fn batch_loops(criterion: &mut Criterion) {
    let events = events();
    let batches = batches();
    let mut builder = BatchBuilder::default();
    let fetched = batches.concat();
    let mut group = criterion.benchmark_group("batch");
    group.throughput(Throughput::BytesDecimal(fetched.len() as u64));
    group.bench_function("stamp", |bencher| {
        bencher.iter(|| stamp_all(&events, &mut builder, |batch| _ = black_box(batch)))
    });
    group.bench_function("check", |bencher| {
        bencher.iter(|| {
            batches.iter().for_each(|batch| _ = black_box(CheckedBatch::new(batch).unwrap()))
        })
    });
    group.bench_function("verify", |bencher| {
        bencher.iter(|| {
            let mut verifier = Verifier::new(String::new(), [1].into());
            let take = |piece, offsets| _ = black_box(verifier.take(piece, offsets, |_, _| {}));
            split(&fetched, &[], &mut 0, i64::MAX, take).unwrap();
        })
    });
}

/// In bytes of payload.
pub fn json(criterion: &mut Criterion) {
    let events = events();
    let all = || (0..events.count()).map(|index| events.get(index));
    let paths = ["$.TimeStamp", "$.Properties.StackId"].map(|path| path.parse().unwrap());
    let mut group = criterion.benchmark_group("json");
    group.throughput(Throughput::BytesDecimal(all().map(<[u8]>::len).sum::<usize>() as u64));
    for (name, how) in [("fields", Parse::Fields), ("full", Parse::Full)] {
        let mut parser = Parser::new(how, &paths).unwrap();
        group.bench_function(name, |bencher| {
            bencher.iter(|| all().for_each(|event| parser.take(event)))
        });
        assert_eq!(parser.counts().incomplete + parser.counts().malformed, 0);
    }
    let mut copy = Vec::new();
    let mut buffers = simd_json::Buffers::default();
    group.bench_function("simd-json", |bencher| {
        bencher.iter(|| {
            all().fold(simd_json::Tape::null(), |tape: simd_json::Tape<'static>, event| {
                copy.clear();
                copy.extend_from_slice(event);
                let mut tape = tape.reset();
                simd_json::fill_tape(&mut copy, &mut buffers, &mut tape).unwrap();
                black_box(tape).reset()
            })
        })
    });
}
