//! `--scrape`, on endpoints that are sound and on ones that are not.

use std::net::TcpListener;
use std::time::Instant;

use serde_json::{Value, json};

use crate::brokers::{LOAD, blamed};
use crate::support::*;
use crate::three_brokers::{self, Third};
use crate::web;

/// A JMX exporter of a broker that takes in 1 MB/s, and whose handlers are idle for this share.
fn exporter(idle: f64) -> String {
    let began = Instant::now();
    web::serve(None, move |request| {
        let seconds = began.elapsed().as_secs_f64();
        let page = format!(
            "# TYPE kafka_server_brokertopicmetrics_bytesin_total counter\n\
             kafka_server_brokertopicmetrics_bytesin_total {bytes:e}\n\
             kafka_server_brokertopicmetrics_bytesin_total{{topic=\"a}},b\",}} {bytes}\n\
             kafka_server_KafkaRequestHandlerPool_Count{{name=\"RequestHandlerAvgIdlePercent\"}} {}\n\
             jvm_gc_collection_seconds_sum{{gc=\"G1 Young Generation\"}} 1\n\
             jvm_gc_collection_seconds_sum{{gc=\"ZGC Cycles\"}} {seconds}\n\
             kafka_network_requestchannel_requestqueuesize NaN\n\
             my_temperature{{room=\"a\"}} 20\nmy_temperature{{room=\"b\"}} 30\n",
            seconds * idle * 1e9,
            bytes = seconds * 1e6,
        );
        // The login is `me:se/cret`.
        match (request.target.as_str(), request.header("authorization")) {
            ("GET /metrics?key=hidden", "Basic bWU6c2UvY3JldA==") => (200, page),
            _ => (401, "hidden".to_owned()),
        }
    })
}

fn with_secrets(url: &str) -> String {
    url.replace("://", "://me:se%2Fcret@") + "/metrics?key=hidden"
}

fn mean(endpoint: &Value, name: &str) -> Option<f64> {
    endpoint["series"].as_array()?.iter().find(|series| series["name"] == name)?["mean"].as_f64()
}

#[test]
fn busy_handlers_and_a_paused_process_are_told_apart_and_no_secret_is_kept() {
    for (idle, limit) in [(0.02, "request_handlers"), (0.95, "paused")] {
        let sandbox = Sandbox::new();
        sandbox.write(
            "names.toml",
            "[warmth]\nfrom = [{ metric = 'my_temperature', combine = 'max' }]",
        );
        let (_server, address) = three_brokers::start(&sandbox, Third::Slow);
        let scrape =
            format!("--scrape 3={} --scrape-names names.toml", with_secrets(&exporter(idle)));
        let result = sandbox.run(
            &format!("run --brokers {address} {LOAD} --duration 5s {scrape}"),
            "out",
            0,
        );
        assert_eq!(blamed(&result), json!(["slow_broker", 3, limit]));
        let endpoint = &result["scraped"][0];
        assert!((0.8e6..1.2e6).contains(&mean(endpoint, "bytes_in").unwrap()), "{endpoint}");
        let others = ["warmth", "garbage_collection", "request_queue"]
            .map(|name| mean(endpoint, name).map(f64::round));
        assert_eq!(others, [Some(30.0), Some(0.0), None]);
        let [stored, page] = ["out/result.json", "out/report.html"].map(|file| sandbox.read(file));
        assert!(page.contains("Request handlers busy"));
        for secret in ["se%2Fcret", "se/cret", "key=hidden"] {
            assert!(!stored.contains(secret) && !page.contains(secret), "{secret}");
        }
    }
}

#[test]
fn an_endpoint_that_is_down_silent_refusing_or_huge_only_draws_a_warning() {
    let sandbox = Sandbox::new();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let huge = web::serve(None, |_| (200, "x".repeat(65 << 20)));
    let urls = [free_address(), silent.local_addr().unwrap().to_string(), exporter(1.0), huge];
    let flags = String::from_iter(urls.map(|url| format!(" --scrape {url}")));
    let result = sandbox.run(&format!("run {LOAD} --retention 64MiB {flags}"), "out", 0);
    assert_all_arrived(&result);
    assert!(has_warning(&result, "scrape_failed"));
    let error = |index: usize| result["scraped"][index]["first_error"].as_str().unwrap_or_default();
    assert!(error(0).contains("cannot be reached") && error(2).contains("HTTP 401; give a login"));
    assert!(error(3).contains("over 64 MiB"), "{}", error(3));
    let endpoints = result["scraped"].as_array().unwrap();
    assert!(endpoints.len() == 4 && endpoints.iter().all(|one| one["series"] == json!([])));
}

#[test]
fn a_wrong_url_or_table_is_refused_before_the_run() {
    let sandbox = Sandbox::new();
    let cut_short =
        ['/', '?', '#'].map(|mark| format!("http://localhost:12{mark}hidden@127.0.0.1/metrics"));
    for url in cut_short.iter().map(String::as_str).chain(["ftp://me:hidden@127.0.0.1/metrics"]) {
        let output = sandbox.spawn(&format!("run --scrape {url}")).finish();
        assert_refusal(&output, "--scrape", "");
        assert!(!String::from_utf8_lossy(&output.stderr).contains("hidden"));
    }
    sandbox.write("names.toml", "[warmth]\nfrom = [{ metrik = 'a' }]");
    let output = sandbox.spawn("run --scrape 127.0.0.1:9 --scrape-names names.toml").finish();
    assert_refusal(&output, "unknown field `metrik`", "write a section");
}
