//! The client's side of one SASL exchange. It has no socket.
//!
//! An error here follows the broker's address in a message, and ends with the cure.

use std::sync::Arc;
use std::time::Instant;

use linerate_wire::ErrorCode;
use rsasl::prelude::{Mechname, SASLClient, Session};

use super::sasl::Sasl;

/// Kafka allows 16,384 SCRAM iterations. Hashing cannot be interrupted, so a huge count would hang
/// the client.
const ITERATIONS_MAX: u64 = 100_000;

pub(crate) struct Message {
    pub(crate) token: Vec<u8>,
    /// The client sends no other, so ordinary requests may follow it.
    pub(crate) is_last: bool,
}

pub(crate) struct Exchange {
    mechanism: &'static str,
    session: Session,
    is_finished: bool,
}

impl Sasl {
    /// Waits until [`Self::begin`] has what it needs.
    pub(crate) async fn prepare(&self, _deadline: Instant) -> Result<(), String> {
        Ok(())
    }

    /// It never waits.
    pub(crate) fn begin(&self, _host: &str) -> Result<Exchange, String> {
        let mechanism = self.mechanism();
        let name = Mechname::parse(mechanism.as_bytes()).expect("the names are valid");
        let session = SASLClient::new(Arc::clone(&self.credentials)).start_suggested(&[name]);
        let session = session.expect("these mechanisms are built in");
        Ok(Exchange { mechanism, session, is_finished: false })
    }
}

impl Exchange {
    /// The next message, given the broker's answer to the last. `None` once the login is complete.
    pub(crate) fn step(&mut self, challenge: Option<&[u8]>) -> Result<Option<Message>, String> {
        if self.is_finished {
            return Ok(None);
        }
        if challenge.is_some_and(has_too_many_iterations) {
            return Err(format!(
                "asks for over {ITERATIONS_MAX} SCRAM iterations; check that this is the right broker"
            ));
        }
        let mut token = Vec::new();
        let state = self.session.step(challenge, &mut token).map_err(|_| {
            format!(
                "and linerate could not complete {}; check that the user name and password \
                 are printable text, and that this is the right broker",
                self.mechanism
            )
        })?;
        self.is_finished = state.is_finished();
        // SCRAM has two messages, and then checks the broker's last answer.
        let is_last = self.is_finished || challenge.is_some();
        Ok(state.has_sent_message().then_some(Message { token, is_last }))
    }

    /// The broker's own message is left out, since it could repeat the password.
    pub(crate) fn refusal(&self, error: ErrorCode) -> String {
        format!(
            "refused the user name or password ({} authentication failed: {error}); \
             correct them in the client configuration",
            self.mechanism
        )
    }
}

fn has_too_many_iterations(challenge: &[u8]) -> bool {
    let text = String::from_utf8_lossy(challenge);
    text.split(',')
        .filter_map(|field| field.strip_prefix("i=")?.parse::<u64>().ok())
        .any(|count| count > ITERATIONS_MAX)
}
