//! A data directory's catalog, journal, checkpoints and segment header, spoilt in every way.

use std::collections::BTreeMap;

use linerate_wire::ErrorCode;
use linerate_wire::messages::*;

use crate::peer::{self, Peer};
use crate::spoil::{Spoilt, spoilings};
use crate::support::{Process, Sandbox, Snapshot, assert_refusal};

const SERVE: &str = "--data-dir data --retention 8MiB";
const SEGMENT: &str = "log/00000000.segment";
const SEGMENT_HEADER_BYTES: usize = 32;

/// Each topic's records, partition by partition, and the group's offset.
type Contents = (BTreeMap<String, Vec<Vec<Vec<u8>>>>, i64);

fn write(peer: &mut Peer, topic: &str, partitions: i32) {
    for index in 0..partitions {
        let batch = peer::batch(&[format!("{topic}/{index}").as_bytes(), b"second"]);
        let mut request = peer::produce(index, -1, &batch);
        request.topics[0].name = topic;
        let header = peer.send(&request);
        peer.produced(header).unwrap();
    }
}

fn commit(peer: &mut Peer, offset: i64) {
    let partitions = vec![CommitPartition { index: 0, offset, ..Default::default() }];
    let topics = vec![CommitTopic { name: "logs", partitions }];
    let request = OffsetCommitRequest { group_id: "readers", topics, ..Default::default() };
    assert_eq!(peer.call(&request).topics[0].partitions[0].error, ErrorCode::NONE);
}

fn contents(address: &str) -> Contents {
    let mut peer = Peer::connect(address.parse().unwrap());
    let listed = peer.call(&MetadataRequest::default()).topics;
    let listed = Vec::from_iter(
        listed.iter().map(|topic| (topic.name.to_owned(), topic.partitions.len() as i32)),
    );
    let mut topics = BTreeMap::new();
    for (name, partitions) in listed {
        let read = |index| {
            let mut request: FetchRequest<'_> = peer::fetch(index, 0, 1 << 20, 0);
            request.topics[0].name = &name;
            let header = peer.send(&request);
            peer.fetched(header).unwrap()
        };
        let records = (0..partitions).map(read).collect();
        topics.insert(name, records);
    }
    let offsets = peer.call(&OffsetFetchRequest { group_id: "readers", topics: None });
    (topics, offsets.topics.first().map_or(-1, |topic| topic.partitions[0].offset))
}

/// The directory after each of four runs of the server, and what the last of them held.
fn history(sandbox: &Sandbox) -> (Vec<Snapshot>, Contents) {
    let runs: [fn(&mut Peer); 4] = [
        |peer| {
            assert_eq!([peer.create("logs", 2), peer.create("gone", 1)], [ErrorCode::NONE; 2]);
            write(peer, "logs", 2);
            write(peer, "gone", 1);
            commit(peer, 1);
        },
        |peer| {
            assert_eq!(peer.create("late", 3), ErrorCode::NONE);
            write(peer, "late", 3);
            commit(peer, 2);
        },
        |peer| {
            peer.call(&DeleteTopicsRequest { names: vec!["gone"], timeout_ms: 0 });
            write(peer, "logs", 2);
        },
        |peer| {
            assert_eq!(peer.create("empty", 1), ErrorCode::NONE);
            commit(peer, 4);
        },
    ];
    let mut snapshots = Vec::new();
    let mut last = Contents::default();
    for run in runs {
        let (server, address) = sandbox.serve(SERVE);
        run(&mut Peer::connect(address.parse().unwrap()));
        last = contents(&address);
        server.terminate();
        snapshots.push(sandbox.snapshot("data"));
    }
    assert_eq!((last.0.values().flatten().flatten().count(), last.1), (14, 4));
    (snapshots, last)
}

