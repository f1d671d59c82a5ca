//! `--metrics`.

use std::io::{ErrorKind, Read};
use std::net::TcpStream;
use std::time::Duration;

use crate::support::*;

/// Scrapes a command at intervals until it ends, and returns the last page.
fn last_page(sandbox: &Sandbox, arguments: &str) -> String {
    let address = free_address();
    let mut process = sandbox.spawn(&format!("{arguments} --metrics {address}"));
    let id = process.id();
    let mut last = String::new();
    while is_running(id) {
        last = scrape(&address).unwrap_or(last);
        std::thread::sleep(Duration::from_millis(20));
    }
    let output = process.finish();
    assert!(output.status.success(), "{output:?}");
    last
}

fn sum(page: &str, start: &str) -> u64 {
    let lines = page.lines().filter(|line| line.starts_with(start));
    lines.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
}

#[test]
fn the_counters_run_on_across_trials_and_end_at_their_sum() {
    let page = last_page(
        &Sandbox::new(),
        "run --records 5000 --rate 10000/s --producers 2 --repeat 2 --out out",
    );
    for start in [
        "linerate_records_total{side=\"produce\"",
        "linerate_records_total{side=\"consume\"",
        "linerate_latency_seconds_count{side=\"consume\"",
        "linerate_latency_seconds_bucket{le=\"+Inf\",side=\"consume\"",
        "linerate_verified_records_total",
    ] {
        assert_eq!(sum(&page, start), 10_000, "{start} in {page}");
    }
    assert_eq!(sum(&page, "linerate_runs_total{verdict=\"pass\""), 2);
}

#[test]
fn an_export_counts_what_it_commits() {
    let sandbox = Sandbox::new();
    sandbox.write("lines", "{\"a\":1}\n".repeat(500_000) + "cut\n");
    let page = last_page(&sandbox, "export --input lines --to table --column a=$.a:int");
    let counts = ["written", "rejected"].map(|outcome| {
        sum(&page, &format!("linerate_exported_records_total{{outcome=\"{outcome}\""))
    });
    assert_eq!(counts, [500_000, 1]);
}

#[test]
fn a_client_that_sends_nothing_holds_up_no_scrape() {
    let sandbox = Sandbox::new();
    let address = free_address();
    let load = "--rate 10/s --producers 1 --warmup 0s --duration 1h --retention 64MiB";
    let mut run = sandbox.spawn(&format!("run {load} --metrics {address}"));
    run.under_way();
    let mut idle = TcpStream::connect(&address).unwrap();
    assert!(scrape(&address).is_some());
    // It is still waited for, so the scrape did not have to outlast it.
    idle.set_nonblocking(true).unwrap();
    assert_eq!(idle.read(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
}
