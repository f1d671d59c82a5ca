//! The causes on the way to the brokers and inside them, from figures that are set here.

use linerate_metrics::{BrokerFlow, Flow, GeneratorFacts, Latency, Point, RequestSplit, TcpFacts};
use linerate_results::*;

/// Ten seconds flat out at 100 MB/s on three brokers across a quiet network.
fn healthy_run() -> RunResult {
    let point =
        |index| Point { seconds: f64::from(index), wire_bytes: 100_000_000, ..Point::default() };
    let flow = BrokerFlow {
        wire_bytes: 333_000_000,
        split: Some(RequestSplit { queue_us: 0.0, network_us: 300.0, broker_us: 5000.0 }),
        tcp: TcpFacts {
            segments_sent: 200_000,
            acknowledged_bytes: 333_000_000,
            busy_us: 10_000_000,
            receive_window_bytes: 100_000,
            round_trip_min_us: Some(100),
            round_trip_us: Some(200),
            ..TcpFacts::default()
        },
        ..BrokerFlow::default()
    };
    let broker = |id| BrokerFacts {
        id,
        address: Some("a:1".to_owned()),
        leaders: 2,
        produce: Some(flow.clone()),
        ..BrokerFacts::default()
    };
    RunResult {
        generator: Some(GeneratorFacts::default()),
        produce: Flow { seconds: 10.0, series: (0..10).map(point).collect(), ..Flow::default() },
        interval_seconds: 1.0,
        brokers: (1..=3).map(broker).collect(),
        interface: Some(InterfaceFacts {
            speed_bytes_per_second: Some(1.25e9),
            sent_bytes_per_second: 1e8,
            ..InterfaceFacts::default()
        }),
        ..RunResult::default()
    }
}

fn each(run: &mut RunResult, change: impl Fn(&mut BrokerFlow)) {
    run.brokers.iter_mut().flat_map(|broker| &mut broker.produce).for_each(change);
}

fn queue(flow: &mut BrokerFlow) {
    flow.tcp.round_trip_us = Some(50_000);
    flow.split.as_mut().unwrap().network_us = 80_000.0;
}

fn far(flow: &mut BrokerFlow) {
    flow.tcp.round_trip_min_us = Some(40_000);
    flow.tcp.round_trip_us = Some(41_000);
    flow.split.as_mut().unwrap().network_us = 200_000.0;
}

#[test]
fn each_cause_on_the_network_is_named_only_on_its_evidence() {
    type Change = fn(&mut RunResult);
    let cases: [(Option<Cause>, Option<i32>, Change); 14] = [
        (None, None, |_| {}),
        (Some(Cause::Link), None, |run| {
            run.interface.as_mut().unwrap().received_bytes_per_second = 1.19e9
        }),
        (Some(Cause::Link), None, |run| each(run, queue)),
        // Bytes that wait for busy brokers meet no queue on the way.
        (None, None, |run| each(run, |flow| flow.split.as_mut().unwrap().network_us = 80_000.0)),
        // A full link drops packets too.
        (Some(Cause::Link), None, |run| {
            each(run, queue);
            each(run, |flow| flow.tcp.retransmits = 2000);
        }),
        (Some(Cause::PacketLoss), None, |run| each(run, |flow| flow.tcp.retransmits = 2000)),
        (Some(Cause::PacketLoss), Some(2), |run| {
            run.brokers[1].produce.as_mut().unwrap().tcp.retransmits = 2000
        }),
        (None, None, |run| {
            each(run, |flow| flow.tcp.retransmits = 2000);
            each(run, |flow| flow.tcp.needless_retransmits = 1990);
        }),
        // Loopback loses nothing.
        (None, None, |run| {
            each(run, |flow| flow.tcp.retransmits = 2000);
            run.interface = None;
        }),
        (None, None, |run| each(run, far)),
        (Some(Cause::SocketBuffer), None, |run| {
            each(run, far);
            each(run, |flow| flow.tcp.send_buffer_limited_us = 8_000_000);
        }),
        (Some(Cause::SocketBuffer), None, |run| {
            each(run, far);
            each(run, |flow| flow.tcp.receive_window_limited_us = 8_000_000);
        }),
        // A broker that does not read fills its window too.
        (None, None, |run| {
            each(run, far);
            each(run, |flow| flow.tcp.receive_window_limited_us = 8_000_000);
            each(run, |flow| flow.tcp.acknowledged_bytes = 1_000_000);
        }),
        (None, None, |run| each(run, |flow| flow.tcp.receive_window_limited_us = 8_000_000)),
    ];
    for (number, (cause, broker, change)) in cases.into_iter().enumerate() {
        let mut run = healthy_run();
        change(&mut run);
        let found = Diagnosis::of(&run);
        assert_eq!(
            (found.bottleneck, found.broker),
            (cause, broker),
            "case {number}: {}",
            found.summary
        );
    }
}

