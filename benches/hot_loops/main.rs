//! The loops that every record goes through, each on its own. Run them with `cargo bench`.

mod records;
mod store;

use std::time::SystemTime;

use linerate_loadgen::Payloads;
use linerate_wire::{BatchBuilder, Stamp};

/// About 32 KiB of events, as in the `line-rate` scenario.
const BATCH_RECORDS: usize = 138;

/// 4 MiB of them, so that no branch predictor learns their lengths.
fn events() -> Payloads {
    Payloads::events(None, 1, SystemTime::UNIX_EPOCH)
}

fn stamp_all(events: &Payloads, builder: &mut BatchBuilder, mut built: impl FnMut(&[u8])) {
    for index in 0..events.count() - events.count() % BATCH_RECORDS {
        builder.push(
            None,
            events.get(index),
            Stamp { run: 1, producer: 1, sequence: index as u64, scheduled_us: 1 << 50 },
        );
        if (index + 1) % BATCH_RECORDS == 0 {
            built(builder.finish(None));
        }
    }
}

/// As a partition holds them.
fn batches() -> Vec<Vec<u8>> {
    let mut batches = Vec::new();
    stamp_all(&events(), &mut BatchBuilder::default(), |batch| {
        let base_offset = (batches.len() * BATCH_RECORDS) as i64;
        batches.push([&base_offset.to_be_bytes(), &batch[8..]].concat());
    });
    batches
}

criterion::criterion_group!(
    benches,
    records::batch_loops,
    records::json,
    store::append,
    store::read
);
criterion::criterion_main!(benches);
