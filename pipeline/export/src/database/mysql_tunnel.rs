//! Carries a MySQL connection over TLS whose certificate is checked by our own rules.
//!
//! The driver trusts Mozilla's authorities beside any that it is given, and takes no other verifier.
//! So it connects to a socket in a private folder, and this tunnel makes the connection to the server.
//!
//! ```text
//! driver                tunnel                   server
//!         <-- greeting           <-- greeting           packet 0
//!                                --> TLS, please        packet 1, and then the handshake
//!         --> login (1)          --> login              packet 2
//! ```
//!
//! The extra packet shifts the numbers by one until the login has ended. After that, bytes are copied.

use std::io::{self, ErrorKind, Read, Result, Write};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread;

use linerate_client::Tls;
use rustls::pki_types::ServerName;
use rustls::{ClientConnection, Stream};
use socket2::{SockRef, TcpKeepalive};

use super::address::{CONNECT_TIMEOUT, SILENCE_MAX};
use crate::error::{outage, refusal};

const HEADER_BYTES: usize = 4;
/// A request for TLS is this much of the start of a login.
const TLS_REQUEST_BYTES: usize = 32;
/// The bit for TLS, in the second byte of either side's capabilities.
const TLS_CAPABILITY: u8 = 0x08;
const OK: u8 = 0x00;
const ERROR: u8 = 0xff;
/// Says that the password was known, and that an OK follows.
const FAST_LOGIN: [u8; 2] = [0x01, 0x03];
/// It is less than rustls buffers in either direction.
const PIECE_BYTES: usize = 16 << 10;
const NO_PANIC: &str = "a panic ends the process";

/// Calls `log_in` with the path of a socket that leads to the server.
pub(super) fn through_tunnel<T>(
    host: &str,
    port: u16,
    tls: &Tls,
    log_in: impl FnOnce(&Path) -> Result<T>,
) -> Result<T> {
    let name = ServerName::try_from(host.to_owned())
        .map_err(|error| refusal(error, "correct the host's name"))?;
    let session =
        ClientConnection::new(Arc::new(tls.client_config()), name).map_err(io::Error::other)?;
    let server = dial(host, port).map_err(outage)?;
    let no_socket = |error| {
        refusal(
            format!("it needs a socket of its own: {error}"),
            "set TMPDIR to a folder that this user may write",
        )
    };
    let private = std::fs::Permissions::from_mode(0o700);
    let folder = tempfile::Builder::new().permissions(private).tempdir().map_err(no_socket)?;
    let path = folder.path().join("socket");
    let listener = UnixListener::bind(&path).map_err(no_socket)?;
    let opening = thread::spawn(move || {
        let (driver, _) = listener.accept()?;
        let mut tunnel = Tunnel { driver, server, session };
        tunnel.relay_login()?;
        tunnel.start_copying()
    });
    let outcome = log_in(&path);
    // The tunnel still waits for a driver that failed before it connected.
    drop(UnixStream::connect(&path));
    match opening.join().expect(NO_PANIC) {
        // The driver saw only that its socket was closed.
        Err(error) if error.kind() == ErrorKind::InvalidData => {
            Err(refusal(error, "check the URL's sslmode, sslrootcert, sslcert and sslkey"))
        }
        _ => outcome,
    }
}

fn dial(host: &str, port: u16) -> Result<TcpStream> {
    let mut outcome = Err(ErrorKind::NotFound.into());
    for address in (host, port).to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
    }
    let server = outcome?;
    server.set_nodelay(true)?;
    server.set_read_timeout(Some(SILENCE_MAX))?;
    let probes = TcpKeepalive::new().with_time(SILENCE_MAX / 2).with_interval(SILENCE_MAX / 6);
    SockRef::from(&server).set_tcp_keepalive(&probes)?;
    SockRef::from(&server).set_tcp_user_timeout(Some(SILENCE_MAX))?;
    Ok(server)
}

struct Packet {
    number: u8,
    body: Vec<u8>,
}

impl Packet {
    fn read(input: &mut impl Read) -> Result<Self> {
        let mut header = [0; HEADER_BYTES];
        input.read_exact(&mut header)?;
        let mut body = vec![0; u32::from_le_bytes([header[0], header[1], header[2], 0]) as usize];
        input.read_exact(&mut body)?;
        Ok(Self { number: header[3], body })
    }

