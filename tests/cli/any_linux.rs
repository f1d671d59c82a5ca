//! Each way to do I/O, and what happens where io_uring is blocked or locked memory is short.

use std::process::Command;

use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use serde_json::{Value, json};

use crate::support::{Sandbox, assert_all_arrived, assert_refusal, has_warning};

const RUN: &str = "run --records 20000 --producers 16 --rate max --retention 64MiB";

/// The filter binds one thread and its children, as Docker's does a container.
fn without_io_uring(test: fn()) {
    let blocked = std::thread::spawn(move || {
        let rules = [(libc::SYS_io_uring_setup, Vec::new())].into();
        let refuse = SeccompAction::Errno(libc::EPERM as u32);
        let architecture = std::env::consts::ARCH.try_into().unwrap();
        let filter = SeccompFilter::new(rules, SeccompAction::Allow, refuse, architecture);
        seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
        test();
    });
    blocked.join().unwrap();
}

fn io_of(result: &Value) -> Value {
    json!([result["instrument"]["client_io"], result["instrument"]["server_io"]])
}

#[test]
fn without_io_uring_a_run_passes_and_says_so() {
    without_io_uring(|| {
        let sandbox = Sandbox::new();
        let result = sandbox.run(&format!("{RUN} --shards 2 --acks all"), "out", 0);
        assert_all_arrived(&result);
        assert_eq!(io_of(&result), json!(["epoll", "epoll"]));
        assert!(has_warning(&result, "no_io_uring"));
        assert!(sandbox.read("out/report.html").contains("clients on epoll, server on epoll"));
    });
}

#[test]
fn without_io_uring_the_parts_work_and_only_the_server_warns() {
    without_io_uring(|| {
        let sandbox = Sandbox::new();
        let (mut server, address) = sandbox.serve("--data-dir data --retention 64MiB");
        let cluster = format!("--brokers {address} --topic logs");
        let sent = sandbox.run(&format!("produce {cluster} --records 5000"), "sent", 0);
        assert!(io_of(&sent) == json!(["epoll", null]) && !has_warning(&sent, "no_io_uring"));
        assert_all_arrived(&sandbox.run(&format!("consume {cluster} --expect sent"), "read", 0));
        assert!(sandbox.spawn(&format!("export {cluster} --to table")).finish().status.success());
        server.signal(rustix::process::Signal::TERM);
        let said = String::from_utf8(server.finish().stderr).unwrap();
        assert!(
            said.starts_with("warning: serving on epoll") && said.contains("seccomp"),
            "{said}"
        );
        assert!(sandbox.spawn("check data").finish().stdout.starts_with(b"SOUND: 5,000 records"));
    });
}

#[test]
fn without_io_uring_asking_for_it_is_refused() {
    without_io_uring(|| {
        let sandbox = Sandbox::new();
        let cluster = "--brokers 127.0.0.1:1 --topic t";
        let commands = [
            "run".to_owned(),
            "serve --data-dir data".to_owned(),
            format!("consume {cluster}"),
            format!("export {cluster} --to table"),
        ];
        for command in commands {
            let output = sandbox.spawn(&format!("{command} --io io-uring")).finish();
            assert_refusal(&output, "io_uring is not available", "seccomp");
        }
        assert!(sandbox.listing(".").is_empty());
    });
}

#[test]
fn what_is_asked_for_is_used_and_compare_tells_a_difference() {
    let sandbox = Sandbox::new();
    let has_io_uring = linerate_client::use_io(Some(linerate_ring::Io::IoUring)).is_ok();
    for io in ["epoll"].into_iter().chain(has_io_uring.then_some("io-uring")) {
        let result = sandbox.run(&format!("{RUN} --io {io} --repeat 2"), io, 0);
        assert_all_arrived(&result);
        assert!(io_of(&result) == json!([io, io]) && !has_warning(&result, "no_io_uring"));
        let waits =
            ["reply_wait_us", "fetch_wait_us"].map(|key| &result["instrument"][key]["count"]);
        assert!(waits.iter().all(|count| count.as_u64() > Some(0)), "{waits:?}");
        let said = String::from_utf8(sandbox.spawn(&format!("compare epoll {io}")).finish().stdout);
        assert_eq!(said.unwrap().contains("I/O differed"), io != "epoll");
    }
}

#[test]
fn the_epoll_server_loses_nothing_when_it_is_killed() {
    let strikes = "--chaos kill --chaos-every 500ms --acks all --shards 2 --retention 64MiB";
    let run =
        format!("run --io epoll --rate 2000/s --producers 8 --warmup 0 --duration 2s {strikes}");
    let result = Sandbox::new().run(&run, "out", 0);
    assert_all_arrived(&result);
    assert_eq!(result["verify"]["acknowledged"], 4000);
    assert!(result["strikes"][0].is_object() && io_of(&result) == json!(["epoll", "epoll"]));
}

#[test]
fn it_runs_with_64_kib_of_locked_memory() {
    // The limit binds root only without this right. Anyone else has neither it nor the right to drop it.
    let _ = remove_capability_from_bounding_set(CapabilitySet::IPC_LOCK);
    let sandbox = Sandbox::new();
    let mut command = Command::new("sh");
    let script =
        format!(r#"ulimit -l 64 && exec "$0" {RUN} --shards 8 --retention 128MiB --out out"#);
    command.args(["-c", &script, env!("CARGO_BIN_EXE_linerate")]);
    let result = sandbox.result_of(sandbox.spawn_command(command), "out", 0);
    assert_all_arrived(&result);
    assert_eq!(result["instrument"]["server_io"] == "epoll", has_warning(&result, "no_io_uring"));
}
