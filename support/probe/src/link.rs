//! One TCP stream each way, and small round trips.
//!
//! Each test is a connection that opens with `GREETING` and a byte that names it. The listener
//! sends `GREETING` back when it is that connection's turn.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use linerate_metrics::{LinkCeilings, RateSpread};

use crate::slices::Slices;
use crate::timing::time_calls;

const GREETING: [u8; 16] = *b"linerate probe 1";
const SEND: u8 = b's';
const RECEIVE: u8 = b'r';
const ECHO: u8 = b'e';
const BUFFER_BYTES: usize = 128 << 10;
const TIMEOUT: Duration = Duration::from_secs(5);
/// The listener ends any test after this.
const TEST_MAX: Duration = Duration::from_secs(90);
/// Hosts that start together queue for the listener.
const TURN_MAX: Duration = Duration::from_secs(30);

/// Each way is measured for `length`.
pub fn measure_link(peer: SocketAddr, length: Duration) -> io::Result<LinkCeilings> {
    let mut stream = open(peer, ECHO)?;
    let trips_us = time_calls(length / 8, || {
        stream.write_all(&[0])?;
        stream.read_exact(&mut [0])
    })?;
    drop(stream);

    let mut stream = open(peer, SEND)?;
    let began = Instant::now();
    let (bytes, send_spread) = send_for(&mut stream, length)?;
    stream.shutdown(Shutdown::Write)?;
    // Until the listener has it all, some is only in buffers.
    stream.set_read_timeout(Some(TURN_MAX))?;
    stream.read_exact(&mut [0])?;
    let send_bytes_per_second = bytes as f64 / began.elapsed().as_secs_f64();

    let mut stream = open(peer, RECEIVE)?;
    let began = Instant::now();
    let (bytes, receive_spread) = drain(&mut stream, length)?;
    Ok(LinkCeilings {
        peer: None,
        send_bytes_per_second,
        receive_bytes_per_second: bytes as f64 / began.elapsed().as_secs_f64(),
        round_trip_us: trips_us[trips_us.len() / 2],
        round_trip_p99_us: Some(trips_us[trips_us.len() * 99 / 100]),
        send_spread: Some(send_spread),
        receive_spread: Some(receive_spread),
    })
}

pub fn measure_loopback(length: Duration) -> io::Result<LinkCeilings> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    // The other end sees any failure too, and reports it.
    thread::spawn(move || listener.incoming().take(3).flatten().for_each(|test| _ = answer(test)));
    measure_link(address, length)
}

/// Plays the listener's part in one test.
pub fn answer(mut stream: TcpStream) -> io::Result<()> {
    prepare(&stream)?;
    expect_greeting(&mut stream)?;
    let mut byte = [0];
    stream.read_exact(&mut byte)?;
    stream.write_all(&GREETING)?;
    match byte {
        [SEND] => drain(&mut stream, TEST_MAX).and_then(|_| stream.write_all(&byte)),
        // The other end hangs up when it has had enough.
        [RECEIVE] => send_for(&mut stream, TEST_MAX).map(drop).or(Ok(())),
        [ECHO] => {
            let end = Instant::now() + TEST_MAX;
            while Instant::now() < end && stream.read(&mut byte)? > 0 {
                stream.write_all(&byte)?;
            }
            Ok(())
        }
        _ => Err(not_a_probe()),
    }
}

fn prepare(stream: &TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.set_write_timeout(Some(TIMEOUT))
}

fn open(peer: SocketAddr, test: u8) -> io::Result<TcpStream> {
    let mut stream = TcpStream::connect_timeout(&peer, TIMEOUT)?;
    stream.write_all(&[&GREETING[..], &[test]].concat())?;
    stream.set_read_timeout(Some(TURN_MAX))?;
    expect_greeting(&mut stream)?;
    prepare(&stream).map(|()| stream)
}

fn expect_greeting(stream: &mut TcpStream) -> io::Result<()> {
    let mut greeting = [0; GREETING.len()];
    let is_greeted = stream.read_exact(&mut greeting).is_ok() && greeting == GREETING;
    is_greeted.then_some(()).ok_or_else(not_a_probe)
}

fn not_a_probe() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "it did not answer as a linerate probe")
}

fn send_for(stream: &mut TcpStream, length: Duration) -> io::Result<(u64, RateSpread)> {
    let slices = Slices::new(Instant::now(), length);
    let end = Instant::now() + length;
    let mut buffer = vec![0; BUFFER_BYTES];
    let mut bytes = 0;
    fastrand::fill(&mut buffer);
    while Instant::now() < end {
        let written = stream.write(&buffer)?;
        slices.add(written);
        bytes += written as u64;
    }
    Ok((bytes, slices.spread()))
}

fn drain(stream: &mut TcpStream, length: Duration) -> io::Result<(u64, RateSpread)> {
    let slices = Slices::new(Instant::now(), length);
    let end = Instant::now() + length;
    let mut buffer = vec![0; BUFFER_BYTES];
    let mut bytes = 0;
    while Instant::now() < end
        && let read @ 1.. = stream.read(&mut buffer)?
    {
        slices.add(read);
        bytes += read as u64;
    }
    Ok((bytes, slices.spread()))
}
