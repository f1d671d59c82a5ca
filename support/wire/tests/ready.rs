//! Batches of ready records, read by another decoder.

use bytes::Bytes;
use kafka_protocol::records::RecordBatchDecoder;
use linerate_wire::{
    BatchBuilder, BatchStamp, CheckedBatch, Compression, MarkedDigest, Stamp, Stamping,
};

const FIRST: Stamp = Stamp { run: 1, producer: 2, sequence: 3, scheduled_us: 1 << 50 };

fn values(count: usize, random: &mut fastrand::Rng) -> Vec<Vec<u8>> {
    if count == 2 {
        // These do not compress, and overfill a codec's buffers.
        return vec![std::iter::repeat_with(|| random.u8(..)).take(70_000).collect(); 2];
    }
    let line = |_| format!("GET /orders/{} took {} ms. ", random.u16(..), random.u8(..));
    let lines = Vec::from_iter((0..count).map(line));
    lines.iter().map(|line| line.repeat(random.usize(..8)).into()).collect()
}

#[test]
fn the_same_records_are_sent_under_many_stamps_in_every_codec() {
    let mut random = fastrand::Rng::with_seed(1);
    let levels = [(Compression::Gzip, 1), (Compression::Lz4, 12), (Compression::Zstd, -5)];
    let levels = levels.map(|(codec, level)| (codec, Some(level)));
    for (codec, level) in Compression::ALL.map(|codec| (codec, None)).into_iter().chain(levels) {
        let mut builder = BatchBuilder::new(codec).at_level(level);
        // The times of 40,000 records take three raw blocks.
        for (count, gap_us_max) in [(1, 0), (2, 0), (300, 0), (300, 1000), (40_000, 100)] {
            let values = values(count, &mut random);
            let mut ready = None;
            for sequence in 0..2 {
                let first = Stamp { sequence, ..FIRST };
                let mut times_us = vec![first.scheduled_us];
                (1..count)
                    .for_each(|at| times_us.push(times_us[at - 1] + random.u64(..=gap_us_max)));
                let stamp = BatchStamp::over(first, times_us.iter().copied());
                let all = values.iter().map(Vec::as_slice);
                let ready = ready.get_or_insert_with(|| builder.prepare(all, &stamp));
                let batch = builder.finish_ready(ready, &stamp, None).concat();
                check(&batch, &values, first, &times_us);
                let bound =
                    values.iter().map(|value| Stamping::Batch.record_bytes_max(value.len()));
                assert!(
                    ready.uncompressed_bytes()
                        <= bound.sum::<usize>()
                            + (0..count as u64)
                                .map(|index| Stamping::Batch.stamp_bytes_at(index))
                                .sum::<usize>()
                );
            }
        }
    }
}

fn check(batch: &[u8], values: &[Vec<u8>], first: Stamp, times_us: &[u64]) {
    let theirs = RecordBatchDecoder::decode(&mut Bytes::copy_from_slice(batch)).unwrap().records;
    assert!(theirs.iter().map(|record| record.value.as_ref().unwrap()).eq(values));
    let header = theirs.last().unwrap().headers[0].as_ref().unwrap();
    let mut whole = None;
    let ours = CheckedBatch::new(batch).unwrap().batch().read_records(|records| {
        whole = records.batch_stamp().map(|stamp| stamp.first);
        assert_eq!(records.filter(|record| record.is_marked()).count(), values.len() - 1);
    });
    ours.unwrap();
    let Some(stamp) = BatchStamp::decode(header) else {
        return assert_eq!((Stamp::decode(header), values.len()), (Some(first), 1));
    };
    assert_eq!(whole, Some(first));
    let error_us_max = 1 + (times_us.last().unwrap() - times_us[0]) / 131_070;
    for (index, time_us) in (0..).zip(times_us) {
        assert!(stamp.scheduled_us(index).abs_diff(*time_us) <= error_us_max);
    }
    let (last, others) = values.split_last().unwrap();
    let mut digest = MarkedDigest::default();
    others.iter().for_each(|value| digest.add(value));
    assert!(digest.is_completed_by(last, &stamp));
}
