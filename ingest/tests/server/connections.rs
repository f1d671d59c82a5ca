//! Framing, ordering, push-back and shutdown.

use std::io::Write;

use linerate_wire::RecordSet;
use linerate_wire::messages::*;

use crate::peer::{Peer, batch, fetch, produce, start, stop, with_server};

#[test]
fn replies_keep_the_order_of_requests_however_the_bytes_are_split() {
    with_server(|peer, _| {
        let record = batch(&[b"x"]);
        for (round, piece_bytes) in [1, 3, 7, 100, 10_000].into_iter().enumerate() {
            let requests = [-1, 0, 1].map(|acks| peer.encode(&produce(0, acks, &record)));
            let first = 3 * round as i64;
            let (fetching, last_frame) = peer.encode(&fetch(0, first, 1 << 20, 0));
            let bytes: Vec<u8> =
                requests.iter().flat_map(|(_, frame)| frame).chain(&last_frame).copied().collect();
            bytes.chunks(piece_bytes).for_each(|piece| peer.stream.write_all(piece).unwrap());
            assert_eq!(peer.produced(requests[0].0), Ok(first));
            assert_eq!(peer.produced(requests[2].0), Ok(first + 2));
            assert_eq!(peer.fetched(fetching).unwrap().len(), 3);
        }
    });
}

#[test]
fn a_deep_pipeline_is_all_stored() {
    with_server(|peer, _| {
        let record = batch(&[b"x"]);
        for _ in 0..3000 {
            peer.send(&produce(0, 0, &record));
        }
        assert_eq!(peer.produce(0, 1, &record), Ok(3000));
    });
}

#[test]
fn an_empty_request_that_wants_no_reply_holds_nothing_up() {
    with_server(|peer, _| {
        let empty = peer.encode(&ProduceRequest::default());
        let next = peer.encode(&fetch(0, 0, 1, 0));
        peer.stream.write_all(&[empty.1, next.1].concat()).unwrap();
        assert_eq!(peer.fetched(next.0).unwrap().len(), 0);
    });
}

#[test]
fn requests_larger_than_all_budgets_together_are_each_stored_once() {
    with_server(|_, server| {
        let address = server.address();
        let big = batch(&[&vec![7; 3 << 20]]);
        let mut request = produce(0, 1, &big);
        request.topics[0].partitions.extend(
            [1, 0].map(|index| ProducePartition { index, records: RecordSet::Inline(&big) }),
        );
        let mut offsets: Vec<(i32, i64)> = std::thread::scope(|scope| {
            let call = || {
                Vec::from_iter(
                    Peer::connect(address).call(&request).topics[0]
                        .partitions
                        .iter()
                        .map(|done| (done.index, done.base_offset)),
                )
            };
            let calls: Vec<_> = (0..10).map(|_| scope.spawn(call)).collect();
            calls.into_iter().flat_map(|call| call.join().unwrap()).collect()
        });
        offsets.sort_unstable();
        assert_eq!(
            offsets,
            Vec::from_iter(
                (0..20).map(|offset| (0, offset)).chain((0..10).map(|offset| (1, offset)))
            )
        );
    });
}

#[test]
fn nonsense_closes_its_own_connection_only() {
    with_server(|peer, server| {
        let cases: [&[u8]; 4] = [
            b"GET / HTTP/1.1\r\n\r\n",
            b"\xff\xff\xff\xff",
            b"\0\0\0\0",
            b"\0\0\0\x0a\x7f\0\0\0\0\0\0\0\xff\xff",
        ];
        for bytes in cases {
            let mut stranger = Peer::connect(server.address());
            stranger.stream.write_all(bytes).unwrap();
            assert!(stranger.is_closed(), "{bytes:?}");
        }
        assert_eq!(peer.produce(0, 1, &batch(&[b"x"])), Ok(0));
    });
}

#[test]
fn half_sent_requests_give_up_their_memory_when_others_need_it() {
    with_server(|peer, server| {
        let mut idlers = [(); 2].map(|()| Peer::connect(server.address()));
        for idler in &mut idlers {
            idler.stream.write_all(&((16u32 << 20) - 4).to_be_bytes()).unwrap();
            Peer::connect(server.address()).leaders();
        }
        assert_eq!(peer.produce(0, 1, &batch(&[&vec![0; 1 << 20]])), Ok(0));
        assert!(idlers[0].is_closed());
    });
}

#[test]
fn stopping_answers_the_requests_in_hand() {
    let folder = tempfile::tempdir().unwrap();
    let server = start(folder.path(), 1);
    let mut peer = Peer::connect(server.address());
    peer.create("logs", 1);
    // In one piece, so that the first reply shows that the second request has arrived.
    let first = peer.encode(&produce(0, 1, &batch(&[b"x"])));
    let second = peer.encode(&fetch(0, 1, 100, 30_000));
    peer.stream.write_all(&[first.1, second.1].concat()).unwrap();
    assert_eq!(peer.produced(first.0), Ok(0));
    stop(server);
    assert_eq!(peer.fetched(second.0).unwrap().len(), 0);
    assert!(peer.is_closed());
}
