//! Stands in front of the server, and lets a test see each request and answer it in any way.

use std::io::{self, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use linerate_wire::{Api, Field, Request, RequestFrame, RequestHeader, encode_response};

use crate::gateway::read_frame;
use crate::support::{Process, Sandbox};

pub struct Call<'a> {
    pub frame: &'a [u8],
    /// Connections are numbered as they are accepted.
    pub connection: usize,
    /// Of the interceptor.
    pub port: u16,
    server: &'a TcpStream,
}

impl<'a> Call<'a> {
    pub fn key(&self) -> i16 {
        i16::from_be_bytes([self.frame[4], self.frame[5]])
    }

    pub fn is(&self, api: Api) -> bool {
        self.key() == api as i16
    }

    pub fn header(&self) -> RequestHeader {
        RequestFrame::parse(self.frame).unwrap().header
    }

    pub fn body<T: Request<'a>>(&self) -> T {
        RequestFrame::parse(self.frame).unwrap().body().unwrap()
    }

    /// The server's reply.
    pub fn forward(&self) -> Option<Vec<u8>> {
        let mut server = self.server;
        server.write_all(self.frame).and_then(|()| read_frame(&mut server)).ok()
    }

    pub fn answer<'r>(&self, response: &impl Field<'r>) -> Option<Vec<u8>> {
        let mut out = Vec::new();
        encode_response(&mut out, self.header(), response);
        Some(out)
    }
}

/// `handle` gives each reply, or `None` to hang up. A connection is also closed once it has been
/// quiet for `idle`. Returns the server, and the address to use.
pub fn intercept(
    sandbox: &Sandbox,
    idle: Option<Duration>,
    handle: impl Fn(&Call<'_>) -> Option<Vec<u8>> + Send + Sync + 'static,
) -> (Process, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let handle = Arc::new(handle);
    let (server, behind) = sandbox.serve(&format!(
        "--data-dir data-{} --retention 64MiB --advertise {address}",
        address.port()
    ));
    thread::spawn(move || {
        for (connection, mut client) in listener.incoming().flatten().enumerate() {
            let handle = Arc::clone(&handle);
            let behind = behind.clone();
            thread::spawn(move || -> io::Result<()> {
                let server = &TcpStream::connect(behind)?;
                client.set_nodelay(true).and(client.set_read_timeout(idle))?;
                while let Some(reply) = handle(&Call {
                    frame: &read_frame(&mut client)?,
                    connection,
                    port: address.port(),
                    server,
                }) {
                    client.write_all(&reply)?;
                }
                Ok(())
            });
        }
    });
    (server, address.to_string())
}
