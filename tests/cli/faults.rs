//! Strikes, damage on disk, a lack of descriptors, and brokers that send nonsense.

use std::net::TcpStream;
use std::os::unix::fs::FileExt;

use crate::gateway::Gateway;
use crate::support::{Sandbox, assert_all_arrived, assert_refusal, has_warning, verified};

const PACED: &str = "run --rate 2000/s --producers 8 --warmup 0 --duration 2s --chaos-every 500ms";

#[test]
fn a_run_strikes_its_server_and_loses_nothing() {
    let sandbox = Sandbox::new();
    for blow in ["kill --shards 2", "pause"] {
        let result =
            sandbox.run(&format!("{PACED} --acks all --retention 64MiB --chaos {blow}"), "out", 0);
        assert_all_arrived(&result);
        assert_eq!(verified(&result, ["acknowledged"]), [4000]);
        assert!(result["strikes"][0]["recovery_us"].is_u64(), "{}", result["strikes"]);
        assert!(sandbox.read("out/report.html").contains("time to recover"));
    }
}

#[test]
fn a_command_strikes_any_cluster_but_no_file_may_name_one() {
    let sandbox = Sandbox::new();
    let (_server, address) = sandbox.serve("--data-dir data --retention 64MiB");
    let run = format!("{PACED} --brokers {address}");
    let result =
        sandbox.run(&format!("{run} --chaos-command 'echo $LINERATE_STRIKE >>struck'"), "out", 0);
    let last = sandbox.read("struck").lines().last().unwrap().parse::<usize>().unwrap();
    assert_eq!(result["strikes"].as_array().unwrap().len(), last);
    let failed = sandbox.run(&format!("{run} --chaos-command false"), "out", 1);
    assert!(failed["conclusion"].as_str().unwrap().contains("--chaos-command failed"));
    let unstruck = sandbox.run(
        &format!("{run} --chaos-command true --chaos-every 1h --duration 10ms"),
        "out",
        1,
    );
    assert!(unstruck["conclusion"].as_str().unwrap().contains("before the first strike"));

    sandbox.write("sly.toml", "chaos-command = 'true'");
    assert_refusal(&sandbox.spawn("run sly.toml").finish(), "may not run commands", "as a flag");
    assert_refusal(
        &sandbox.spawn(&format!("{run} --chaos kill")).finish(),
        "own server",
        "--chaos-command",
    );
}

#[test]
fn damage_is_found_refused_and_repaired_and_costs_one_batch() {
    let sandbox = Sandbox::new();
    let serve = || sandbox.serve("--data-dir data --retention 8MiB");
    let check = |flags: &str| {
        let output = sandbox.spawn(&format!("check data {flags}")).finish();
        (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
    };
    let (server, address) = serve();
    let flags = "--topic logs --partitions 2 --producers 2 --records 100 --batch-size 1B";
    sandbox.run(&format!("produce --brokers {address} {flags}"), "sent", 0);
    assert_refusal(&sandbox.spawn("check data").finish(), "another server", "stop it");
    server.terminate();
    assert_eq!(check(""), (0, "SOUND: 100 records in 1 segments can be read.\n".to_owned()));

    let path = sandbox.path("data/log/00000000.segment");
    std::fs::File::options().write(true).open(&path).unwrap().write_all_at(b"rot", 150).unwrap();
    let (status, said) = check("");
    assert!(status == 1 && said.starts_with("damaged: log/00000000.segment at byte 32,"), "{said}");
    let read = |counts| {
        let (server, address) = serve();
        let result = sandbox.run(
            &format!("consume --brokers {address} --topic logs --expect sent"),
            "read",
            1,
        );
        assert_eq!(verified(&result, ["received", "corrupt", "lost"]), counts);
        server.terminate();
    };
    read([99, 1, 0]);

    assert_eq!([check("--repair").0, check("").0], [0, 0]);
    let kept = std::fs::read(sandbox.path("data/damaged/00000000.segment.32.1")).unwrap();
    assert_eq!(&kept[150 - 32..][..3], b"rot");
    read([99, 0, 1]);
    // Without the ledger, only the offset that was written off tells of the loss.
    let (_server, address) = serve();
    let source = format!("--brokers {address} --topic logs");
    assert_eq!(verified(&sandbox.run(&format!("consume {source}"), "read", 1), ["gaps"]), [1]);
    let exported = sandbox.spawn(&format!("export {source} --to table")).finish();
    let said = String::from_utf8(exported.stdout).unwrap();
    assert!(said.starts_with("FAIL export: 100 read, 99 written, 1 rejected."), "{said}");
    assert_refusal(&sandbox.spawn("check nowhere").finish(), "not a data directory", "--data-dir");
}

#[test]
fn silent_connections_give_way_when_descriptors_run_out() {
    let sandbox = Sandbox::new();
    let mut command = std::process::Command::new("sh");
    let serve =
        "ulimit -n 256; exec \"$0\" serve --listen 127.0.0.1:0 --data-dir data --retention 64MiB";
    command.args(["-c", serve, env!("CARGO_BIN_EXE_linerate")]);
    let mut server = sandbox.spawn_command(command);
    let address = server.next_line().replace("listening on ", "");
    let _silent = Vec::from_iter((0..300).map(|_| TcpStream::connect(&address).unwrap()));
    let run = format!("run --brokers {address} --records 100 --producers 10 --out out");
    // They are given a moment to speak first.
    crate::support::eventually("a run gets in", || sandbox.spawn(&run).finish().status.success());
}

#[test]
fn a_broker_that_sends_nonsense_or_hangs_ends_the_run_in_an_orderly_way() {
    let sandbox = Sandbox::new();
    let garbles: [fn(usize, &mut Vec<u8>); 4] = [
        |number, reply| fastrand::Rng::with_seed(number as u64).fill(&mut reply[8..]),
        |_, reply| reply[..4].copy_from_slice(&[0x7f, 0xff, 0xff, 0xf0]),
        |_, reply| reply[4] ^= 1,
        |_, reply| *reply = vec![0; 4],
    ];
    let run = |gateway: Gateway, flags: &str| {
        let (_server, address) = gateway.start(&sandbox);
        let load = "--records 3 --producers 1 --batch-size 1B --timeout 1s";
        sandbox.run(&format!("run --brokers {address} {load} {flags}"), "out", 1)
    };
    for garble in garbles {
        let result = run(Gateway { garble: Some(garble), ..Default::default() }, "");
        assert!(
            result["conclusion"].as_str().unwrap().contains("does not answer as Kafka does"),
            "{result}"
        );
        assert_eq!(verified(&result, ["acknowledged", "received"]), [0, 0]);
    }
    let result = run(Gateway { throttle_ms: i32::MAX, ..Default::default() }, "--slo max=1us");
    assert!(has_warning(&result, "throttled"), "{result}");
}
