//! The rules in `docs/measuring.md`, on made-up clocks.

mod support;

use std::time::Duration;

use linerate_metrics::{
    Collector, Flow, GeneratorFacts, Latencies, LatencyKind, Meter, Side, Verification, Window,
};
use linerate_results::*;
use support::stored_code;

const SECOND: u64 = 1_000_000;
const WINDOW: Window = Window {
    start_us: SECOND,
    end_us: 11 * SECOND,
    is_whole_run: false,
    kind: LatencyKind::OpenLoop,
};

fn measure(window: Window, cut_us: Option<u64>, work: impl FnOnce(&mut [Meter; 2])) -> Flow {
    let mut collector = Collector::new(0, Duration::from_secs(1), Vec::new());
    work(&mut [(); 2].map(|()| collector.meter(Side::Produce, window, 0)));
    let (flows, logged) = collector.finish(cut_us);
    logged.unwrap();
    flows.produce
}

fn complete(meter: &mut Meter, scheduled_us: u64, now_us: u64, records: u64) {
    meter.transferred(now_us, records, 100 * records, 120 * records);
    meter.latency(scheduled_us, now_us, records);
}

#[test]
fn throughput_is_the_total_over_one_window_and_not_a_sum_of_rates() {
    let flow = measure(WINDOW, None, |[brief, slow]| {
        complete(brief, SECOND, 2 * SECOND, 5 << 32);
        complete(slow, SECOND, 10 * SECOND, 5 << 32);
    });
    assert_eq!(
        (flow.records, flow.seconds, flow.records_per_second),
        (10 << 32, 10.0, (1u64 << 32) as f64)
    );
    assert_eq!(flow.wire_per_payload, Some(1.2));
}

#[test]
fn percentiles_come_from_every_record_of_every_worker() {
    let flow = measure(WINDOW, None, |[busy, quiet]| {
        complete(busy, SECOND, SECOND + 10, 995);
        complete(quiet, SECOND, SECOND + 2000, 5);
    });
    let latency = flow.latency_us;
    assert_eq!((latency.p99, latency.p999, latency.count), (Some(10), Some(2000), 1000));
}

#[test]
fn warm_up_is_left_out_and_a_stall_at_the_end_is_not() {
    let flow = measure(WINDOW, None, |[meter, _]| {
        complete(meter, 0, SECOND - 1, 7);
        complete(meter, 11 * SECOND - 1, 14 * SECOND, 3);
    });
    assert_eq!((flow.records, flow.latency_us.count), (0, 3));
    assert!(flow.latency_us.p50 > Some(3 * SECOND));
    let series = Vec::from_iter(flow.series.iter().map(|point| point.records));
    assert_eq!(series, [7, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 3]);
}

#[test]
fn a_window_ends_early_with_its_run() {
    let work = |[meter, _]: &mut [Meter; 2]| complete(meter, SECOND, 3 * SECOND, 1);
    assert_eq!(measure(WINDOW, Some(5 * SECOND), work).seconds, 4.0);
}

#[test]
fn a_window_without_warm_up_spans_its_schedule_and_every_outcome() {
    let whole = Window { is_whole_run: true, ..WINDOW };
    let early = |[meter, _]: &mut [Meter; 2]| complete(meter, SECOND, 3 * SECOND, 1);
    assert_eq!(measure(whole, None, early).seconds, 10.0);
    assert_eq!(measure(Window { end_us: SECOND, ..whole }, None, early).seconds, 2.0);
    assert_eq!(measure(whole, None, |[meter, _]| meter.failed(31 * SECOND, 1)).seconds, 30.0);
}

#[test]
fn what_a_histogram_cannot_hold_is_counted() {
    let mut latencies = Latencies::default();
    latencies.record(10, 9, 2);
    latencies.record(0, 48 * 3600 * SECOND, 3);
    let latency = latencies.summary(LatencyKind::Age);
    assert_eq!((latency.negative, latency.clamped, latency.count), (2, 3, 5));
}

/// Ten seconds at a target of 1,000 records a second, with the clients on one core.
fn result(records: u64, busy_cores: f64) -> RunResult {
    let flow = Flow {
        records,
        seconds: 10.0,
        records_per_second: records as f64 / 10.0,
        ..Default::default()
    };
    let cpu = Some(CpuUse { cores: vec![1], busy_cores: busy_cores / 2.0, ..Default::default() });
    RunResult {
        produce: flow.clone(),
        consume: flow,
        generator: Some(GeneratorFacts {
            target_records_per_second: Some(1000.0),
            ..Default::default()
        }),
        verify: Verification {
            acknowledged: records,
            received: records,
            passes: 1,
            ..Default::default()
        },
        resources: Resources { generator: cpu.clone(), consumer: cpu, ..Default::default() },
        ..Default::default()
    }
}

fn judged(mut result: RunResult, ending: Ending) -> (Verdict, String) {
    result.judge(ending, 0.0);
    (result.verdict, Vec::from_iter(result.warnings.iter().map(stored_code)).join(" "))
}

#[test]
fn a_missed_rate_and_a_saturated_generator_come_first_and_fail_nothing() {
    assert_eq!(judged(result(9810, 0.95), Ending::Complete), (Verdict::Pass, String::new()));
    assert_eq!(judged(result(9790, 0.5), Ending::Complete), (Verdict::Pass, "rate_missed".into()));
    let mut strained = result(5000, 0.95);
    strained.server =
        Some(ServerFacts { direct_io: false, file_system: "ramfs".into(), ..Default::default() });
    assert_eq!(
        judged(strained, Ending::Complete).1,
        "rate_missed generator_saturated no_direct_io memory_backed"
    );
}

#[test]
fn a_fault_fails_even_an_interrupted_run_and_a_gap_a_complete_one() {
    let with = |change: fn(&mut Verification)| {
        let mut result = result(10_000, 0.5);
        change(&mut result.verify);
        result
    };
    for fault in [
        |v: &mut Verification| v.lost = 1,
        |v: &mut Verification| v.duplicated = 1,
        |v: &mut Verification| v.reordered = 1,
        |v: &mut Verification| v.corrupt = 1,
    ] {
        assert_eq!(judged(with(fault), Ending::Interrupted).0, Verdict::Fail);
    }
    assert_eq!(
        judged(with(|verify| verify.gaps = 1), Ending::Complete),
        (Verdict::Fail, "gaps".into())
    );
    assert_eq!(judged(with(|verify| verify.acknowledged = 0), Ending::Complete).0, Verdict::Fail);
}

#[test]
fn a_result_reads_back_and_a_newer_one_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    RunResult { format: FORMAT, ..result(7, 0.0) }.save(folder.path()).unwrap();
    assert_eq!(RunResult::load(folder.path()).unwrap().produce.records, 7);
    std::fs::write(folder.path().join(RESULT_FILE), r#"{"format": 2}"#).unwrap();
    assert!(matches!(RunResult::load(folder.path()), Err(ResultError::Newer { found: 2, .. })));
}
