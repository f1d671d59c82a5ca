//! TLS and SASL, and what is said when a cluster cannot be reached.

use std::io::Write;
use std::net::TcpListener;
use std::sync::Arc;

use p12_keystore::{KeyStore, KeyStoreEntry, PrivateKey, PrivateKeyChain};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use rustls::server::WebPkiClientVerifier;

use crate::gateway::Gateway;
use crate::login::Login;
use crate::support::{Sandbox, assert_all_arrived, assert_refusal};

const PASSWORD: &str = "s3cr3t pässword";
const RUN: &str =
    "run --records 3000 --producers 3 --rate max --client-config c.properties --brokers";

/// A JKS store of one certificate, and perhaps of its key under the password `key s3cr3t`.
fn jks(certificate: &[u8], key: Option<&[u8]>) -> Vec<u8> {
    let hash = |password: &str, rest: &[u8]| {
        let bytes = password.encode_utf16().flat_map(u16::to_be_bytes).chain(rest.iter().copied());
        digest(&SHA1_FOR_LEGACY_USE_ONLY, &Vec::from_iter(bytes)).as_ref().to_vec()
    };
    let sized = |bytes: &[u8]| [&(bytes.len() as u32).to_be_bytes(), bytes].concat();
    let der =
        |tag, bytes: &[u8]| [&[tag, 0x81, u8::try_from(bytes.len()).unwrap()], bytes].concat();
    let mut store = b"\xfe\xed\xfe\xed\0\0\0\x02\0\0\0\x01\0\0\0".to_vec();
    store.push(if key.is_some() { 1 } else { 2 });
    store.extend(b"\0\x02me\0\0\0\0\0\0\0\0");
    if let Some(key) = key {
        let salt = vec![7; 20];
        let blocks =
            std::iter::successors(Some(salt.clone()), |last| Some(hash("key s3cr3t", last)));
        let encrypted = key.iter().zip(blocks.skip(1).flatten()).map(|(byte, mask)| byte ^ mask);
        let data = der(0x04, &[salt, encrypted.collect(), hash("key s3cr3t", key)].concat());
        let algorithm = b"\x30\x0e\x06\x0a\x2b\x06\x01\x04\x01\x2a\x02\x11\x01\x01\x05\0";
        store.extend(sized(&der(0x30, &[algorithm, &data[..]].concat())));
        store.extend(1u32.to_be_bytes());
    }
    store.extend([b"\0\x05X.509", &sized(certificate)[..]].concat());
    let seal = hash(PASSWORD, &[b"Mighty Aphrodite", &store[..]].concat());
    [store, seal].concat()
}

/// Writes the client's files. The server has a certificate for `name`, and wants one in return.
fn mutual_tls(sandbox: &Sandbox, name: &str) -> Arc<rustls::ServerConfig> {
    let authority = |name: &str| {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(rcgen::DnType::CommonName, name);
        CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
    };
    let ours = authority("ours");
    let [(server, server_key), (client, client_key)] = [name, "client"].map(|name| {
        let key = KeyPair::generate().unwrap();
        (CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, &ours).unwrap(), key)
    });
    sandbox.write("ca.pem", ours.pem().replace('\n', "\r\n"));
    sandbox.write("other.pem", authority("other").pem());
    sandbox.write("server.pem", server.pem());
    sandbox.write("client.pem", client.pem() + &client_key.serialize_pem());
    let mut store = KeyStore::new();
    let certificate = |der| p12_keystore::Certificate::from_der(der).unwrap();
    let key = PrivateKey::from_der(&client_key.serialize_der()).unwrap();
    store.add_entry(
        "me",
        KeyStoreEntry::PrivateKeyChain(PrivateKeyChain::new(
            vec![1],
            key,
            [certificate(client.der())],
        )),
    );
    store.add_entry("ca", KeyStoreEntry::Certificate(certificate(ours.der())));
    sandbox.write("both.p12", store.writer(PASSWORD).write().unwrap());
    sandbox.write("open.p12", store.writer("").write().unwrap());
    sandbox.write("trust.jks", jks(ours.der(), None));
    sandbox.write("key.jks", jks(client.der(), Some(&client_key.serialize_der())));
    std::fs::create_dir(sandbox.path("authorities")).unwrap();
    sandbox.write("authorities/README", "These are trusted.");
    for (target, link) in [("../ca.pem", "1a2b.0"), ("../other.pem", "3c4d.0"), ("gone", "5e6f.0")]
    {
        std::os::unix::fs::symlink(target, sandbox.path("authorities").join(link)).unwrap();
    }

    let mut roots = rustls::RootCertStore::empty();
    roots.add(ours.der().clone()).unwrap();
    #[allow(deprecated, reason = "the client uses ring too")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let verifier = WebPkiClientVerifier::builder_with_provider(Arc::new(roots), provider.clone());
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(verifier.build().unwrap())
        .with_single_cert(
            vec![server.der().clone()],
            server_key.serialize_der().try_into().unwrap(),
        );
    Arc::new(config.unwrap())
}