fn check(sandbox: &Sandbox, flags: &str) -> (i32, String) {
    let output = sandbox.spawn(&format!("check data {flags}")).finish();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

/// What it served, or else how it refused to start.
fn serve(sandbox: &Sandbox) -> Result<Contents, Process> {
    let mut server = sandbox.spawn(&format!("serve --listen 127.0.0.1:0 {SERVE}"));
    let Some(served) = server.next_line().strip_prefix("listening on ").map(contents) else {
        return Err(server);
    };
    server.terminate();
    Ok(served)
}

#[test]
fn any_damage_to_a_small_file_is_harmless_or_reported_and_the_right_file_undoes_it() {
    let sandbox = Sandbox::new();
    let (history, whole) = history(&sandbox);
    let sound = history.last().unwrap();
    let mut outcomes = BTreeMap::new();
    assert_eq!(sound.len(), 7, "{:?}", sound.keys());
    for (name, right) in sound {
        let is_segment = name == SEGMENT;
        let older = Vec::from_iter(history.iter().map(|older| older[name].clone()));
        let bytes_max = if is_segment { SEGMENT_HEADER_BYTES } else { usize::MAX };
        let used_bytes = right.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1);
        for Spoilt { how, contents, flipped_byte } in spoilings(right, older, bytes_max) {
            // Without its records, a segment is no small file.
            if is_segment && flipped_byte.is_none() {
                continue;
            }
            let path = format!("data/{name}");
            let case = format!("{name}, {how}");
            sandbox.restore("data", sound);
            sandbox.put(&path, contents.as_deref());
            let (status, said) = check(&sandbox, "");
            // `check` reads the zeros after a checkpoint as a server does, in a tenth of the time.
            if flipped_byte.is_some_and(|at| at >= used_bytes + 4) {
                assert_eq!(
                    (status, &*said),
                    (0, "SOUND: 14 records in 1 segments can be read.\n"),
                    "{case}"
                );
                *outcomes.entry("harmless").or_insert(0) += 1;
                continue;
            }
            let outcome = match serve(&sandbox) {
                Ok(served) => {
                    assert_eq!(served, whole, "{case}");
                    assert_eq!(status != 0, is_segment, "{case}: {said}");
                    if is_segment { "reported and served" } else { "harmless" }
                }
                Err(server) => {
                    let output = server.finish();
                    let message = if said.contains("upgrade") { "upgrade" } else { name };
                    assert!(status != 0 && said.contains(message), "{case}: {said}");
                    assert_refusal(&output, "", message);
                    "refused"
                }
            };
            *outcomes.entry(outcome).or_insert(0) += 1;
            sandbox.put(&path, Some(right));
            assert_eq!(serve(&sandbox).ok(), Some(whole.clone()), "{case}, put back");
            assert_eq!(check(&sandbox, "").0, 0, "{case}, put back");
        }
    }
    println!("{outcomes:?}");
    assert_eq!(outcomes.len(), 3, "{outcomes:?}");
}

#[test]
fn a_repair_gets_every_record_back_without_the_right_file() {
    let sandbox = Sandbox::new();
    let (history, (topics, _)) = history(&sandbox);
    let sound = history.last().unwrap();
    let with_records = |topics: &BTreeMap<String, Vec<Vec<_>>>, names: [&str; 2]| {
        names.map(|name| topics[name].clone())
    };
    let flipped = String::from_utf8_lossy(&sound["catalog.json"]).replace("\"id\":2", "\"id\":6");
    for (name, contents, names, offset) in [
        ("catalog.json", None, ["recovered-0", "recovered-2"], 4),
        ("catalog.json", Some(flipped.as_bytes()), ["logs", "recovered-2"], 4),
        ("catalog.json", Some(&history[0]["catalog.json"]), ["logs", "recovered-2"], 4),
        ("offsets.jsonl", Some(&history[1]["offsets.jsonl"]), ["logs", "late"], 2),
        ("offsets.jsonl", None, ["logs", "late"], -1),
    ] {
        sandbox.restore("data", sound);
        sandbox.put(&format!("data/{name}"), contents);
        let (status, said) = check(&sandbox, "--repair");
        assert!(status == 0 && said.contains("REPAIRED"), "{said}");
        let is_unverified =
            said.contains("unverified catalog, so check its records: the topic logs");
        assert_eq!(is_unverified, contents == Some(flipped.as_bytes()), "{said}");
        assert_eq!(check(&sandbox, "").0, 0, "{said}");
        let served = serve(&sandbox).ok().unwrap();
        assert_eq!(
            (with_records(&served.0, names), served.1),
            (with_records(&topics, ["logs", "late"]), offset),
            "{said}"
        );
    }
}

#[test]
fn a_newer_catalog_of_another_directory_is_refused() {
    let sandbox = Sandbox::new();
    let other = Sandbox::new();
    let (server, address) = sandbox.serve(SERVE);
    let mut peer = Peer::connect(address.parse().unwrap());
    assert_eq!([peer.create("a", 1), peer.create("b", 1)], [ErrorCode::NONE; 2]);
    write(&mut peer, "b", 1);
    let (topics, _) = contents(&address);
    server.terminate();
    // It has deleted the topic with the id of `b`.
    sandbox.put("data/catalog.json", Some(&history(&other).0[3]["catalog.json"]));
    assert_refusal(&serve(&sandbox).err().unwrap().finish(), "another data directory", "--repair");
    assert_eq!(check(&sandbox, "--repair").0, 0);
    let repaired = BTreeMap::from([("recovered-1".to_owned(), topics["b"].clone())]);
    assert_eq!(serve(&sandbox).ok().unwrap().0, repaired);
}

#[test]
fn a_limit_on_file_size_is_met_with_an_error() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "in.jsonl",
        String::from_iter((0..9000).map(|n| format!("{{\"n\":{}}}\n", n * 7919))),
    );
    for (arguments, cause, cure) in [
        ("serve --listen 127.0.0.1:0 --data-dir data", "`ulimit -f` allows", "raise"),
        ("export --input in.jsonl --to table", "File too large", "raise `ulimit -f`"),
    ] {
        let mut command = std::process::Command::new("sh");
        let script = format!("ulimit -f 8; exec \"$0\" {arguments}");
        command
            .args(["-c", &script, env!("CARGO_BIN_EXE_linerate")])
            .stderr(std::process::Stdio::piped());
        assert_refusal(&sandbox.spawn_command(command).finish(), cause, cure);
    }
}
