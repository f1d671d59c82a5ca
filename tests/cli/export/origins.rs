//! Which shipped records an export leaves out, and what their origins tell it.

use super::pipeline::Pipeline;
use super::*;

#[test]
fn a_record_that_only_inherits_an_origin_is_kept() {
    let pipeline = Pipeline::new();
    let sandbox = &pipeline.sandbox;
    sandbox.write("a.log", events(0..2));
    pipeline.ship("", 0);
    pipeline.export("--column origin=@header.lr-origin,proof=@header.lr-check");
    let shipped = sandbox.rows("t");
    // Each is passed on twice as it is, and once with another value.
    pipeline.produce("derived", |builder| {
        for Row { cells, .. } in shipped.iter().rev() {
            let headers =
                [(&b"lr-origin"[..], cells[3].as_bytes()), (b"lr-check", cells[4].as_bytes())];
            for value in [&cells[0], &cells[0], "{\"n\":7}"] {
                builder.push_with_headers(None, value.as_bytes(), &headers, 0);
            }
        }
    });
    sandbox.export(&format!("--brokers {} --topic derived --to d", pipeline.address), 0);
    assert_eq!(sandbox.numbers("d"), [0, 0, 1, 1, 7, 7]);
}

#[test]
fn a_state_from_long_ago_doubles_nothing_and_a_restored_host_loses_nothing() {
    let pipeline = Pipeline::new();
    let sandbox = &pipeline.sandbox;
    let lines =
        |numbers: Range<usize>| String::from_iter(numbers.map(|n| format!("{{\"n\":{n}}}\n")));
    sandbox.write("a.log", lines(0..100));
    pipeline.ship("", 0);
    let early = sandbox.snapshot("state");
    // Far more lines than the table keeps hashes of.
    sandbox.append("a.log", lines(100..70_000));
    pipeline.ship("", 0);
    pipeline.export("");
    sandbox.restore("state", &early);
    sandbox.append("a.log", lines(70_000..70_010));
    pipeline.ship("", 0);
    assert!(pipeline.export("").contains("export: 10 read"));

    sandbox.restore("state", &early);
    sandbox.write("a.log", lines(0..100) + &lines(70_010..70_500));
    pipeline.ship("", 0);
    pipeline.export("");
    assert!(sandbox.numbers("t").into_iter().eq(0..70_500));
}

#[test]
fn each_w3c_log_is_read_by_its_own_fields() {
    let pipeline = Pipeline::new();
    pipeline.produce("web", |_| ());
    for (name, text) in [
        ("a.log-one", "#Fields: sc-status time-taken\n200 15\n"),
        ("a.log-two", "#Fields: time-taken sc-status\n31 404\n"),
        ("a.log-one", "301 503\n"),
    ] {
        pipeline.sandbox.append(name, text);
        pipeline.ship("", 0);
        pipeline.export("--format w3c --column status=$.sc-status");
    }
    assert_eq!(pipeline.sandbox.column("t", 3), ["200", "404", "301"]);
}

#[test]
fn a_pod_s_messages_arrive_whole_and_once_with_its_names() {
    let pipeline = Pipeline::new();
    let sandbox = &pipeline.sandbox;
    let folder = "pods/shop_cart-7d9f_5f0c2a1e/app";
    std::fs::create_dir_all(sandbox.path(folder)).unwrap();
    let mut log = File::create(sandbox.path(folder).join("0.log")).unwrap();
    let mut ship = |lines: &[&str]| {
        lines.iter().for_each(|line| writeln!(log, "2026-01-13T06:10:59.5Z {line}").unwrap());
        pipeline.ship("--input 'web=pods/*/*/*.log*'", 0);
    };
    ship(&["stdout F {\"n\":0}", "stdout P {\"n\"", "stderr F {\"n\":1}"]);
    let early = sandbox.snapshot("state");
    ship(&["stdout P :2", "stdout F }", "stdout F ", "stderr F {\"n\":3}"]);
    sandbox.restore("state", &early);
    ship(&[]);
    pipeline.export("--column pod=@header.k8s.pod,stream=@header.k8s.stream");
    assert_eq!(sandbox.records("t"), [0, 1, 2, 3].map(|n| format!("{{\"n\":{n}}}")));
    assert_eq!(sandbox.column("t", 3), ["cart-7d9f"; 4]);
    assert_eq!(sandbox.column("t", 4), ["stdout", "stderr", "stdout", "stderr"]);
    assert_eq!(sandbox.column("t", 5), ["shop/cart-7d9f/app"; 4]);
}

#[test]
fn a_small_commit_writes_a_small_checkpoint() {
    const LOGS: usize = 100;
    let pipeline = Pipeline::new();
    let sandbox = &pipeline.sandbox;
    for log in 0..LOGS {
        let lines = String::from_iter((0..1000).map(|line| format!("{log} {line}\n")));
        sandbox.write(&format!("a.log-{log}"), lines);
    }
    for _ in 0..2 {
        sandbox.append("a.log-0", "one more\n");
        pipeline.ship("", 0);
        pipeline.export("--format text");
    }
    let bytes = sandbox.read("t/_checkpoint.json").len();
    assert!(bytes < 600 * LOGS, "{bytes}");
}
