//! What each request means.

use std::io::Write;

use linerate_ingest::{Advertised, Config, Server};
use linerate_wire::messages::*;
use linerate_wire::*;

use crate::peer::{Peer, batch, config, fetch, start, stop, with_server};

#[test]
fn a_fetch_returns_whole_batches_and_at_least_one() {
    with_server(|peer, _| {
        assert_eq!(peer.produce(0, 1, &batch(&[b"a", b"b"])), Ok(0));
        assert_eq!(peer.produce(0, -1, &batch(&[b"c"])), Ok(2));
        assert_eq!(peer.fetch(0, 1, 1 << 20).unwrap(), [b"a", b"b", b"c"]);
        assert_eq!(peer.fetch(0, 0, 1).unwrap(), [b"a", b"b"]);
        assert_eq!(peer.fetch(0, 3, 1 << 20).unwrap().len(), 0);
        assert_eq!(peer.fetch(0, 4, 1 << 20), Err(ErrorCode::OFFSET_OUT_OF_RANGE));
        assert_eq!(peer.fetch(2, 0, 1 << 20), Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION));
        let partitions = [EARLIEST, LATEST]
            .map(|timestamp| ListOffsetsPartition { timestamp, ..Default::default() })
            .into();
        let listed = peer.call(&ListOffsetsRequest {
            topics: vec![ListOffsetsTopic { name: "logs", partitions }],
            ..Default::default()
        });
        assert_eq!(
            Vec::from_iter(listed.topics[0].partitions.iter().map(|partition| partition.offset)),
            [0, 3]
        );
    });
}

#[test]
fn a_long_poll_ends_with_a_record_or_with_its_wait() {
    with_server(|peer, server| {
        let mut consumer = Peer::connect(server.address());
        let waiting = consumer.send(&fetch(1, 0, 1 << 20, 30_000));
        let brief = peer.send(&fetch(1, 0, 1 << 20, 50));
        assert_eq!(peer.fetched(brief).unwrap().len(), 0);
        peer.produce(1, 1, &batch(&[b"news"])).unwrap();
        assert_eq!(consumer.fetched(waiting).unwrap(), [b"news"]);
    });
}

#[test]
fn a_fetch_that_its_limit_cuts_short_has_its_minimum() {
    with_server(|peer, _| {
        (0..3).for_each(|_| _ = peer.produce(1, 1, &batch(&[&[0; 600]])).unwrap());
        let asked = peer.send(&FetchRequest { min_bytes: 1000, ..fetch(1, 0, 1000, 30_000) });
        // Far less than the fetch's own wait.
        peer.stream.set_read_timeout(Some(std::time::Duration::from_secs(15))).unwrap();
        assert_eq!(peer.fetched(asked).unwrap().len(), 1);
    });
}

#[test]
fn lookup_by_time_finds_the_first_record_at_or_after_it_even_on_disk() {
    let folder = tempfile::tempdir().unwrap();
    let server = start(folder.path(), 1);
    let mut peer = Peer::connect(server.address());
    peer.create("logs", 1);
    // Large enough to fill a segment, so that its index is read from disk too.
    for times_ms in [[10, 30, 20], [25, 50, 40], [60, 60, 70]] {
        let mut builder = BatchBuilder::default();
        for time_ms in times_ms {
            builder.push(
                None,
                &vec![0; 1 << 20],
                Stamp { run: 0, producer: 0, sequence: 0, scheduled_us: time_ms * 1000 },
            );
        }
        peer.produce(0, 1, builder.finish(None)).unwrap();
    }
    stop(server);
    let server = start(folder.path(), 1);
    let partitions = [0, 11, 31, 60, 61, 71]
        .map(|timestamp| ListOffsetsPartition { timestamp, ..Default::default() })
        .into();
    let request = ListOffsetsRequest {
        topics: vec![ListOffsetsTopic { name: "logs", partitions }],
        ..Default::default()
    };
    let mut peer = Peer::connect(server.address());
    let found = Vec::from_iter(
        peer.call(&request).topics[0]
            .partitions
            .iter()
            .map(|found| (found.offset, found.timestamp)),
    );
    assert_eq!(found, [(0, 10), (1, 30), (4, 50), (6, 60), (8, 70), (-1, -1)]);
    stop(server);
}

