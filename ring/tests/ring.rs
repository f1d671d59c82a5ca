use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::rc::Rc;
use std::time::Duration;

use linerate_ring::{Completion, Fd, Op, Outgoing, PagePool, Returned, Ring};

fn run(ring: &mut Ring<()>, op: Op) -> Completion<()> {
    ring.submit((), op);
    loop {
        ring.enter(Duration::from_secs(1));
        if let Some(completion) = ring.reap() {
            return completion;
        }
    }
}

fn socket_pair() -> (Fd, UnixStream) {
    let (ours, theirs) = UnixStream::pair().unwrap();
    (Rc::new(ours.into()), theirs)
}

#[test]
fn what_is_written_is_read_back() {
    let (mut ring, pool) = (Ring::new().unwrap(), PagePool::new(2).unwrap());
    let file: Fd = Rc::new(tempfile::tempfile().unwrap().into());
    let mut page = pool.take().unwrap();
    page.append(b"0123456789");
    let write = Op::Write { file: file.clone(), position: 2, data: page.slice(4..8) };
    assert_eq!(run(&mut ring, write).result.unwrap(), 4);
    let read = Op::Read { file, position: 0, length: 100, page: pool.take().unwrap() };
    let Returned::Page(page) = run(&mut ring, read).returned else { panic!() };
    assert_eq!(&*page, b"\x00\x004567");
}

#[test]
fn receive_buffers_run_out_and_come_back() {
    let mut ring = Ring::new().unwrap();
    let (socket, mut peer) = socket_pair();
    let mut leases = Vec::new();
    for byte in 0..ring.receive_buffers() as u8 {
        peer.write_all(&[byte]).unwrap();
        let Returned::Lease(lease) =
            run(&mut ring, Op::Receive { socket: socket.clone() }).returned
        else {
            panic!()
        };
        leases.push(lease);
    }
    assert!(leases.iter().enumerate().all(|(index, lease)| **lease == [index as u8]));
    peer.write_all(b"more").unwrap();
    let starved = run(&mut ring, Op::Receive { socket: socket.clone() });
    assert_eq!(starved.result.unwrap_err().raw_os_error(), Some(libc::ENOBUFS));
    leases.pop();
    let Returned::Lease(lease) = run(&mut ring, Op::Receive { socket }).returned else { panic!() };
    assert_eq!(&*lease, b"more");
}

#[test]
fn a_message_of_many_parts_survives_partial_sends() {
    let (mut ring, pool) = (Ring::new().unwrap(), PagePool::new(1).unwrap());
    let (socket, mut peer) = socket_pair();
    let mut page = pool.take().unwrap();
    page.append(&(0..5000).map(|index| index as u8).collect::<Vec<_>>());
    let (mut outgoing, mut expected) = (Outgoing::default(), Vec::new());
    for index in 0..3000usize {
        outgoing.push_bytes(&index.to_le_bytes());
        outgoing.push_slice(page.slice(index..index + 999));
        expected.extend(index.to_le_bytes().iter().chain(&page[index..index + 999]));
    }
    let reader = std::thread::spawn(move || {
        let mut received = Vec::new();
        peer.read_to_end(&mut received).map(|_| received)
    });
    while !outgoing.is_empty() {
        let Returned::Outgoing(rest) =
            run(&mut ring, Op::Send { socket: socket.clone(), outgoing }).returned
        else {
            panic!()
        };
        outgoing = rest;
    }
    drop(socket);
    assert!(reader.join().unwrap().unwrap() == expected);
    assert!(!page.is_shared());
}

#[test]
fn dropping_the_ring_ends_what_is_in_flight() {
    let mut ring = Ring::new().unwrap();
    let (socket, _peer) = socket_pair();
    ring.submit((), Op::ReceiveInto { socket: socket.clone(), bytes: Vec::with_capacity(8) });
    ring.enter(Duration::ZERO);
    assert_eq!(Rc::strong_count(&socket), 2);
    drop(ring);
    assert_eq!(Rc::strong_count(&socket), 1);
}
