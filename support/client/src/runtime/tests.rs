use std::cell::RefCell;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::rc::Rc;
use std::thread;
use std::time::Duration;

use futures_lite::{AsyncReadExt, AsyncWriteExt, future};

use super::*;
use crate::timers::{sleep, timeout};

const HOUR: Duration = Duration::from_secs(3600);

/// On each runtime that this process may use.
fn on_each(test: impl AsyncFn()) {
    let io_uring = uring::check_available().is_ok().then_some(Io::IoUring);
    for io in [Io::Epoll].into_iter().chain(io_uring) {
        let tested = async {
            test().await;
            Ok(())
        };
        block_on_io(io, tested).unwrap();
    }
}

fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

#[test]
fn no_sleeper_wakes_early_and_a_cancelled_one_leaves_nothing() {
    on_each(async || {
        let start = Instant::now();
        let woken = Rc::new(RefCell::new(0));
        let sleeper = |index: u64| {
            let deadline = start + Duration::from_micros(index * 7919 % 20_000);
            let woken = woken.clone();
            spawn(async move {
                assert_eq!(timeout(deadline, sleep(HOUR)).await, None);
                assert!(Instant::now() >= deadline);
                *woken.borrow_mut() += 1;
            })
        };
        for task in (0..1000).map(sleeper).collect::<Vec<_>>() {
            task.await;
        }
        assert_eq!((*woken.borrow(), timers::sleepers()), (1000, 0));
    });
}

#[test]
fn another_thread_can_wake_a_task() {
    on_each(async || {
        let mut waking = None;
        let woken = future::poll_fn(move |context| {
            let waker = context.waker().clone();
            let Some(thread) = waking.take() else {
                waking = Some(thread::spawn(|| {
                    thread::sleep(Duration::from_millis(10));
                    waker.wake();
                }));
                return std::task::Poll::Pending;
            };
            thread.join().into()
        });
        assert!(spawn(woken).await.is_ok());
    });
}

#[test]
fn more_than_a_socket_holds_goes_both_ways_and_then_it_ends() {
    on_each(async || {
        let (listener, address) = listen();
        let sent = Vec::from_iter((0..16u32 << 20).map(|index| (index % 251) as u8));
        let echo = thread::spawn(move || {
            let mut stream = listener.accept()?.0;
            let mut bytes = Vec::new();
            stream.read_to_end(&mut bytes).and_then(|_| stream.write_all(&bytes))
        });
        let mut socket = connect(address, &ConnectionSettings::within(HOUR), Instant::now() + HOUR)
            .await
            .unwrap();
        let mut echoed = Vec::new();
        socket.write_all(&sent).await.unwrap();
        socket.close().await.unwrap();
        socket.read_to_end(&mut echoed).await.unwrap();
        assert!(echoed == sent);
        echo.join().unwrap().unwrap();
    });
}

#[test]
fn an_end_that_came_with_the_last_bytes_is_seen() {
    on_each(async || {
        let (listener, address) = listen();
        let mut socket = connect(address, &ConnectionSettings::within(HOUR), Instant::now() + HOUR)
            .await
            .unwrap();
        listener.accept().unwrap().0.write_all(b"bye").unwrap();
        let mut buffer = [0; 64];
        assert_eq!(socket.read(&mut buffer).await.unwrap(), 3);
        assert_eq!(socket.read(&mut buffer).await.unwrap(), 0);
    });
}

#[test]
fn a_closed_port_is_refused() {
    on_each(async || {
        let refusal = connect(
            "127.0.0.1:1".parse().unwrap(),
            &ConnectionSettings::within(HOUR),
            Instant::now() + HOUR,
        )
        .await
        .err();
        assert_eq!(refusal.unwrap().kind(), io::ErrorKind::ConnectionRefused);
    });
}
