//! Clients that forge lengths, hold memory and stall. `scripts/faults.sh` runs all of them against
//! one server at once.

use std::io::Write;

use linerate_wire::messages::*;
use linerate_wire::*;

use crate::peer::{Peer, batch, fetch, produce, with_server};

fn still_serves(peer: &mut Peer) {
    let value = vec![5; 40_000];
    let offset = peer.produce(1, -1, &batch(&[&value])).unwrap();
    assert_eq!(peer.fetch(1, offset, 1 << 20).unwrap(), [value]);
}

#[test]
fn hundreds_of_forged_and_half_sent_requests_keep_no_one_out() {
    with_server(|peer, server| {
        let stall = |number: usize| {
            let mut stranger = Peer::connect(server.address());
            let (claimed, sent) =
                [(16_000_000u32, 0), (1 << 20, 50_000), (60_000, 30_000)][number % 3];
            stranger
                .stream
                .write_all(&[&claimed.to_be_bytes()[..], &vec![0; sent]].concat())
                .unwrap();
            stranger
        };
        let mut strangers = Vec::from_iter((0..400).map(stall));
        still_serves(peer);
        still_serves(&mut Peer::connect(server.address()));
        assert!(strangers[399].is_closed());
    });
}

#[test]
fn readers_that_never_read_cannot_keep_the_cache_from_producers() {
    with_server(|peer, server| {
        let large = batch(&[&vec![0; 1 << 20]]);
        let mut strangers = Vec::new();
        for offset in 0..420 {
            assert_eq!(peer.produce(0, 1, &large), Ok(offset));
            if offset % 15 == 14 {
                strangers.push(Peer::connect(server.address()));
                strangers.last_mut().unwrap().send(&fetch(0, offset - 14, 16 << 20, 0));
            }
        }
        still_serves(peer);
    });
}

#[test]
fn a_request_full_of_bombs_takes_turns_with_others() {
    with_server(|peer, server| {
        let mut builder = BatchBuilder::new(Compression::Zstd);
        builder.push(
            None,
            &vec![0; 65 << 20],
            Stamp { run: 0, producer: 0, sequence: 0, scheduled_us: 0 },
        );
        let bomb = builder.finish(None);
        assert_eq!(peer.produce(0, 1, bomb), Err(ErrorCode::MESSAGE_TOO_LARGE));

        // In one go it would take minutes, and the peer below would time out.
        let mut request = produce(0, 0, bomb);
        request.acks = 1;
        request.topics[0].partitions =
            vec![ProducePartition { index: 0, records: RecordSet::Inline(bomb) }; 5000];
        let mut bomber = Peer::connect(server.address());
        bomber.send(&request);
        (0..20).for_each(|_| still_serves(peer));
    });
}

#[test]
fn what_exceeds_a_limit_is_refused() {
    with_server(|peer, server| {
        assert_eq!(peer.create("../x", 1), ErrorCode::INVALID_TOPIC_EXCEPTION);
        assert_eq!(peer.create("wide", i32::MAX), ErrorCode::POLICY_VIOLATION);

        let metadata = vec![0; 1_000_000];
        let mut joined = 0;
        let join = |peer: &mut Peer, group_id: &str, protocols| {
            let request = JoinGroupRequest {
                group_id,
                session_timeout_ms: 60_000,
                instance_id: Some("static"),
                protocol_type: "consumer",
                protocols: vec![
                    GroupProtocol {
                        name: "range",
                        metadata: &metadata[..metadata.len() / protocols]
                    };
                    protocols
                ],
                ..Default::default()
            };
            peer.call(&request).error
        };
        assert_eq!(join(peer, "many", 17), ErrorCode::INVALID_REQUEST);
        while joined < 100 && join(peer, &joined.to_string(), 1) == ErrorCode::NONE {
            joined += 1;
        }
        assert_eq!((joined, join(peer, "last", 1)), (16, ErrorCode::GROUP_MAX_SIZE_REACHED));

        let mut wide = fetch(0, 0, 1, 0);
        wide.topics[0].partitions = vec![FetchPartition::default(); 1 << 17];
        let mut stranger = Peer::connect(server.address());
        stranger.send(&wide);
        assert!(stranger.is_closed());
        still_serves(peer);
    });
}