fn secured(sandbox: &Sandbox, name: &str) -> Gateway {
    Gateway {
        tls: Some(mutual_tls(sandbox, name)),
        login: Some(Arc::new(Login::plain("alice", PASSWORD))),
        ..Default::default()
    }
}

/// Later lines override earlier ones.
fn configure(sandbox: &Sandbox, changes: &str) {
    let working = format!(
        "security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\nssl.truststore.location=ca.pem\nssl.keystore.location=client.pem\n\
         sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \\\n  \
         username=\"alice\" \\\n  password=\"{PASSWORD}\";\n"
    );
    sandbox.write("c.properties", working + changes);
}

#[test]
fn mutual_tls_and_sasl_work_from_each_kind_of_store_and_no_secret_is_kept() {
    let sandbox = Sandbox::new();
    let (_server, address) = secured(&sandbox, "127.0.0.1").start(&sandbox);
    let pkcs12 = ["truststore", "keystore"]
        .map(|kind| format!("ssl.{kind}.location=both.p12\nssl.{kind}.password={PASSWORD}\n"))
        .concat();
    let inline = format!(
        "ssl.truststore.location=\nssl.truststore.certificates={}",
        sandbox.read("ca.pem").replace("\r\n", " \\\n")
    );
    let stray = format!("{PASSWORD}\nbuffer.memory=1\nsasl.oauth.secret={PASSWORD}");
    let jks = format!(
        "ssl.truststore.location=trust.jks\nssl.keystore.location=key.jks\n\
         ssl.keystore.password={PASSWORD}\nssl.key.password=key s3cr3t"
    );
    for changes in [
        &pkcs12,
        "ssl.truststore.location=open.p12\nssl.keystore.location=open.p12",
        &jks,
        &inline,
        "ssl.truststore.location=server.pem",
        "ssl.truststore.location=\nssl.ca.location=authorities",
        &stray,
    ] {
        configure(&sandbox, changes);
        let output = sandbox.spawn(&format!("{RUN} {address} --out out")).finish();
        assert!(output.status.success(), "{output:?}");
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(
            !(said + &sandbox.read("out/result.json") + &sandbox.read("out/report.html"))
                .contains("s3cr3t")
        );
    }
    let result: serde_json::Value = serde_json::from_str(&sandbox.read("out/result.json")).unwrap();
    assert_all_arrived(&result);
    assert_eq!(result["cluster"]["security"], "SASL_SSL, PLAIN");
    assert_eq!(
        result["ignored_settings"],
        serde_json::json!(["buffer.memory", "sasl.oauth.secret", "line 8 of c.properties"])
    );
}