    fn write(&self, shift: i8, output: &mut impl Write) -> Result<()> {
        let mut header = (self.body.len() as u32).to_le_bytes();
        header[3] = self.number.wrapping_add_signed(shift);
        output.write_all(&[&header[..], &self.body].concat())?;
        output.flush()
    }
}

/// After the protocol's version come the server's, a connection's id, 8 bytes of salt and a filler.
fn offers_tls(greeting: &[u8]) -> bool {
    let version_end = greeting.iter().position(|byte| *byte == 0).unwrap_or(greeting.len());
    greeting.get(version_end + 1 + 4 + 8 + 1 + 1).is_some_and(|byte| byte & TLS_CAPABILITY != 0)
}

struct Tunnel {
    driver: UnixStream,
    server: TcpStream,
    session: ClientConnection,
}

impl Tunnel {
    /// An error of TLS has the kind `InvalidData`.
    fn relay_login(&mut self) -> Result<()> {
        let Self { driver, server, session } = self;
        let greeting = Packet::read(server)?;
        if greeting.body.first() == Some(&ERROR) {
            greeting.write(0, driver)?;
            return Err(ErrorKind::ConnectionRefused.into());
        } else if !offers_tls(&greeting.body) {
            return Err(io::Error::new(ErrorKind::InvalidData, "the server does not offer TLS"));
        }
        greeting.write(0, driver)?;
        let mut login = Packet::read(driver)?;
        login.body[1] |= TLS_CAPABILITY;
        Packet { number: login.number, body: login.body[..TLS_REQUEST_BYTES].to_vec() }
            .write(0, server)?;
        let secured = &mut Stream::new(session, server);
        login.write(1, secured)?;
        loop {
            let reply = Packet::read(secured)?;
            reply.write(-1, driver)?;
            match reply.body[..] {
                [OK | ERROR, ..] => return Ok(()),
                _ if reply.body == FAST_LOGIN => {}
                _ => Packet::read(driver)?.write(1, secured)?,
            }
        }
    }

    /// When either side closes, both threads end.
    fn start_copying(self) -> Result<()> {
        self.server.set_read_timeout(None)?;
        let session = Arc::new(Mutex::new(self.session));
        for copy in [copy_requests, copy_replies] {
            let mut driver = self.driver.try_clone()?;
            let mut server = self.server.try_clone()?;
            let session = Arc::clone(&session);
            thread::spawn(move || {
                // The driver reports the broken connection.
                let _ = copy(&mut driver, &mut server, &session);
                let _ = driver.shutdown(Shutdown::Both);
                let _ = server.shutdown(Shutdown::Both);
            });
        }
        Ok(())
    }
}

/// Neither direction holds the session while it waits for a socket.
fn copy_requests(
    driver: &mut UnixStream,
    server: &mut TcpStream,
    session: &Mutex<ClientConnection>,
) -> Result<()> {
    let mut piece = [0; PIECE_BYTES];
    let mut sealed = Vec::new();
    while let length @ 1.. = driver.read(&mut piece)? {
        let mut session = session.lock().expect(NO_PANIC);
        session.writer().write_all(&piece[..length])?;
        while session.wants_write() {
            session.write_tls(&mut sealed)?;
        }
        drop(session);
        server.write_all(&sealed)?;
        sealed.clear();
    }
    Ok(())
}

fn copy_replies(
    driver: &mut UnixStream,
    server: &mut TcpStream,
    session: &Mutex<ClientConnection>,
) -> Result<()> {
    let mut piece = [0; PIECE_BYTES];
    let mut plain = Vec::new();
    while let length @ 1.. = server.read(&mut piece)? {
        let mut session = session.lock().expect(NO_PANIC);
        let mut sealed = &piece[..length];
        while !sealed.is_empty() && session.read_tls(&mut sealed)? > 0 {
            let ready =
                session.process_new_packets().map_err(io::Error::other)?.plaintext_bytes_to_read();
            session.reader().take(ready as u64).read_to_end(&mut plain)?;
        }
        drop(session);
        driver.write_all(&plain)?;
        plain.clear();
    }
    Ok(())
}
