//! Tells S3's failures apart by their status and code. The rest of an error's text has the object's
//! key in it, which may hold any word.

use std::error::Error as StdError;
use std::io;

use object_store::Error;
use object_store::client::{HttpError, HttpErrorKind};

use crate::error::{outage, refusal, with_sources};

/// The name under which a failure to find credentials travels through the client.
pub(super) const CREDENTIALS: &str = "credentials";
/// These pass, though their status is below 500.
const PASSING_CODES: [&str; 7] = [
    "ConditionalRequestConflict",
    "OperationAborted",
    "RequestTimeout",
    "IncompleteBody",
    "BadDigest",
    "SlowDown",
    "InternalError",
];
const EXPIRY_CODES: [&str; 2] = ["ExpiredToken", "TokenRefreshRequired"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Meaning {
    /// The object is not there.
    Missing,
    /// The object of a conditional write is there.
    Exists,
    /// The same request may well succeed, and the client has not tried that.
    Passing,
    /// It may succeed with credentials that are looked up again.
    Expired,
    /// The client has tried again in vain.
    Outage,
    /// With its cure.
    Refused(&'static str),
}

pub(super) struct Failure {
    pub(super) meaning: Meaning,
    /// The store did not take the credentials, which may have been replaced since.
    pub(super) is_about_keys: bool,
    cause: String,
}

impl From<Failure> for io::Error {
    fn from(Failure { meaning, cause, .. }: Failure) -> Self {
        match meaning {
            Meaning::Passing | Meaning::Expired | Meaning::Outage => outage(cause),
            Meaning::Refused(cure) => refusal(cause, cure),
            Meaning::Missing | Meaning::Exists => refusal(cause, CHECK_SETTINGS),
        }
    }
}

const CHECK_SETTINGS: &str = "check the bucket's settings and the AWS_* variables";
const SET_REGION: &str = "set AWS_REGION to the bucket's region";

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let causes =
            Vec::from_iter(std::iter::successors(Some(&error as &dyn StdError), |cause| {
                cause_of(*cause)
            }));
        let innermost = causes[causes.len() - 1].to_string();
        // The client gives the status and the body of a reply only as text.
        if let Some(reply) = innermost.strip_prefix("Server returned ") {
            return Self::of_reply(reply);
        }
        let is_untrusted = |cause: &&(dyn StdError + 'static)| {
            matches!(cause.downcast_ref(), Some(rustls::Error::InvalidCertificate(_)))
        };
        let is_broken = |cause: &&(dyn StdError + 'static)| {
            let kind = cause.downcast_ref().map(HttpError::kind);
            kind.is_some_and(|kind| {
                !matches!(kind, HttpErrorKind::Connect | HttpErrorKind::Timeout)
            })
        };
        let meaning = match error {
            Error::Generic { store: CREDENTIALS, .. } => Meaning::Outage,
            _ if causes.iter().any(is_untrusted) => {
                Meaning::Refused("name the certificate of its issuer in SSL_CERT_FILE")
            }
            _ if innermost.starts_with("Received redirect") => Meaning::Refused(SET_REGION),
            // The client does not repeat a conditional write on a connection that broke. We can, since
            // a writer knows its own entry.
            Error::Generic { .. } if causes.iter().any(is_broken) => Meaning::Passing,
            Error::Generic { .. } => Meaning::Outage,
            _ => Meaning::Refused(CHECK_SETTINGS),
        };
        // Before this come the client's own counts of tries.
        let of_network = causes.iter().find(|cause| cause.is::<HttpError>());
        let cause = with_sources(*of_network.unwrap_or(&causes[0]));
        let cause = cause.trim_start_matches("HTTP error: ").to_owned();
        Self { meaning, is_about_keys: false, cause }
    }
}

/// An I/O error's `source` passes over the error that it wraps.
fn cause_of<'a>(error: &'a (dyn StdError + 'static)) -> Option<&'a (dyn StdError + 'static)> {
    match error.downcast_ref::<io::Error>() {
        Some(error) => Some(error.get_ref()?),
        None => error.source(),
    }
}

impl Failure {
    fn of_reply(reply: &str) -> Self {
        let between =
            |start: &str, end: char| Some(reply.split_once(start)?.1.split(end).next()?.trim());
        let status = reply
            .strip_prefix("non-2xx status code: ")
            .and_then(|rest| rest.get(..3)?.parse().ok());
        // A copy can fail inside a reply of 200.
        let status: u16 = status.unwrap_or(200);
        let code = between("<Code>", '<').unwrap_or_default();
        let meaning = match (status, code) {
            _ if PASSING_CODES.contains(&code) && status < 500 => Meaning::Passing,
            // The reply to a HEAD has no body, and so no code.
            (400, "") => Meaning::Expired,
            _ if EXPIRY_CODES.contains(&code) => Meaning::Expired,
            (_, "NoSuchBucket") => Meaning::Refused("create the bucket, or correct its name"),
            (301, _) | (_, "AuthorizationHeaderMalformed") => Meaning::Refused(SET_REGION),
            (_, "RequestTimeTooSkewed") => Meaning::Refused("correct this machine's clock"),
            (404, _) => Meaning::Missing,
            (304 | 412, _) => Meaning::Exists,
            (409, "") => Meaning::Passing,
            (401 | 403, _) => {
                Meaning::Refused("give credentials that may list, get, put and delete there")
            }
            (501, _) => Meaning::Refused("use a store that has conditional writes and copies"),
            (507, _) => Meaning::Refused("make room"),
            (200 | 408 | 429 | 500.., _) => Meaning::Outage,
            _ => Meaning::Refused(CHECK_SETTINGS),
        };
        // The rest of a reply can repeat the request, with its session token.
        let cause = match (code, between("<Message>", '<')) {
            ("", _) => format!("it answered with the status {status}"),
            (_, message) => {
                format!("{code}: {}", message.unwrap_or_default().trim_end_matches('.'))
            }
        };
        let is_about_keys = meaning == Meaning::Expired || status == 403 || code == "InvalidToken";
        Self { meaning, is_about_keys, cause }
    }
}
