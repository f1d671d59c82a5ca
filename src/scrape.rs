//! Answers Prometheus's scrapes, one at a time, whatever their path.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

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
    for line in BufReader::new(stream.take(REQUEST_BYTES_MAX)).lines() {
        if line?.is_empty() {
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