#[test]
fn each_mistake_in_security_is_named() {
    let sandbox = Sandbox::new();
    let (_server, address) = secured(&sandbox, "127.0.0.1").start(&sandbox);
    sandbox.write("old store.jceks", b"\xce\xce\xce\xce\0\0\0\x02");
    sandbox.write("cut.jks", &std::fs::read(sandbox.path("key.jks")).unwrap()[..300]);
    std::fs::create_dir(sandbox.path("empty")).unwrap();
    for (changes, cause, cure) in [
        ("sasl.password=s3cr3t but wrong", "refused the user name or password", "correct them"),
        (
            "sasl.mechanism=scram-sha-512",
            "does not offer SCRAM-SHA-512, only PLAIN",
            "sasl.mechanism",
        ),
        ("sasl.mechanism=GSSAPI", "GSSAPI is not supported", "OAUTHBEARER"),
        ("sasl.jaas.config=x required username=\"s3cr3t\";", "needs a password", "sasl.password"),
        (
            "sasl.mechanism=PLAIN \\\nsasl.password=s3cr3t",
            "runs on into another",
            "line of its own",
        ),
        (
            "ssl.truststore.location=a ssl.key.password=s3cr3t",
            "runs on into another",
            "line of its own",
        ),
        ("security.protocol=SSL", "as a listener with SASL does", "SASL_SSL"),
        ("security.protocol=SASL_PLAINTEXT", "expects TLS", "SASL_SSL"),
        (
            "ssl.truststore.location=other.pem",
            "untrusted TLS certificate",
            "ssl.truststore.location",
        ),
        ("ssl.keystore.location=", "client certificate", "ssl.keystore.location"),
        ("ssl.keystore.location=ca.pem", "holds no private key", "PEM or PKCS#12"),
        (
            "ssl.keystore.location=both.p12\nssl.keystore.password=s3cr3t",
            "password is wrong",
            "correct it",
        ),
        (
            "ssl.truststore.location=old store.jceks",
            "JCEKS",
            "keytool -importkeystore -srckeystore 'old store.jceks'",
        ),
        ("ssl.truststore.location=both.p12", "password is wrong or missing", "correct it"),
        (
            "ssl.truststore.location=trust.jks\nssl.truststore.password=s3cr3t",
            "password is wrong",
            "correct it",
        ),
        ("ssl.keystore.location=key.jks", "(ssl.key.password) cannot be opened", "correct it"),
        ("ssl.keystore.location=trust.jks", "holds no certificate", "JKS"),
        ("ssl.keystore.location=cut.jks", "cut short or damaged", "keytool"),
        ("ssl.truststore.location=\nssl.ca.location=empty", "no file in it has", "ssl.ca.location"),
    ] {
        configure(&sandbox, changes);
        let output = sandbox.spawn(&format!("{RUN} {address} --timeout 1s")).finish();
        assert_refusal(&output, cause, cure);
        assert!(!String::from_utf8_lossy(&output.stderr).contains("s3cr3t"));
    }
}

#[test]
fn a_plain_session_is_renewed_before_it_expires() {
    assert_is_renewed(Login::plain("alice", PASSWORD));
}

#[test]
fn a_scram_session_is_renewed_before_it_expires() {
    assert_is_renewed(Login::scram(PASSWORD));
}

fn assert_is_renewed(login: Login) {
    let sandbox = Sandbox::new();
    let properties = format!(
        "sasl.mechanism={}\nsasl.username=alice\nsasl.password={PASSWORD}",
        login.mechanism
    );
    login.assert_is_renewed(&sandbox, &properties);
}

#[test]
fn a_certificate_must_be_for_the_host_unless_that_check_is_off() {
    let sandbox = Sandbox::new();
    let (_server, address) = secured(&sandbox, "elsewhere.example").start(&sandbox);
    let attempt = |changes| {
        configure(&sandbox, changes);
        sandbox.spawn(&format!("{RUN} {address} --out out")).finish()
    };
    assert_refusal(&attempt(""), "for another name", "subjectAltName");
    assert!(attempt("ssl.endpoint.identification.algorithm=").status.success());
    assert_refusal(
        &attempt("ssl.endpoint.identification.algorithm=\nssl.truststore.location=other.pem"),
        "untrusted",
        "truststore",
    );
}

#[test]
fn a_port_that_is_not_what_it_was_taken_for_is_named() {
    let sandbox = Sandbox::new();
    let refusal = |address: &str, changes, cause, cure| {
        sandbox.write("c.properties", changes);
        assert_refusal(
            &sandbox.spawn(&format!("{RUN} {address} --timeout 1s")).finish(),
            cause,
            cure,
        );
    };
    let listen = || {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        (listener.local_addr().unwrap().to_string(), listener)
    };
    let (web, listener) = listen();
    let answering = std::thread::spawn(move || {
        let (mut client, _) = listener.accept().unwrap();
        client.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").unwrap();
        client
    });
    refusal(&web, "", "it speaks HTTP", "check the port");
    answering.join().unwrap();
    let (mute, _listener) = listen();
    refusal(&mute, "", "did not answer within", "Kafka broker");

    // Bound and not listening, so that nobody else can be there.
    let closed = rustix::net::socket(
        rustix::net::AddressFamily::INET,
        rustix::net::SocketType::STREAM,
        None,
    )
    .unwrap();
    rustix::net::bind(&closed, &"127.0.0.1:0".parse::<std::net::SocketAddr>().unwrap()).unwrap();
    let nowhere =
        std::net::SocketAddr::try_from(rustix::net::getsockname(&closed).unwrap()).unwrap();
    let (_server, address) =
        sandbox.serve(&format!("--data-dir data --retention 64MiB --advertise {nowhere}"));
    refusal(&address, "", "the advertised address of broker 0", "advertised.listeners");
    refusal(&address, "security.protocol=SSL", "hung up", "listener with TLS");
    let plain =
        "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.username=a\nsasl.password=b";
    refusal(&address, plain, "has no SASL", "security.protocol");
}
