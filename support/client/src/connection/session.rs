//! When a SASL session has to be renewed, and the state of a renewal (KIP-368).
//!
//! A broker closes a connection that sends an ordinary request after its session has expired. So,
//! as in Java's clients, the first request after most of the session goes behind a new login. A
//! broker serves a connection in order, so the request does not wait for the login's answers.

use std::time::{Duration, Instant};

use linerate_wire::messages::{SaslAuthenticateResponse, SaslHandshakeResponse};
use linerate_wire::{ErrorCode, RequestHeader};

use crate::security::{Exchange, Message};

/// A broker refuses to renew a session twice in a second, by its own clock.
const RENEWAL_GAP_MIN: Duration = Duration::from_millis(1100);

#[derive(Default)]
pub(super) struct Session {
    /// `None` if the session does not expire.
    renew_at: Option<Instant>,
    /// When the last renewal began. Its answer may be read much later, as at `acks=0`.
    login_began: Option<Instant>,
    pub(super) renewal: Option<Box<Renewal>>,
}

pub(super) struct Renewal {
    pub(super) exchange: Exchange,
    /// The requests that wait for the login's last message, if that has yet to be sent. The
    /// caller's limit on requests in flight bounds them.
    pub(super) held: Option<Held>,
}

#[derive(Default)]
pub(super) struct Held {
    pub(super) bytes: Vec<u8>,
    pub(super) headers: Vec<RequestHeader>,
}

impl Session {
    /// True once for each session.
    pub(super) fn take_is_due(&mut self) -> bool {
        let is_due = self.renew_at.take_if(|at| *at <= Instant::now()).is_some();
        if is_due {
            self.login_began = Some(Instant::now());
        }
        is_due
    }

    pub(super) fn held(&mut self) -> Option<&mut Held> {
        self.renewal.as_mut()?.held.as_mut()
    }

    /// The message to send next, or `None` if the login is complete.
    pub(super) fn take_answer(
        &mut self,
        exchange: &mut Exchange,
        answer: &SaslAuthenticateResponse<'_>,
    ) -> Result<Option<Message>, String> {
        if answer.error != ErrorCode::NONE {
            return Err(exchange.refusal(answer.error));
        }
        let next = exchange.step(Some(answer.token))?;
        if next.is_none() && answer.session_lifetime_ms > 0 {
            // The spread keeps thousands of connections from logging in at once.
            let lifetime = Duration::from_millis(answer.session_lifetime_ms as u64);
            let used = lifetime.mul_f64(0.7 + 0.15 * fastrand::f64());
            let began = self.login_began.unwrap_or_else(Instant::now);
            self.renew_at = began.checked_add(used.max(RENEWAL_GAP_MIN));
        }
        Ok(next)
    }
}

pub(super) fn check_offer(
    mechanism: &str,
    offer: &SaslHandshakeResponse<'_>,
) -> Result<(), String> {
    match offer.error {
        ErrorCode::NONE => Ok(()),
        ErrorCode::UNSUPPORTED_SASL_MECHANISM => {
            let offered = offer.mechanisms.join(", ");
            Err(format!("does not offer {mechanism}, only {offered}; change sasl.mechanism"))
        }
        error => Err(format!(
            "has no SASL on this port ({error}); change security.protocol, or the port"
        )),
    }
}
