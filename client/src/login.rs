//! The SASL exchange on a new connection.

use std::sync::Arc;

use linerate_wire::ErrorCode;
use linerate_wire::messages::{SaslAuthenticateRequest, SaslHandshakeRequest};
use rsasl::prelude::{Mechname, SASLClient};

use crate::connection::{Connection, Reply};
use crate::error::ClientError;
use crate::security::Sasl;

impl Sasl {
    pub(crate) async fn log_in(&self, connection: &mut Connection) -> Result<(), ClientError> {
        match self.authenticate(connection).await? {
            Ok(()) => Ok(()),
            Err(reason) => Err(connection.broker().denied(reason)),
        }
    }

    /// The inner error says why the login failed, and how to fix it.
    async fn authenticate(
        &self,
        connection: &mut Connection,
    ) -> Result<Result<(), String>, ClientError> {
        let (mechanism, mut reply) = (self.mechanism(), Reply::default());
        let offer = connection.call(&SaslHandshakeRequest { mechanism }, &mut reply).await?;
        match offer.error {
            ErrorCode::NONE => {}
            ErrorCode::UNSUPPORTED_SASL_MECHANISM => {
                let offered = offer.mechanisms.join(", ");
                return Ok(Err(format!(
                    "does not offer {mechanism}, only {offered}; change sasl.mechanism"
                )));
            }
            error => {
                return Ok(Err(format!(
                    "has no SASL on this port ({error}); change security.protocol, or the port"
                )));
            }
        }
        let name = Mechname::parse(mechanism.as_bytes()).expect("the names are valid");
        let session = SASLClient::new(Arc::clone(&self.credentials)).start_suggested(&[name]);
        let (mut session, mut challenge) = (session.expect("these mechanisms are built in"), None);
        loop {
            let mut token = Vec::new();
            let Ok(state) = session.step(challenge.as_deref(), &mut token) else {
                return Ok(Err(format!(
                    "and linerate could not complete {mechanism}; check that the user name and password \
                     are printable text, and that this is the right broker"
                )));
            };
            if state.has_sent_message() {
                let answer =
                    connection.call(&SaslAuthenticateRequest { token: &token }, &mut reply).await?;
                // The broker's error message is left out, since it could repeat the password.
                if answer.error != ErrorCode::NONE {
                    return Ok(Err(format!(
                        "refused the user name or password ({mechanism} authentication failed: {}); \
                         correct them in the client configuration",
                        answer.error
                    )));
                }
                if has_too_many_iterations(answer.token) {
                    return Ok(Err(format!(
                        "asks for over {ITERATIONS_MAX} SCRAM iterations; check that this is the right broker"
                    )));
                }
                challenge = Some(answer.token.to_vec());
            }
            if state.is_finished() {
                return Ok(Ok(()));
            }
        }
    }
}

/// Kafka allows 16,384 SCRAM iterations. Hashing cannot be interrupted, so a huge count would hang
/// the client.
const ITERATIONS_MAX: u64 = 100_000;

fn has_too_many_iterations(challenge: &[u8]) -> bool {
    let text = String::from_utf8_lossy(challenge);
    text.split(',')
        .filter_map(|field| field.strip_prefix("i=")?.parse::<u64>().ok())
        .any(|count| count > ITERATIONS_MAX)
}
