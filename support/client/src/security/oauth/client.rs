//! OAuth 2's client credentials grant (RFC 6749, section 4.4).

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::{AsciiSet, utf8_percent_encode};
use ureq::http::Method;

use super::token;
use crate::security::fetch::{FetchError, Fetched};
use crate::security::http::{Endpoint, FORM, RESERVED, encode};
use crate::security::tls::Tls;

const ROLE: &str = "the token endpoint";
const ERROR_CODES: [&str; 6] = [
    "invalid_client",
    "invalid_grant",
    "invalid_request",
    "invalid_scope",
    "unauthorized_client",
    "unsupported_grant_type",
];
/// By default Java sends the scope as it is, so a file may hold one that is encoded already.
const RESERVED_UNLESS_ENCODED: &AsciiSet = &RESERVED.remove(b'%').remove(b'+');

/// A client of an OAuth token endpoint. It holds a secret, and so is not `Debug`.
pub struct OAuthClient {
    url: String,
    id: String,
    secret: String,
    pub scope: Option<String>,
    pub audience: Option<String>,
    /// Whether to URL-encode the id and the secret. The RFC says to, but not all providers decode them.
    pub is_url_encoded: bool,
    /// `None` trusts the system's authorities.
    pub tls: Option<Tls>,
}

impl OAuthClient {
    /// It only checks the URL. The error names its cause and its cure.
    pub fn new(url: String, id: String, secret: String) -> Result<Self, String> {
        Endpoint::new(ROLE, &url).map_err(|error| error.reason)?;
        Ok(Self { url, id, secret, scope: None, audience: None, is_url_encoded: false, tls: None })
    }

    pub(super) fn fetch(&self) -> Result<Fetched<String>, FetchError> {
        let mut endpoint = Endpoint::new(ROLE, &self.url)?;
        endpoint.tls = self.tls.as_ref();
        let authorization = self.authorization();
        let headers = [FORM, ("accept", "application/json"), ("authorization", &authorization)];
        let response = endpoint.send(Method::POST, &headers, &self.form())?;
        let name = endpoint.name();
        let summary = response.summary(&ERROR_CODES);
        match response.status {
            200..300 => token::parse_json(&response.body)
                .ok_or_else(|| format!("{name} sent no access_token; check its URL")),
            400 | 401 | 403 => Err(format!(
                "{name} refused ({summary}); check the client id, the secret and the scope"
            )),
            _ => Err(format!("{name} gave no token ({summary}); check the path of its URL")),
        }
        .map_err(FetchError::lasting)
    }

    fn authorization(&self) -> String {
        let pair = match self.is_url_encoded {
            true => format!("{}:{}", encode(&self.id), encode(&self.secret)),
            false => format!("{}:{}", self.id, self.secret),
        };
        format!("Basic {}", BASE64_STANDARD.encode(pair))
    }

    fn form(&self) -> String {
        let reserved = if self.is_url_encoded { RESERVED } else { RESERVED_UNLESS_ENCODED };
        let mut form = "grant_type=client_credentials".to_owned();
        for (key, value) in [("scope", &self.scope), ("audience", &self.audience)] {
            if let Some(value) = value {
                form += &format!("&{key}={}", utf8_percent_encode(value, reserved));
            }
        }
        form
    }
}
