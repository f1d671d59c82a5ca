//! Stands in front of the server and does what a real cluster might: TLS, SASL, quotas and
//! replies that never come.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use linerate_wire::messages::*;
use linerate_wire::{
    Api, RequestFrame, RequestHeader, decode_response, encode_response, frame_bytes,
};

use crate::login::{Login, Session};
use crate::support::{Process, Sandbox};

/// Replaces any reply. It is also given the address of the server behind the gateway.
type Rewrite = dyn Fn(RequestHeader, &[u8], &str) -> Vec<u8> + Send + Sync;

#[derive(Default)]
pub struct Gateway {
    pub tls: Option<Arc<rustls::ServerConfig>>,
    pub login: Option<Arc<Login>>,
    pub throttle_ms: i32,
    /// Of every so many requests to produce or fetch, one is served and its connection then cut.
    pub cut_every: Option<usize>,
    /// Changes each reply to a request to produce or fetch, given its number.
    pub garble: Option<fn(usize, &mut Vec<u8>)>,
    pub rewrite: Option<Box<Rewrite>>,
    pub requests: AtomicUsize,
}

pub fn read_frame(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut frame = vec![0; 4];
    stream.read_exact(&mut frame)?;
    let length = frame_bytes(&frame).filter(|length| *length < 1 << 24);
    frame.resize(length.ok_or(io::ErrorKind::InvalidData)?, 0);
    stream.read_exact(&mut frame[4..])?;
    Ok(frame)
}

impl Gateway {
    /// Returns the server behind it, and its own address.
    pub fn start(self, sandbox: &Sandbox) -> (Process, String) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let (server, behind) = sandbox.serve(&format!(
            "--data-dir data-{} --retention 64MiB --advertise {address}",
            address.port()
        ));
        let gateway = Arc::new(self);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                client.set_nodelay(true).unwrap();
                let gateway = Arc::clone(&gateway);
                let behind = behind.clone();
                thread::spawn(move || match gateway.tls.clone() {
                    Some(tls) => {
                        let session = rustls::ServerConnection::new(tls).unwrap();
                        gateway.relay(rustls::StreamOwned::new(session, client), &behind)
                    }
                    None => gateway.relay(client, &behind),
                });
            }
        });
        (server, address.to_string())
    }

    fn relay(&self, mut client: impl Read + Write, behind: &str) -> io::Result<()> {
        let mut server = TcpStream::connect(behind)?;
        let mut session = self.login.as_deref().map(Session::new);
        loop {
            let frame = read_frame(&mut client)?;
            let mut out = Vec::new();
            let request = RequestFrame::parse(&frame).unwrap();
            let header = request.header;
            let mut ask = || server.write_all(&frame).and_then(|()| read_frame(&mut server));
            match (header.api, &mut session) {
                (Api::SaslHandshake | Api::SaslAuthenticate, Some(session)) => {
                    session.answer(&request, &mut out);
                }
                (Api::ApiVersions, _) => out = ask()?,
                (_, Some(session)) if !session.is_open() => return Ok(()),
                (Api::Produce | Api::Fetch, _) => {
                    let reply = ask()?;
                    let throttle_time_ms = self.throttle_ms;
                    let number = 1 + self.requests.fetch_add(1, Ordering::Relaxed);
                    if self.cut_every.is_some_and(|every| number.is_multiple_of(every)) {
                        return Ok(());
                    } else if header.api == Api::Produce {
                        let response = ProduceResponse {
                            throttle_time_ms,
                            ..decode_response(&reply, header).unwrap()
                        };
                        encode_response(&mut out, header, &response);
                    } else {
                        let response = FetchResponse {
                            throttle_time_ms,
                            ..decode_response(&reply, header).unwrap()
                        };
                        encode_response(&mut out, header, &response);
                    }
                    self.garble.iter().for_each(|garble| garble(number, &mut out));
                }
                _ => out = ask()?,
            }
            if let Some(rewrite) = &self.rewrite {
                out = rewrite(header, &out, behind);
            }
            client.write_all(&out).and_then(|()| client.flush())?;
        }
    }
}
