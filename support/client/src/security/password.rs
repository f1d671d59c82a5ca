//! The steps of PLAIN and SCRAM.

use std::sync::Arc;

use rsasl::prelude::{Mechname, SASLClient, SASLConfig, Session};

/// Kafka allows 16,384 SCRAM iterations. Hashing cannot be interrupted, so a huge count would hang
/// the client.
const ITERATIONS_MAX: u64 = 100_000;

pub(super) struct PasswordLogin {
    mechanism: &'static str,
    session: Session,
    pub(super) is_finished: bool,
}

impl PasswordLogin {
    pub(super) fn new(mechanism: &'static str, config: &Arc<SASLConfig>) -> Self {
        let name = Mechname::parse(mechanism.as_bytes()).expect("the names are valid");
        let session = SASLClient::new(Arc::clone(config)).start_suggested(&[name]);
        let session = session.expect("these mechanisms are built in");
        Self { mechanism, session, is_finished: false }
    }

    /// What to send next, if anything.
    pub(super) fn step(&mut self, challenge: Option<&[u8]>) -> Result<Option<Vec<u8>>, String> {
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
        Ok(state.has_sent_message().then_some(token))
    }
}

fn has_too_many_iterations(challenge: &[u8]) -> bool {
    let text = String::from_utf8_lossy(challenge);
    text.split(',')
        .filter_map(|field| field.strip_prefix("i=")?.parse::<u64>().ok())
        .any(|count| count > ITERATIONS_MAX)
}