#[test]
fn scraped_figures_name_the_cause_before_its_effects() {
    let busy = ("handlers_busy", 0.95);
    let slow = ("produce_ms", 20.0);
    type Figures<'a> = &'a [(&'a str, f64)];
    let cases: [(Option<BrokerLimit>, Figures<'_>); 9] = [
        (None, &[("handlers_busy", 0.5), ("garbage_collection", 0.02), ("cpu_busy", 0.7)]),
        (Some(BrokerLimit::RequestHandlers), &[busy]),
        (Some(BrokerLimit::NetworkThreads), &[("network_threads_busy", 0.9)]),
        (Some(BrokerLimit::GarbageCollection), &[busy, ("garbage_collection", 0.2)]),
        (Some(BrokerLimit::Cpu), &[busy, ("cpu_busy", 0.99)]),
        (Some(BrokerLimit::Disk), &[busy, ("disk_busy", 0.99)]),
        (Some(BrokerLimit::Replication), &[slow, ("produce_remote_ms", 18.0)]),
        (
            Some(BrokerLimit::LogFlush),
            &[busy, slow, ("produce_local_ms", 18.0), ("flush_ms", 17.0), ("flushes", 400.0)],
        ),
        (None, &[slow, ("produce_local_ms", 1.0), ("flush_ms", 300.0), ("flushes", 2.0)]),
    ];
    for (limit, figures) in cases {
        let series = |(name, mean): &(&str, f64)| ScrapedSeries {
            name: (*name).to_owned(),
            mean: Some(*mean),
            ..ScrapedSeries::default()
        };
        let series = figures.iter().map(series).collect();
        let endpoint = ScrapedEndpoint { broker: Some(2), series, ..ScrapedEndpoint::default() };
        let found = Diagnosis::of(&RunResult { scraped: vec![endpoint], ..healthy_run() });
        assert_eq!((found.broker_limit, found.broker), (limit, limit.and(Some(2))), "{figures:?}");
    }
}

#[test]
fn a_far_broker_is_blamed_on_the_network_even_if_its_requests_also_wait_there() {
    let summary_with = |bare_round_trip_us| {
        let mut run = healthy_run();
        for (broker, us) in run.brokers.iter_mut().zip([500, 600, 301_000]) {
            broker.heartbeat_us = Some(Latency { count: 100, p50: Some(us), ..Latency::default() });
        }
        let flow = run.brokers[2].produce.as_mut().unwrap();
        flow.split = Some(RequestSplit { queue_us: 0.0, network_us: 3e5, broker_us: 2e6 });
        flow.tcp.round_trip_min_us = Some(bare_round_trip_us);
        let found = Diagnosis::of(&run);
        assert_eq!((found.bottleneck, found.broker), (Some(Cause::SlowBroker), Some(3)));
        found.summary
    };
    assert!(summary_with(300_000).contains("The time went on the network"));
    assert!(summary_with(100).contains("The time went at the broker"));
}

/// A broker for each of `heartbeats`, which have a p50, a p90 and a p99 in milliseconds.
fn run_with_heartbeats(heartbeats: &[[u64; 3]]) -> RunResult {
    let mut run = healthy_run();
    let broker = |(id, milliseconds): (i32, &[u64; 3])| {
        let [p50, p90, p99] = milliseconds.map(|each| Some(each * 1000));
        let heartbeats = Latency { count: 100, p50, p90, p99, max: p99, ..Latency::default() };
        BrokerFacts { id, heartbeat_us: Some(heartbeats), ..run.brokers[0].clone() }
    };
    run.brokers = (1..).zip(heartbeats).map(broker).collect();
    run
}

#[test]
fn a_broker_is_blamed_only_if_it_alone_stands_out() {
    let [usual, far] = [[1, 2, 10], [10, 12, 20]];
    let slow = Some(Cause::SlowBroker);
    let cases = [
        (vec![usual, usual, [1, 20, 100]], (None, None)),
        (vec![usual, [1, 30, 30], usual], (slow, Some(2))),
        (vec![usual, usual, [1, 2, 200]], (slow, Some(3))),
        (vec![usual, far, far], (None, None)),
        (vec![usual, usual, far, far], (None, None)),
        (vec![usual, usual, usual, far, far], (slow, None)),
    ];
    for (heartbeats, expected) in cases {
        let found = Diagnosis::of(&run_with_heartbeats(&heartbeats));
        assert_eq!((found.bottleneck, found.broker), expected, "{heartbeats:?}");
    }
}

#[test]
fn a_broker_with_more_load_may_take_longer() {
    for (load, blamed) in [(1, Some(3)), (2, None)] {
        let mut run = healthy_run();
        for (broker, us) in run.brokers.iter_mut().zip([1000, 1000, 50_000]) {
            let requests = Latency { count: 100, p50: Some(us), ..Latency::default() };
            broker.produce.as_mut().unwrap().request_us = requests;
        }
        run.brokers[2].produce.as_mut().unwrap().wire_bytes *= load;
        assert_eq!(Diagnosis::of(&run).broker, blamed);
    }
}

#[test]
fn one_stall_is_explained_by_the_peaks_that_a_mean_hides() {
    let quiet = [0.0; 10];
    let peak = |value| [0.0, 0.0, 0.0, value, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0];
    let [once, often, mostly] = [[1, 2, 400], [1, 200, 400], [50, 200, 400]];
    let cases = [
        (BrokerLimit::Paused, once, [peak(0.02), peak(0.3), peak(5.0)]),
        (BrokerLimit::GarbageCollection, once, [peak(0.4), quiet, quiet]),
        (BrokerLimit::RequestHandlers, once, [quiet, peak(0.9), quiet]),
        (BrokerLimit::RequestHandlers, mostly, [quiet, quiet, [4.0; 10]]),
        // A pause can fall into a collection, and holds each scrape until requests have queued.
        (BrokerLimit::Paused, often, [peak(0.4), quiet, [4.0; 10]]),
    ];
    for (limit, heartbeats, figures) in cases {
        let series = |(name, values): (&str, [f64; 10])| ScrapedSeries {
            name: name.to_owned(),
            mean: Some(values.iter().sum::<f64>() / 10.0),
            seconds: (0..10).map(f64::from).collect(),
            values: values.to_vec(),
            ..ScrapedSeries::default()
        };
        let names = ["garbage_collection", "handlers_busy", "request_queue"];
        let series = names.into_iter().zip(figures).map(series).collect();
        let mut run = run_with_heartbeats(&[[1, 2, 10], [1, 2, 10], heartbeats]);
        run.scraped = vec![ScrapedEndpoint { broker: Some(3), series, ..Default::default() }];
        assert_eq!(Diagnosis::of(&run).broker_limit, Some(limit), "{figures:?}");
    }
}

#[test]
fn a_wait_for_followers_never_explains_slow_heartbeats() {
    let figures = [
        ("produce_ms", 20.0),
        ("produce_remote_ms", 18.0),
        ("handlers_busy", 0.1),
        ("garbage_collection", 0.0),
    ];
    let series = figures.map(|(name, mean)| ScrapedSeries {
        name: name.to_owned(),
        mean: Some(mean),
        ..ScrapedSeries::default()
    });
    let endpoint =
        |id| ScrapedEndpoint { broker: Some(id), series: series.to_vec(), ..Default::default() };
    let mut run = run_with_heartbeats(&[[1, 2, 10], [1, 2, 10], [1, 100, 200]]);
    run.scraped = (1..=3).map(endpoint).collect();
    let found = Diagnosis::of(&run);
    assert_eq!((found.broker, found.broker_limit), (Some(3), Some(BrokerLimit::Paused)));
    assert!(found.suspects.iter().all(|suspect| suspect.cause != Cause::BrokerLimit));
}

#[test]
fn a_broker_that_was_sick_in_one_trial_is_named() {
    let trial = |p90| {
        let mut run = run_with_heartbeats(&[[1, 2, 10], [1, 2, 10], [1, p90, 100]]);
        run.verdict = Verdict::Pass;
        run.diagnosis = Some(Diagnosis::of(&run));
        run
    };
    let combined = combine_trials(vec![trial(100), trial(2), trial(2)]).result;
    assert!(
        combined.diagnosis.unwrap().summary.contains("Trial 1 blamed broker 3: a slow broker.")
    );
}
