//! No login reaches a database that is not the one the user trusts. The servers are mocks on loopback,
//! which go as far as the login.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::*;

/// Writes the authority's certificate to `file`, and returns a server that has one from it for `name`.
fn server_for(sandbox: &Sandbox, file: &str, name: &str) -> Arc<ServerConfig> {
    let mut own = CertificateParams::default();
    own.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    own.distinguished_name.push(rcgen::DnType::CommonName, file);
    let authority = CertifiedIssuer::self_signed(own, KeyPair::generate().unwrap()).unwrap();
    sandbox.write(file, authority.pem());
    let key = KeyPair::generate().unwrap();
    let leaf =
        CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, &authority).unwrap();
    let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
    #[allow(deprecated, reason = "the client uses ring too")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder =
        ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.unwrap().with_no_client_auth();
    Arc::new(builder.with_single_cert(vec![leaf.der().clone()], key).unwrap())
}

/// Does what comes before TLS, for a server that offers it or not.
type Opening = fn(&mut TcpStream, bool);

/// Whether the user's name was sent to a server with `tls`. `SSL_CERT_FILE` is `system.pem`.
fn logs_in(
    sandbox: &Sandbox,
    (scheme, open): (&str, Opening),
    tls: Option<&Arc<ServerConfig>>,
    query: &str,
    variables: &[(&str, &str)],
) -> bool {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let tls = tls.cloned();
    let server = thread::spawn(move || {
        let (mut client, _) = listener.accept().unwrap();
        open(&mut client, tls.is_some());
        let mut login = [0; 1000];
        let _ = match tls {
            Some(tls) => {
                StreamOwned::new(ServerConnection::new(tls).unwrap(), client).read(&mut login)
            }
            None => client.read(&mut login),
        };
        String::from_utf8_lossy(&login).contains("annabel")
    });
    sandbox.write("in.json", records(0..1));
    let url = format!("{scheme}://annabel@{address}/shop?{query}");
    let mut command =
        sandbox.command(&format!("export --input in.json --to {url} --table t --timeout 1ms"));
    command.env_clear().env("HOME", sandbox.path(".")).env("SSL_CERT_FILE", "system.pem");
    command.envs(variables.iter().copied());
    assert_eq!(sandbox.spawn_command(command).finish().status.code(), Some(2));
    // The server still waits if the export never connected.
    drop(TcpStream::connect(address));
    server.join().unwrap()
}

fn assert_trusts_only_what_is_named(sandbox: &Sandbox, protocol: (&str, Opening)) {
    let public = server_for(sandbox, "system.pem", "127.0.0.1");
    let private = server_for(sandbox, "own.pem", "elsewhere.invalid");
    for (server, query, is_trusted) in [
        (None, "sslmode=require", false),
        (None, "sslrootcert=own.pem", false),
        (Some(&private), "sslmode=require", true),
        (Some(&private), "sslrootcert=own.pem", true),
        (Some(&private), "sslmode=verify-full&sslrootcert=own.pem", false),
        (Some(&private), "sslrootcert=system", false),
        (Some(&public), "sslrootcert=own.pem", false),
        (Some(&public), "sslmode=verify-ca", false),
        (Some(&public), "sslrootcert=system", true),
    ] {
        assert_eq!(logs_in(sandbox, protocol, server, query, &[]), is_trusted, "{query}");
    }
}

#[cfg(feature = "postgres")]
#[test]
fn postgres_follows_the_url_and_the_variables() {
    let protocol: (&str, Opening) = ("postgres", |client, offers_tls| {
        let _ = client.read_exact(&mut [0; 8]);
        let _ = client.write_all(if offers_tls { b"S" } else { b"N" });
    });
    let sandbox = Sandbox::new();
    assert_trusts_only_what_is_named(&sandbox, protocol);
    assert!(logs_in(&sandbox, protocol, None, "", &[]));
    assert!(!logs_in(&sandbox, protocol, None, "", &[("PGSSLMODE", "verify-full")]));
    let other = server_for(&sandbox, "other.pem", "127.0.0.1");
    assert!(!logs_in(&sandbox, protocol, Some(&other), "", &[("PGSSLROOTCERT", "own.pem")]));
    assert!(logs_in(&sandbox, protocol, Some(&other), "", &[("PGSSLROOTCERT", "other.pem")]));
}

#[cfg(feature = "mysql")]
#[test]
fn mysql_follows_the_url_and_the_option_file() {
    let protocol: (&str, Opening) = ("mysql", |client, offers_tls| {
        let capabilities = [0xff, if offers_tls { 0xff } else { 0xf7 }];
        let rest =
            b"\x2d\x02\x00\x08\x00\x15\0\0\0\0\0\0\0\0\0\0saltsaltsalt\0mysql_native_password\0";
        let greeting = [&b"\x0a8.4.0\0\x01\0\0\0saltsalt\0"[..], &capabilities, rest].concat();
        let _ = client.write_all(&[&[greeting.len() as u8, 0, 0, 0], &greeting[..]].concat());
        if offers_tls {
            let _ = client.read_exact(&mut [0; 36]);
        }
    });
    let sandbox = Sandbox::new();
    assert_trusts_only_what_is_named(&sandbox, protocol);
    let other = server_for(&sandbox, "other.pem", "127.0.0.1");
    for (authority, is_trusted) in [("own.pem", false), ("other.pem", true)] {
        sandbox.write(".my.cnf", format!("[client]\nssl-ca = {authority}"));
        assert_eq!(logs_in(&sandbox, protocol, Some(&other), "", &[]), is_trusted);
    }
}
