//! AWS credentials, and the replies that hold them.

use jiff::Timestamp;
use serde_json::Value;

/// It holds secrets, and so is not `Debug`.
pub(super) struct Keys {
    pub(super) id: String,
    pub(super) secret: String,
    pub(super) session_token: Option<String>,
    pub(super) expires_at: Option<Timestamp>,
}

impl Keys {
    /// `None` unless both the id and the secret are there.
    pub(super) fn from_parts([id, secret, session_token]: [Option<String>; 3]) -> Option<Self> {
        Some(Self { id: id?, secret: secret?, session_token, expires_at: None })
    }

    /// From a credential process or a metadata service.
    pub(super) fn from_json(text: &str) -> Option<Self> {
        let reply: Value = serde_json::from_str(text).ok()?;
        Self::from_fields(|name| reply[name].as_str())
    }

    /// From STS. These values never hold a character that XML escapes.
    pub(super) fn from_xml(text: &str) -> Option<Self> {
        Self::from_fields(|name| Some(text.split_once(&format!("<{name}>"))?.1.split_once('<')?.0))
    }

    fn from_fields<'a>(field: impl Fn(&str) -> Option<&'a str>) -> Option<Self> {
        let text =
            |name| field(name).map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned);
        Some(Self {
            id: text("AccessKeyId")?,
            secret: text("SecretAccessKey")?,
            session_token: text("SessionToken").or(text("Token")),
            expires_at: text("Expiration").and_then(|time| time.parse().ok()),
        })
    }
}
