//! One shard's store on the build's disk, with no sockets. Figures are in bytes of batches.

use std::cell::LazyCell;
use std::time::{Duration, Instant};

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, SamplingMode, Throughput};
use linerate_ring::Ring;
use linerate_storage::*;
use linerate_wire::CheckedBatch;

use crate::{BATCH_RECORDS, batches};

const RETENTION_BYTES: u64 = 1 << 30;
/// Of the batches, for about 128 MiB.
const ROUNDS: usize = 27;

struct Shard {
    store: Store<()>,
    ring: Ring<Ticket>,
    files: Files,
    partitions: Vec<PartitionId>,
    uncommitted: usize,
    began: Instant,
    _folder: (Directory, tempfile::TempDir),
}

impl Shard {
    /// With this many times [`ROUNDS`] of `batches` in it.
    fn filled(batches: &[CheckedBatch<'_>], times: usize) -> Self {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let (directory, mut catalog) = Directory::open(&folder.path().join("data")).unwrap();
        let layout = Layout::new(Some(RETENTION_BYTES), 1, 0).unwrap();
        let ring = Ring::new(None).unwrap();
        let mut disk = BlockingDisk { files: directory.files(&ring).unwrap(), ring };
        let share =
            recover(&mut disk, &catalog, Start { layout, now_ms: 0, boot: 0, seed: 0 }, |_| Ok(()))
                .unwrap()
                .remove(0);
        catalog.insert("logs", 16, layout.new_topic_lanes());
        let store = Store::new(share).unwrap();
        let ring = Ring::new(None).unwrap();
        store.prefault();
        let mut shard = Self {
            store,
            files: directory.files(&ring).unwrap(),
            ring,
            partitions: (0..).map_while(|index| catalog.get("logs")?.partition(index)).collect(),
            uncommitted: 0,
            began: Instant::now(),
            _folder: (directory, folder),
        };
        (0..times).for_each(|_| shard.append(batches));
        shard
    }

    fn turn(&mut self, patience: Duration) {
        self.store.advance(self.began.elapsed().as_millis() as u64);
        while let Some((ticket, request)) = self.store.next_request() {
            self.ring.submit(ticket, self.files.operation(request).unwrap());
        }
        self.ring.enter(patience);
        while let Some(completion) = self.ring.reap() {
            self.store
                .complete(completion.token, Files::reply(completion.result, completion.returned));
        }
        while let Some(event) = self.store.next_event() {
            match event {
                Event::Committed { .. } => self.uncommitted -= 1,
                Event::Loaded => {}
                Event::Failed { .. } | Event::Fault(_) => panic!("the disk failed"),
            }
        }
    }

    /// Returns once all are written.
    fn append(&mut self, batches: &[CheckedBatch<'_>]) {
        for (number, batch) in batches.iter().cycle().take(ROUNDS * batches.len()).enumerate() {
            let partition = self.partitions[number % self.partitions.len()];
            while let Err(error) = self.store.append(partition, batch, Durability::Written, ()) {
                assert_eq!(error, AppendError::Busy);
                self.turn(Duration::from_millis(10));
            }
            self.uncommitted += 1;
            // A server comes back to its ring after about as many requests.
            if number % 64 == 63 {
                self.turn(Duration::ZERO);
            }
        }
        while self.uncommitted > 0 {
            self.turn(Duration::from_millis(10));
        }
    }

    /// Reads and checks every partition from its start, as one consumer's fetches would.
    fn read_all(&mut self) -> usize {
        let mut offsets = vec![0; self.partitions.len()];
        let mut bytes = 0;
        while self
            .partitions
            .iter()
            .zip(&offsets)
            .any(|(id, offset)| *offset < self.store.offsets(*id).end)
        {
            let before = bytes;
            for (id, offset) in self.partitions.iter().zip(&mut offsets) {
                let mut slices = Vec::new();
                let read = self.store.read(
                    *id,
                    *offset,
                    ReadLimit { bytes: 256 << 10, at_least_one: true },
                    &mut slices,
                );
                bytes += read.unwrap().bytes;
                *offset += (batch_count(&slices) * BATCH_RECORDS) as i64;
            }
            self.store.load_missing();
            self.turn(if bytes > before { Duration::ZERO } else { Duration::from_millis(10) });
        }
        bytes
    }
}

/// A batch that straddles two pages comes in two slices, of which the second starts its page.
fn batch_count(slices: &[linerate_ring::Slice]) -> usize {
    slices
        .iter()
        .filter(|slice| !slice.as_ptr().addr().is_multiple_of(linerate_ring::PAGE_BYTES))
        .count()
}

fn with_batches(
    criterion: &mut Criterion,
    times: usize,
    bench: impl FnOnce(&mut BenchmarkGroup<'_, WallTime>, &[CheckedBatch<'_>], usize),
) {
    let batches = batches();
    let bytes = times * ROUNDS * batches.iter().map(Vec::len).sum::<usize>();
    let checked = Vec::from_iter(batches.iter().map(|batch| CheckedBatch::new(batch).unwrap()));
    let mut group = criterion.benchmark_group("store");
    group
        .throughput(Throughput::BytesDecimal(bytes as u64))
        .sampling_mode(SamplingMode::Flat)
        .sample_size(10);
    bench(&mut group, &checked, bytes);
}

/// With retention running, so that files are recycled.
pub fn append(criterion: &mut Criterion) {
    with_batches(criterion, 1, |group, batches, _| {
        let mut shard = LazyCell::new(|| Shard::filled(batches, 9));
        group.bench_function("append", |bencher| {
            let shard = &mut *shard;
            bencher.iter(|| shard.append(batches))
        });
    });
}

/// Of more than three times the cache, so that each pass finds none of it there.
pub fn read(criterion: &mut Criterion) {
    with_batches(criterion, 5, |group, batches, bytes| {
        let mut shard = LazyCell::new(|| Shard::filled(batches, 5));
        group.bench_function("cold-read", |bencher| {
            let shard = &mut *shard;
            bencher.iter(|| assert_eq!(shard.read_all(), bytes))
        });
    });
}
