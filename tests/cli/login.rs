//! The gateway's side of SASL, with sessions that expire.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use linerate_wire::messages::*;
use linerate_wire::{Api, ErrorCode, RequestFrame, encode_response};
use ring::{digest, hmac, pbkdf2};

use crate::gateway::Gateway;
use crate::support::{Sandbox, assert_all_arrived};

/// A request that left in time may be read this late on a busy machine.
const GRACE: Duration = Duration::from_millis(1500);

/// Whether to accept the client's message.
type Check = dyn Fn(&str) -> bool + Send + Sync;

enum Proof {
    Message(Box<Check>),
    Scram { password: String },
}

pub struct Login {
    pub mechanism: &'static str,
    proof: Proof,
    session_lifetime: Option<Duration>,
    /// The most logins that one connection has made.
    most_logins: AtomicUsize,
}

impl Login {
    fn with(mechanism: &'static str, proof: Proof) -> Self {
        Self { mechanism, proof, session_lifetime: None, most_logins: AtomicUsize::new(0) }
    }

    /// For a mechanism of one message.
    pub fn new(
        mechanism: &'static str,
        check: impl Fn(&str) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self::with(mechanism, Proof::Message(Box::new(check)))
    }

    pub fn plain(user: &str, password: &str) -> Self {
        let expected = format!("\0{user}\0{password}");
        Self::new("PLAIN", move |message| message == expected)
    }

    pub fn scram(password: &str) -> Self {
        Self::with("SCRAM-SHA-256", Proof::Scram { password: password.to_owned() })
    }

    /// Runs for several short sessions. Nothing may be lost or sent again.
    pub fn assert_is_renewed(self, sandbox: &Sandbox, properties: &str) {
        let login = Arc::new(Self { session_lifetime: Some(Duration::from_millis(1500)), ..self });
        let gateway = Gateway { login: Some(Arc::clone(&login)), ..Default::default() };
        let (_server, address) = gateway.start(sandbox);
        sandbox.write("c.properties", format!("security.protocol=SASL_PLAINTEXT\n{properties}"));
        let run = "run --duration 5s --warmup 0s --rate 500/s --producers 2 --acks all";
        let result = sandbox.run(
            &format!("{run} --client-config c.properties --brokers {address}"),
            "out",
            0,
        );
        assert_all_arrived(&result);
        assert_eq!(result["generator"]["retried"], 0);
        assert!(login.most_logins.load(Ordering::Relaxed) >= 3);
    }
}

/// The state of one connection.
pub struct Session<'a> {
    login: &'a Login,
    logins: usize,
    /// `None` before a login, and during one: a broker then takes no other request.
    began: Option<Instant>,
    /// SCRAM's messages so far.
    transcript: Option<String>,
}

impl<'a> Session<'a> {
    pub fn new(login: &'a Login) -> Self {
        Self { login, logins: 0, began: None, transcript: None }
    }

    pub fn is_open(&self) -> bool {
        let lifetime = self.login.session_lifetime;
        self.began
            .is_some_and(|began| lifetime.is_none_or(|lifetime| began.elapsed() < lifetime + GRACE))
    }

    pub fn answer(&mut self, request: &RequestFrame<'_>, out: &mut Vec<u8>) {
        let mechanism = self.login.mechanism;
        if request.header.api == Api::SaslHandshake {
            self.began = None;
            let error = match request.body::<SaslHandshakeRequest>().unwrap().mechanism == mechanism
            {
                true => ErrorCode::NONE,
                false => ErrorCode::UNSUPPORTED_SASL_MECHANISM,
            };
            let response = SaslHandshakeResponse { error, mechanisms: vec![mechanism] };
            encode_response(out, request.header, &response);
            return;
        }
        let message = request.body::<SaslAuthenticateRequest>().unwrap().token;
        let challenge = self.step(str::from_utf8(message).unwrap());
        let lifetime = self.began.and(self.login.session_lifetime).unwrap_or_default();
        let response = SaslAuthenticateResponse {
            error: if challenge.is_some() {
                ErrorCode::NONE
            } else {
                ErrorCode::SASL_AUTHENTICATION_FAILED
            },
            // A careless broker might repeat the secret.
            error_message: str::from_utf8(message).ok(),
            token: challenge.as_deref().unwrap_or_default().as_bytes(),
            session_lifetime_ms: lifetime.as_millis() as i64,
        };
        encode_response(out, request.header, &response);
    }

    /// `None` refuses with an error code.
    fn step(&mut self, message: &str) -> Option<String> {
        let last_answer = match (&self.login.proof, self.login.mechanism, self.transcript.take()) {
            (Proof::Message(check), "OAUTHBEARER", _) if !check(message) => {
                return Some(format!(r#"{{"status":"invalid_token","saw":{message:?}}}"#));
            }
            (Proof::Message(check), "AWS_MSK_IAM", _) => {
                check(message).then(|| r#"{"version":"2020_10_22","request-id":"1"}"#.to_owned())?
            }
            (Proof::Message(check), ..) => check(message).then(String::new)?,
            (Proof::Scram { .. }, _, None) => {
                let bare = message.strip_prefix("n,,")?;
                let salt = BASE64_STANDARD.encode("salt");
                let challenge = format!("r={}more,s={salt},i=4096", bare.split_once(",r=")?.1);
                self.transcript = Some(format!("{bare},{challenge}"));
                return Some(challenge);
            }
            (Proof::Scram { password }, _, Some(transcript)) => {
                let (rest, proof) = message.rsplit_once(",p=")?;
                finish_scram(password, &format!("{transcript},{rest}"), proof)?
            }
        };
        self.began = Some(Instant::now());
        self.logins += 1;
        self.login.most_logins.fetch_max(self.logins, Ordering::Relaxed);
        Some(last_answer)
    }
}

/// The server's last message, if the proof is right (RFC 5802).
fn finish_scram(password: &str, transcript: &str, proof: &str) -> Option<String> {
    let sign = |key: &[u8], text: &str| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text.as_bytes()).as_ref().to_vec()
    };
    let mut salted = [0; 32];
    let iterations = 4096.try_into().unwrap();
    pbkdf2::derive(
        pbkdf2::PBKDF2_HMAC_SHA256,
        iterations,
        b"salt",
        password.as_bytes(),
        &mut salted,
    );
    let client_key = sign(&salted, "Client Key");
    let signature = sign(digest::digest(&digest::SHA256, &client_key).as_ref(), transcript);
    let expected = Vec::from_iter(client_key.iter().zip(signature).map(|(key, mask)| key ^ mask));
    let ours = BASE64_STANDARD.encode(sign(&sign(&salted, "Server Key"), transcript));
    (BASE64_STANDARD.encode(expected) == proof).then(|| format!("v={ours}"))
}
