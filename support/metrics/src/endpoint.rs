//! The HTTP endpoint that Prometheus scrapes.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const PLAIN_CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
/// The time allowed for a whole request, and again for the whole response.
const TIMEOUT: Duration = Duration::from_secs(2);
const REQUEST_BYTES_MAX: usize = 8 << 10;
const HEADERS_MAX: usize = 128;
const CONNECTIONS_MAX: usize = 16;

/// Answers every request, whatever its path, with the OpenMetrics text that `render` returns.
/// It never returns, so give it a thread.
///
/// Each connection has a thread, and the oldest makes room for a new one, so peers that are silent
/// or slow cannot delay a scrape.
pub fn serve_metrics(listener: TcpListener, render: impl Fn() -> String + Sync) {
    serve(listener, CONTENT_TYPE, render);
}

/// Like [`serve_metrics`], but it sends Prometheus's older text format, which every tool reads.
pub(crate) fn serve_plain_metrics(listener: TcpListener, render: impl Fn() -> String + Sync) {
    serve(listener, PLAIN_CONTENT_TYPE, || plain(&render()));
}

/// The older format differs in that a counter's HELP and TYPE lines give its name with `_total`.
fn plain(open_metrics: &str) -> String {
    let lines = || open_metrics.lines().filter(|line| *line != "# EOF");
    let counters = Vec::from_iter(
        lines().filter_map(|line| line.strip_prefix("# TYPE ")?.strip_suffix(" counter")),
    );
    let convert = |line: &str| match Vec::from_iter(line.splitn(4, ' '))[..] {
        ["#", kind, name, rest] if counters.contains(&name) => {
            format!("# {kind} {name}_total {rest}\n")
        }
        _ => format!("{line}\n"),
    };
    lines().map(convert).collect()
}

fn serve(listener: TcpListener, content_type: &str, render: impl Fn() -> String + Sync) {
    let render = &render;
    let mut open = VecDeque::<Weak<TcpStream>>::new();
    thread::scope(|scope| {
        for stream in listener.incoming() {
            let Ok(stream) = stream.map(Arc::new) else {
                // The likely cause is a lack of file descriptors, and retrying at once would spin.
                thread::sleep(TIMEOUT);
                continue;
            };
            open.retain(|stream| stream.strong_count() > 0);
            if open.len() >= CONNECTIONS_MAX
                && let Some(oldest) = open.pop_front().and_then(|oldest| oldest.upgrade())
            {
                _ = oldest.shutdown(Shutdown::Both);
            }
            open.push_back(Arc::downgrade(&stream));
            // A failure, of the connection or of its thread, affects only that scrape.
            _ = thread::Builder::new()
                .name("metrics".to_owned())
                .spawn_scoped(scope, move || _ = answer(&stream, content_type, render));
        }
    });
}

fn answer(stream: &TcpStream, content_type: &str, render: impl Fn() -> String) -> io::Result<()> {
    // Closing with the request unread would reset the connection.
    read_request(stream)?;
    let body = render();
    let headers = format!(
        "Content-Type: {content_type}\r\nContent-Length: {}\r\nConnection: close",
        body.len()
    );
    write_response(stream, format!("HTTP/1.1 200 OK\r\n{headers}\r\n\r\n{body}").as_bytes())
}

/// Reads until the headers end, turn out not to be HTTP, or reach the size limit.
fn read_request(mut stream: &TcpStream) -> io::Result<()> {
    let deadline = Instant::now() + TIMEOUT;
    let mut request = [0; REQUEST_BYTES_MAX];
    let mut length = 0;
    while length < request.len() && is_partial(&request[..length]) {
        stream.set_read_timeout(Some(time_left(deadline)?))?;
        match stream.read(&mut request[length..]) {
            // A peer that sent nothing has not scraped.
            Ok(0) if length == 0 => return Err(ErrorKind::UnexpectedEof.into()),
            Ok(0) => break,
            Ok(read) => length += read,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

fn is_partial(request: &[u8]) -> bool {
    let mut headers = [httparse::EMPTY_HEADER; HEADERS_MAX];
    httparse::Request::new(&mut headers).parse(request).is_ok_and(|status| status.is_partial())
}

fn write_response(mut stream: &TcpStream, mut response: &[u8]) -> io::Result<()> {
    let deadline = Instant::now() + TIMEOUT;
    while !response.is_empty() {
        stream.set_write_timeout(Some(time_left(deadline)?))?;
        match stream.write(response) {
            Ok(written) => response = &response[written..],
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

fn time_left(deadline: Instant) -> io::Result<Duration> {
    let left = deadline.saturating_duration_since(Instant::now());
    if left.is_zero() { Err(ErrorKind::TimedOut.into()) } else { Ok(left) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scrape_is_answered_beside_silent_peers_and_an_oversized_request() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        thread::spawn(move || serve_metrics(listener, || "# EOF\n".to_owned()));
        let connect = |_| TcpStream::connect(address).unwrap();
        // Served one after another, these would take over three minutes.
        let _silent = Vec::from_iter((0..100).map(connect));
        let [mut oversized, mut scraper] = [0, 1].map(connect);
        write!(oversized, "GET /{}", "a".repeat(2 * REQUEST_BYTES_MAX)).unwrap();
        scraper.write_all(b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n").unwrap();
        scraper.set_read_timeout(Some(30 * TIMEOUT)).unwrap();
        let response = io::read_to_string(scraper).unwrap();
        assert!(response.contains(CONTENT_TYPE) && response.ends_with("\r\n\r\n# EOF\n"));
    }
}