#[test]
fn a_bad_batch_is_refused_and_leaves_no_trace() {
    with_server(|peer, _| {
        let mut damaged = batch(&[b"value"]);
        damaged[70] ^= 1;
        assert_eq!(peer.produce(0, 1, &damaged), Err(ErrorCode::CORRUPT_MESSAGE));
        assert_eq!(peer.produce(0, 1, &[]), Err(ErrorCode::CORRUPT_MESSAGE));
        assert_eq!(peer.produce(0, 2, &batch(&[b"value"])), Err(ErrorCode::INVALID_REQUIRED_ACKS));
        assert_eq!(
            peer.produce(0, 1, &batch(&[&vec![0; 9 << 20]])),
            Err(ErrorCode::MESSAGE_TOO_LARGE)
        );
        assert_eq!(peer.produce(0, 1, &batch(&[b"value"])), Ok(0));
    });
}

#[test]
fn a_newer_api_versions_request_gets_a_version_0_answer() {
    with_server(|peer, _| {
        let mut frame = Vec::new();
        let header = encode_request(&mut frame, 9, 5, "test", &ApiVersionsRequest::default());
        peer.stream.write_all(&frame).unwrap();
        let response: ApiVersionsResponse = peer.receive(RequestHeader { version: 0, ..header });
        assert_eq!(response.error, ErrorCode::UNSUPPORTED_VERSION);
        assert!(response.apis.contains(&VersionRange { key: 18, min: 0, max: 3 }));
    });
}

#[test]
fn topics_are_checked_deleted_and_made_on_first_use() {
    with_server(|peer, _| {
        assert_eq!(peer.create("logs", 1), ErrorCode::TOPIC_ALREADY_EXISTS);
        assert_eq!(peer.create("../x", 1), ErrorCode::INVALID_TOPIC_EXCEPTION);
        assert_eq!(peer.create("none", 0), ErrorCode::INVALID_PARTITIONS);
        assert_eq!(peer.create("huge", 50_001), ErrorCode::POLICY_VIOLATION);
        peer.produce(0, 1, &batch(&[b"old"])).unwrap();
        let delete = DeleteTopicsRequest { names: vec!["logs"], timeout_ms: 0 };
        assert_eq!(peer.call(&delete).topics[0].error, ErrorCode::NONE);
        assert_eq!(peer.call(&delete).topics[0].error, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
        assert_eq!(peer.fetch(0, 0, 100), Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION));
        let only_look = MetadataRequest {
            topics: Some(vec!["logs"]),
            allow_auto_topic_creation: false,
            ..Default::default()
        };
        assert_eq!(peer.call(&only_look).topics[0].error, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
        assert_eq!(peer.leaders().len(), 1);
        assert_eq!(peer.produce(0, 1, &batch(&[b"new"])), Ok(0));
        assert_eq!(peer.fetch(0, 0, 1 << 20).unwrap(), [b"new"]);
    });
}

#[test]
fn records_outlive_restarts_with_other_shard_counts() {
    let folder = tempfile::tempdir().unwrap();
    for (round, shards) in [3, 1, 2, 4].into_iter().enumerate() {
        let server = start(folder.path(), shards);
        let mut first = Peer::connect(server.address());
        first.create("logs", 6);
        let leaders = first.leaders();
        // A topic has a lane for each shard that there was when it was made.
        assert_eq!(std::collections::BTreeSet::from_iter(&leaders).len(), shards.min(3));
        for (index, leader) in (0..).zip(leaders) {
            let mut peer = Peer::connect(leader);
            assert_eq!(peer.produce(index, 1, &batch(&[&[index as u8]])), Ok(round as i64));
            assert_eq!(peer.fetch(index, 0, 1 << 20).unwrap(), vec![[index as u8]; round + 1]);
            if leader != server.address() {
                assert_eq!(first.fetch(index, 0, 100), Err(ErrorCode::NOT_LEADER_OR_FOLLOWER));
            }
        }
        stop(server);
    }
}

#[test]
fn clients_are_told_the_advertised_address_and_refused_transactions() {
    let folder = tempfile::tempdir().unwrap();
    let advertised = Some(Advertised { host: "logs.example.com".into(), first_port: Some(7000) });
    let server = Server::start(Config { advertised, ..config(folder.path(), 2) }).unwrap();
    let mut peer = Peer::connect(server.address());
    let brokers = peer.call(&MetadataRequest::default()).brokers;
    assert_eq!(
        Vec::from_iter(brokers.iter().map(|broker| (broker.host, broker.port))),
        [("logs.example.com", 7000), ("logs.example.com", 7001)]
    );
    assert_eq!(peer.call(&FindCoordinatorRequest { key: "group", key_type: 0 }).port, 7000);
    let refusal = peer.call(&FindCoordinatorRequest { key: "transaction", key_type: 1 }).error;
    assert_eq!(refusal, ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED);
    stop(server);
}
