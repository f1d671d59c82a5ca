//! The client's side of one SASL exchange. It has no socket.
//!
//! An error here follows the broker's address in a message, and ends with the cure.

use std::fmt::Display;
use std::time::Instant;

use jiff::Timestamp;
use linerate_wire::ErrorCode;

use super::oauth::login_message;
use super::password::PasswordLogin;
use super::sasl::{Credentials, Sasl};

pub(crate) struct Message {
    pub(crate) token: Vec<u8>,
    /// The client sends no other, so ordinary requests may follow it.
    pub(crate) is_last: bool,
}

pub(crate) struct Exchange {
    mechanism: &'static str,
    steps: Steps,
    advice: &'static Advice,
}

enum Steps {
    Password(PasswordLogin),
    /// The only message, until it is sent.
    Single(Option<Vec<u8>>),
}

/// What to say if the broker refuses.
struct Advice {
    refused: &'static str,
    cure: &'static str,
}

const PASSWORD: Advice = Advice {
    refused: "the user name or password",
    cure: "correct them in the client configuration",
};
const TOKEN: Advice = Advice {
    refused: "the token",
    cure: "check its issuer, audience and scope, and the SASL extensions",
};
const EXPIRED_TOKEN: Advice = Advice {
    refused: "the token, which has expired",
    cure: "supply a new one, or check this machine's clock",
};
const AWS: Advice = Advice {
    refused: "the AWS credentials",
    cure: "check the region and this machine's clock, and that their IAM policy allows kafka-cluster:Connect",
};

impl Sasl {
    /// Waits until [`Self::begin`] has what it needs.
    pub(crate) async fn prepare(&self, deadline: Instant) -> Result<(), String> {
        match &self.credentials {
            Credentials::Password(_) => Ok(()),
            Credentials::Token { tokens, .. } => tokens.wait(deadline).await,
            Credentials::Aws(signers) => signers.wait(deadline).await,
        }
    }

    /// It never waits.
    pub(crate) fn begin(&self, host: &str) -> Result<Exchange, String> {
        let mechanism = self.mechanism();
        let (steps, advice) = match &self.credentials {
            Credentials::Password(config) => {
                (Steps::Password(PasswordLogin::new(mechanism, config)), &PASSWORD)
            }
            Credentials::Token { tokens, extensions } => {
                let message = login_message(&tokens.current()?, extensions);
                let advice = if tokens.has_expired() { &EXPIRED_TOKEN } else { &TOKEN };
                (Steps::Single(Some(message)), advice)
            }
            Credentials::Aws(signers) => {
                let signer = signers.current()?;
                let now = Timestamp::now();
                let message = match mechanism {
                    Self::OAUTHBEARER => login_message(&signer.token(host, now)?, &[]),
                    _ => signer.payload(host, now)?,
                };
                (Steps::Single(Some(message)), &AWS)
            }
        };
        Ok(Exchange { mechanism, steps, advice })
    }
}

impl Exchange {
    /// The next message, given the broker's answer to the last. `None` once the login is complete.
    pub(crate) fn step(&mut self, challenge: Option<&[u8]>) -> Result<Option<Message>, String> {
        // OAUTHBEARER refuses with a challenge, and without an error code.
        if self.mechanism == Sasl::OAUTHBEARER && challenge.is_some_and(|text| !text.is_empty()) {
            return Err(self.refusal_with(oauth_status(challenge.unwrap_or_default())));
        }
        let (token, is_last) = match &mut self.steps {
            // SCRAM has two messages, and then checks the broker's last answer.
            Steps::Password(login) => {
                (login.step(challenge)?, login.is_finished || challenge.is_some())
            }
            Steps::Single(message) => (message.take(), true),
        };
        Ok(token.map(|token| Message { token, is_last }))
    }

    /// The broker's own message is left out, since it could repeat the password.
    pub(crate) fn refusal(&self, error: ErrorCode) -> String {
        self.refusal_with(error)
    }

    fn refusal_with(&self, cause: impl Display) -> String {
        let Advice { refused, cure } = self.advice;
        format!("refused {refused} ({} authentication failed: {cause}); {cure}", self.mechanism)
    }
}

/// Only the statuses of RFC 6750 are repeated.
fn oauth_status(challenge: &[u8]) -> &'static str {
    let text = String::from_utf8_lossy(challenge);
    let known = ["invalid_token", "insufficient_scope", "invalid_request"];
    known.into_iter().find(|status| text.contains(status)).unwrap_or("an unknown status")
}
