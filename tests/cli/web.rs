//! A web server on loopback, in place of a token endpoint or one of AWS's services.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::thread;

pub struct Request {
    /// Like `POST /token`.
    pub target: String,
    headers: BTreeMap<String, String>,
    pub body: String,
}

impl Request {
    /// Empty if it is absent.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }
}

/// `answer` gives the status and the body. Returns the server's URL.
pub fn serve(
    tls: Option<Arc<rustls::ServerConfig>>,
    mut answer: impl FnMut(&Request) -> (u16, String) + Send + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let scheme = if tls.is_some() { "https" } else { "http" };
    let url = format!("{scheme}://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            _ = match tls.clone().map(|tls| rustls::ServerConnection::new(tls).unwrap()) {
                Some(session) => exchange(rustls::StreamOwned::new(session, client), &mut answer),
                None => exchange(client, &mut answer),
            };
        }
    });
    url
}

fn exchange(
    client: impl Read + Write,
    answer: &mut impl FnMut(&Request) -> (u16, String),
) -> io::Result<()> {
    let mut client = BufReader::new(client);
    let mut lines =
        client.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let target = lines.next().ok_or(io::ErrorKind::UnexpectedEof)?.replace(" HTTP/1.1", "");
    let headers = BTreeMap::from_iter(lines.filter_map(|line| {
        line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()))
    }));
    let mut request = Request { target, headers, body: String::new() };
    let length = request.header("content-length").parse().unwrap_or(0);
    client.by_ref().take(length).read_to_string(&mut request.body)?;
    let (status, body) = answer(&request);
    let head = format!("HTTP/1.1 {status} X\r\nlocation: /token\r\ncontent-length: {}", body.len());
    client.get_mut().write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
    client.get_mut().flush()
}
