use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::time::Duration;

use linerate_ring::{Completion, Fd, Io, Op, Outgoing, PagePool, Returned, Ring};

fn run(ring: &mut Ring<()>, op: Op) -> Completion<()> {
    ring.submit((), op);
    next(ring)
}

fn next(ring: &mut Ring<()>) -> Completion<()> {
    loop {
        if let Some(completion) = ring.reap() {
            return completion;
        }
        ring.enter(Duration::from_secs(1));
    }
}

/// On epoll, and on io_uring unless that is blocked.
fn rings() -> [Ring<()>; 2] {
    [Ring::new(Some(Io::Epoll)).unwrap(), Ring::new(None).unwrap()]
}

fn socket_pair() -> (Fd, UnixStream) {
    let (ours, theirs) = UnixStream::pair().unwrap();
    (Rc::new(ours.into()), theirs)
}

#[test]
fn what_is_written_is_read_back() {
    for mut ring in rings() {
        let pool = PagePool::new(2).unwrap();
        let file: Fd = Rc::new(tempfile::tempfile().unwrap().into());
        let mut page = pool.take().unwrap();
        page.append(b"0123456789");
        let write = Op::Write { file: file.clone(), position: 2, data: page.slice(4..8) };
        assert_eq!(run(&mut ring, write).result.unwrap(), 4);
        let read = Op::Read { file, position: 0, length: 100, page: pool.take().unwrap() };
        let Returned::Page(page) = run(&mut ring, read).returned else { panic!() };
        assert_eq!(&*page, b"\x00\x004567");
    }
}

#[test]
fn receive_buffers_run_out_and_come_back() {
    for mut ring in rings() {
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
        let Returned::Lease(lease) = run(&mut ring, Op::Receive { socket }).returned else {
            panic!()
        };
        assert_eq!(&*lease, b"more");
    }
}

#[test]
fn a_message_of_many_parts_survives_partial_sends() {
    for mut ring in rings() {
        let pool = PagePool::new(1).unwrap();
        let (socket, mut peer) = socket_pair();
        let mut page = pool.take().unwrap();
        page.append(&(0..5000).map(|index| index as u8).collect::<Vec<_>>());
        let mut outgoing = Outgoing::default();
        let mut expected = Vec::new();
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
}

/// A ring that is only closed lets go of its operations some time later.
#[test]
fn the_kernel_has_let_go_of_every_operation_when_a_ring_is_dropped() {
    for (unwinds, mut ring) in
        [false, true].repeat(5).into_iter().flat_map(|unwinds| rings().map(|ring| (unwinds, ring)))
    {
        let (socket, mut peer) = socket_pair();
        peer.set_nonblocking(true).unwrap();
        ring.submit((), Op::ReceiveInto { socket, bytes: Vec::with_capacity(8) });
        ring.enter(Duration::ZERO);
        assert_eq!(peer.read(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
        let ending = catch_unwind(AssertUnwindSafe(move || {
            let file = socket_pair().0;
            let page = PagePool::new(1).unwrap().take().unwrap();
            // A read beyond its page is refused, and the ring must not wait for it.
            let length = if unwinds { usize::MAX } else { 0 };
            ring.submit((), Op::Read { file, position: 0, length, page });
        }));
        assert_eq!(ending.is_err(), unwinds);
        assert_eq!(peer.read(&mut [0]).unwrap(), 0, "the socket is still open");
    }
}

#[test]
fn a_file_is_allocated_synced_and_removed_and_errors_come_back() {
    for mut ring in rings() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        let directory = Rc::new(File::open(&folder).unwrap().into());
        let file: Fd = Rc::new(File::create(&path).unwrap().into());
        assert_eq!(
            run(&mut ring, Op::Allocate { file: file.clone(), length: 8192 }).result.unwrap(),
            0
        );
        assert_eq!(path.metadata().unwrap().len(), 8192);
        assert_eq!(run(&mut ring, Op::Sync { file }).result.unwrap(), 0);
        let mut remove =
            || run(&mut ring, Op::Remove { directory: Rc::clone(&directory), name: c"log".into() });
        assert!(remove().result.is_ok() && !path.exists());
        assert_eq!(remove().result.unwrap_err().raw_os_error(), Some(libc::ENOENT));
    }
}

#[test]
fn more_writes_than_the_disk_takes_at_once_all_land() {
    for mut ring in rings() {
        let file = tempfile::tempfile().unwrap();
        let mut page = PagePool::new(1).unwrap().take().unwrap();
        page.append(&Vec::from_iter((0..1000).map(|index| index as u8)));
        let fd: Fd = Rc::new(file.try_clone().unwrap().into());
        for at in 0..page.len() {
            ring.submit(
                (),
                Op::Write { file: fd.clone(), position: at as u64, data: page.slice(at..at + 1) },
            );
        }
        assert!((0..page.len()).all(|_| next(&mut ring).result.unwrap() == 1));
        let mut written = Vec::new();
        (&file).read_to_end(&mut written).unwrap();
        assert_eq!(written, *page);
    }
}

#[test]
fn each_connection_is_accepted_read_and_seen_to_end() {
    for mut ring in rings() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let listener: Fd = Rc::new(listener.into());
        // Later ones get the descriptor numbers of earlier ones.
        for number in 0..5 {
            ring.submit((), Op::Accept { listener: listener.clone() });
            ring.enter(Duration::ZERO);
            let mut peer = TcpStream::connect(address).unwrap();
            let Returned::Socket(socket) = next(&mut ring).returned else { panic!() };
            let socket = Rc::new(socket);
            ring.submit(
                (),
                Op::ReceiveInto { socket: socket.clone(), bytes: Vec::with_capacity(8) },
            );
            ring.enter(Duration::ZERO);
            assert!(ring.reap().is_none());
            peer.write_all(&[number]).unwrap();
            drop(peer);
            let Returned::Bytes(bytes) = next(&mut ring).returned else { panic!() };
            assert_eq!(bytes, [number]);
            assert_eq!(run(&mut ring, Op::Receive { socket }).result.unwrap(), 0);
        }
    }
}

#[test]
fn a_poll_ends_only_while_there_is_something_to_read() {
    for mut ring in rings() {
        let (source, mut peer) = socket_pair();
        ring.submit((), Op::Poll { source: source.clone() });
        ring.enter(Duration::from_millis(1));
        assert!(ring.reap().is_none());
        peer.write_all(b"x").unwrap();
        assert!(next(&mut ring).result.is_ok());
        assert!(run(&mut ring, Op::Poll { source }).result.is_ok());
    }
}

#[test]
fn a_registered_socket_closes_when_it_is_given_up_and_its_number_serves_another() {
    for mut ring in rings() {
        for byte in 0..3 {
            let (socket, mut peer) = socket_pair();
            if byte != 1 {
                ring.register(&socket);
            }
            peer.write_all(&[byte]).unwrap();
            let received = run(&mut ring, Op::Receive { socket: socket.clone() }).returned;
            assert!(matches!(received, Returned::Lease(lease) if *lease == [byte]));
            ring.unregister(&socket);
            drop(socket);
            peer.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
            assert_eq!(peer.read(&mut [0]).unwrap(), 0);
        }
    }
}
