use std::rc::Rc;
use std::time::SystemTime;

use linerate_wire::messages::{ProducePartition, ProduceRequest, ProduceTopic};
use linerate_wire::{RecordSet, encode_request};

use super::*;

/// Takes as many bytes as it has room for, and gives those that it is handed.
#[derive(Default)]
struct Peer {
    room: usize,
    taken: Vec<u8>,
    to_give: VecDeque<u8>,
}

struct End(Rc<RefCell<Peer>>);

impl AsyncRead for End {
    fn poll_read(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        match io::Read::read(&mut self.0.borrow_mut().to_give, buffer) {
            Ok(0) => Poll::Pending,
            read => Poll::Ready(read),
        }
    }
}

impl AsyncWrite for End {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let Peer { room, taken, .. } = &mut *self.0.borrow_mut();
        let before = taken.len();
        taken.extend(parts.iter().flat_map(|part| part.iter()).take(*room - before));
        if taken.len() > before { Poll::Ready(Ok(taken.len() - before)) } else { Poll::Pending }
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

fn connect() -> (Connection, Rc<RefCell<Peer>>, Arrival) {
    let peer = Rc::<RefCell<Peer>>::default();
    let arrival = Arrival::default();
    let broker = Broker::named(
        "127.0.0.1:1",
        &Arc::default(),
        crate::ConnectionSettings::within(Duration::MAX),
    );
    let mut connection = Connection::new(&broker, Box::new(End(peer.clone())), arrival.clone());
    connection.negotiate_versions(&[VersionRange { key: Api::Produce as i16, min: 3, max: 7 }]);
    (connection, peer, arrival)
}

fn request(records: RecordSet<'_>) -> ProduceRequest<'_> {
    let partitions = vec![ProducePartition { index: 0, records }];
    ProduceRequest { topics: vec![ProduceTopic { name: "logs", partitions }], ..Default::default() }
}

#[test]
fn detached_records_leave_in_order_wherever_the_socket_fills() {
    let long = Vec::from_iter((0..=COPIED_BYTES_MAX).map(|at| (at % 251) as u8));
    let batches = [&b"the first batch"[..], &long, b"third"];
    let mut expected = Vec::new();
    for (id, batch) in (1..).zip(batches) {
        encode_request(&mut expected, 7, id, "linerate", &request(RecordSet::Inline(batch)));
    }
    for room in 0..=expected.len() {
        let (mut connection, peer, _) = connect();
        peer.borrow_mut().room = room;
        for batch in batches {
            let parts = [&batch[..1], &batch[1..4], &batch[4..]];
            connection
                .send_with_records(&request(RecordSet::Detached(batch.len())), parts)
                .unwrap();
        }
        assert_eq!(peer.borrow().taken, expected[..room]);
        peer.borrow_mut().room = usize::MAX;
        future::block_on(connection.flush()).unwrap();
        assert_eq!(peer.borrow().taken, expected, "{room}");
    }
}

#[test]
fn a_reply_has_waited_as_long_as_its_longest_waiting_part() {
    let (mut connection, peer, arrival) = connect();
    let mut reply = Reply::default();
    let mut receive = |bytes: &[u8], minutes_ago: Option<u64>| {
        connection.send(&request(RecordSet::default())).unwrap();
        peer.borrow_mut().to_give.extend(bytes);
        arrival.set(minutes_ago.map(|ago| SystemTime::now() - Duration::from_secs(60 * ago)));
        let received = connection.poll_receive(&mut Context::from_waker(Waker::noop()), &mut reply);
        received.map(|_| reply.waited().map(|waited| waited.as_secs() / 60))
    };
    assert_eq!(receive(&[0, 0, 0, 2, 7], Some(5)), Poll::Pending);
    assert_eq!(receive(&[7], Some(1)), Poll::Ready(Some(5)));
    assert_eq!(receive(&[0, 0, 0, 1, 7], Some(2)), Poll::Ready(Some(2)));
    assert_eq!(receive(&[0, 0, 0, 1, 7], None), Poll::Ready(None));
}

#[test]
fn connections_that_share_a_reply_keep_their_own_unfinished_bytes() {
    let mut ends = [connect(), connect()];
    let mut reply = Reply::default();
    let mut receive = |end: usize, bytes: &[u8]| {
        let (connection, peer, _) = &mut ends[end];
        connection.send(&request(RecordSet::default())).unwrap();
        peer.borrow_mut().to_give.extend(bytes);
        let context = &mut Context::from_waker(Waker::noop());
        connection.poll_receive_shared(context, &mut reply).map(|_| reply.buffer[4..6].to_vec())
    };
    assert_eq!(receive(0, &[0, 0, 0, 2, 1]), Poll::Pending);
    assert_eq!(receive(1, &[0, 0, 0, 2, 7, 8, 0, 0]), Poll::Ready(vec![7, 8]));
    assert_eq!(receive(0, &[2]), Poll::Ready(vec![1, 2]));
    assert_eq!(receive(0, &[]), Poll::Pending);
    assert_eq!(receive(1, &[0, 2, 5, 6]), Poll::Ready(vec![5, 6]));
}
