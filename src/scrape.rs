//! Answers Prometheus's scrapes, one at a time, whatever their path.

use std::io::{self, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(2);
const REQUEST_BYTES_MAX: u64 = 8 << 10;

pub fn answer_forever(listener: &TcpListener, metrics: impl Fn() -> String) {
    for stream in listener.incoming() {
        match stream {
            // A scraper that hangs up harms only itself.
            Ok(stream) => drop(answer(&stream, &metrics)),
            // Most likely there is no descriptor to spare.
            Err(_) => std::thread::sleep(PATIENCE),
        }
    }
}

fn answer(mut stream: &TcpStream, metrics: impl Fn() -> String) -> io::Result<()> {
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    // Closing with the request unread would reset the connection.
    let (deadline, mut request) = (Instant::now() + PATIENCE, Vec::new());
    for byte in BufReader::new(stream.take(REQUEST_BYTES_MAX)).bytes() {
        request.extend(Some(byte?).filter(|byte| *byte != b'\r'));
        if request.ends_with(b"\n\n") || Instant::now() > deadline {
            break;
        }
    }
    let body = metrics();
    let headers = format!(
        "Content-Type: text/plain; version=0.0.4\r\nContent-Length: {}\r\nConnection: close",
        body.len()
    );
    stream.write_all(format!("HTTP/1.1 200 OK\r\n{headers}\r\n\r\n{body}").as_bytes())
}
