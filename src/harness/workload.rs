//! From a scenario's load to the generator's plan and the windows that measure it.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use linerate_loadgen::{Extent, Pace, Payloads, Plan};
use linerate_results::{LatencyKind, Window};

use crate::scenario::{Acks, Arrivals, Compression, Load, Timing};

/// May lengthen `load`'s warm-up.
pub(super) fn plan(load: &mut Load) -> Result<Plan> {
    let payloads = match &load.payload_file {
        Some(path) => Payloads::from_file(path)?,
        None => Payloads::events(
            load.record_size.map(|size| size.0 as usize),
            load.seed,
            SystemTime::now(),
        ),
    };
    let arrivals = match load.arrivals {
        Arrivals::Constant => linerate_loadgen::Arrivals::Constant,
        Arrivals::Poisson => linerate_loadgen::Arrivals::Poisson,
    };
    let mut plan = Plan {
        run: fastrand::u32(..),
        producers: load.producers as u32,
        pace: load
            .rate
            .records_per_second(payloads.mean_bytes())
            .map(|records_per_second| Pace { records_per_second, arrivals }),
        extent: Extent::Records(load.records.unwrap_or(0)),
        linger_us: load.linger.microseconds(),
        batch_bytes: load.batch_size.0 as usize,
        compression: match load.compression {
            Compression::None => linerate_wire::Compression::None,
            Compression::Gzip => linerate_wire::Compression::Gzip,
            Compression::Snappy => linerate_wire::Compression::Snappy,
            Compression::Lz4 => linerate_wire::Compression::Lz4,
            Compression::Zstd => linerate_wire::Compression::Zstd,
        },
        in_flight: load.in_flight as usize,
        acks: if load.acks == Acks::All { -1 } else { 1 },
        seed: load.seed,
        payloads,
    };
    match (load.backlog, &mut load.timing) {
        (Some(backlog), _) => {
            plan.extent =
                Extent::Records((backlog.0 as f64 / plan.payloads.mean_bytes()).ceil() as u64)
        }
        (None, Some(Timing { warmup, duration })) => {
            // Until the first full batches leave, less flows out than is scheduled.
            if !warmup.0.is_zero() {
                warmup.0 = warmup.0.max(Duration::from_micros(plan.batch_open_us()));
            }
            plan.extent = Extent::Microseconds(warmup.microseconds() + duration.microseconds());
        }
        (None, None) => {}
    }
    Ok(plan)
}

/// In bytes of batches; 0 without a backlog.
pub(super) fn backlog_bytes(load: &Load, plan: &Plan) -> u64 {
    match (load.backlog, plan.extent) {
        (Some(_), Extent::Records(records)) => records * plan.record_bytes(),
        _ => 0,
    }
}

pub(super) fn timed_window(timing: Timing, origin_us: u64, kind: LatencyKind) -> Window {
    let start_us = origin_us + timing.warmup.microseconds();
    Window {
        start_us,
        end_us: start_us + timing.duration.microseconds(),
        is_whole_run: timing.warmup.0.is_zero(),
        kind,
    }
}

/// The generator's window, which consumers that follow it share.
pub(super) fn live_window(load: &Load, plan: &Plan, origin_us: u64) -> Window {
    let kind = if plan.pace.is_some() { LatencyKind::OpenLoop } else { LatencyKind::ClosedLoop };
    // N evenly spaced records take N gaps, though the last is sent after N - 1.
    let schedule_us = match (plan.extent, plan.pace, load.timing) {
        (Extent::Microseconds(_), _, Some(timing)) => return timed_window(timing, origin_us, kind),
        (Extent::Records(records), Some(pace), _) if load.arrivals == Arrivals::Constant => {
            (records as f64 / pace.records_per_second * 1e6) as u64
        }
        _ => 0,
    };
    Window {
        start_us: origin_us,
        end_us: origin_us.saturating_add(schedule_us),
        is_whole_run: true,
        kind,
    }
}
