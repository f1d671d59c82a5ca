//! Blocking HTTP requests that carry or return secrets.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::http::{Method, Request, Uri};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{ConnectProxyConnector, Connector, TcpConnector};
use ureq::{Agent, Error, Proxy, ProxyProtocol};

use super::fetch::{BYTES_MAX, FetchError};
use super::https::TlsConnector;
use super::tls::Tls;

pub(super) const USER_AGENT: &str = concat!("linerate/", env!("CARGO_PKG_VERSION"));
pub(super) const FORM: (&str, &str) = ("content-type", "application/x-www-form-urlencoded");
/// All but the unreserved characters of RFC 3986, which is also the rule of AWS's signatures.
pub(super) const RESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(super) struct Endpoint<'a> {
    /// Like "the token endpoint".
    role: &'static str,
    pub(super) uri: Uri,
    /// `None` trusts the system's authorities.
    pub(super) tls: Option<&'a Tls>,
    pub(super) time_limit: Duration,
}

pub(super) struct Response {
    pub(super) status: u16,
    pub(super) body: String,
}

impl Response {
    /// The status, and the first of `codes` that the body has. The rest of it may repeat a secret.
    pub(super) fn summary(&self, codes: &[&str]) -> String {
        match codes.iter().find(|code| self.body.contains(**code)) {
            Some(code) => format!("HTTP {}, {code}", self.status),
            None => format!("HTTP {}", self.status),
        }
    }
}

impl Endpoint<'_> {
    pub(super) fn new(role: &'static str, url: &str) -> Result<Self, FetchError> {
        let is_web =
            |uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.host().is_some();
        let uri = url.parse().ok().filter(is_web).ok_or_else(|| {
            FetchError::lasting(format!(
                "the URL of {role} is not valid; give it as https://HOST/PATH"
            ))
        })?;
        Ok(Self { role, uri, tls: None, time_limit: Duration::from_secs(10) })
    }

    /// As the `Host` header has it.
    pub(super) fn host(&self) -> String {
        let host = self.uri.host().unwrap_or_default();
        self.uri.port_u16().map_or(host.to_owned(), |port| format!("{host}:{port}"))
    }

    pub(super) fn name(&self) -> String {
        // A slash in a URL's password ends the authority early, so part of it passes for the host.
        match self.uri.path_and_query().is_some_and(|rest| rest.as_str().contains('@')) {
            true => self.role.to_owned(),
            false => format!("{} at {}", self.role, self.host()),
        }
    }

    pub(super) fn is_https(&self) -> bool {
        self.uri.scheme_str() == Some("https")
    }

    pub(super) fn is_loopback(&self) -> bool {
        let host = self.uri.host().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    }

    /// A redirect or a status that means "try later" is an error. Any other status is returned.
    pub(super) fn send(
        &self,
        method: Method,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Result<Response, FetchError> {
        let request = Request::builder().method(&method).uri(&self.uri);
        let request =
            headers.iter().fold(request, |request, (key, value)| request.header(*key, *value));
        let agent = self.agent();
        let name = self.name();
        let exchange = || -> Result<Response, Error> {
            let mut response = match method {
                Method::GET => agent.run(request.body(())?)?,
                _ => agent.run(request.body(body)?)?,
            };
            let bytes = response.body_mut().with_config().limit(BYTES_MAX).read_to_vec()?;
            let body = String::from_utf8_lossy(&bytes).into_owned();
            Ok(Response { status: response.status().as_u16(), body })
        };
        let response = exchange().map_err(|error| self.explain(&error))?;
        match response.status {
            status @ 300..400 => Err(FetchError::lasting(format!(
                "{name} redirects (HTTP {status}), and credentials are not sent on; give the final URL"
            ))),
            status @ (408 | 429 | 500..) => Err(FetchError::temporary(format!(
                "{name} is failing (HTTP {status}); check that service, or try again later"
            ))),
            _ => Ok(response),
        }
    }

    pub(super) fn agent(&self) -> Agent {
        let tls = self.is_https().then(|| match self.tls {
            Some(tls) => Arc::clone(&tls.0),
            None => Tls::new(None, None, true).expect("only a store can be at fault").0,
        });
        // A proxy could read the secrets in plain HTTP.
        let proxy = Proxy::try_from_env().filter(|proxy| {
            proxy.protocol() == ProxyProtocol::Http && self.is_https() && !self.is_loopback()
        });
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(proxy)
            .timeout_global(Some(self.time_limit))
            .user_agent(USER_AGENT);
        let connector =
            ().chain(ConnectProxyConnector::default())
                .chain(TcpConnector::default())
                .chain(TlsConnector(tls));
        Agent::with_parts(config.build(), connector, DefaultResolver::default())
    }

    /// The HTTP client's own messages can quote the URL or the reply, so they are not used.
    pub(super) fn explain(&self, error: &Error) -> FetchError {
        let name = self.name();
        let unreachable = |cause: &str| {
            FetchError::temporary(format!(
                "{name} cannot be reached: {cause}; check its URL, and that it is up"
            ))
        };
        match error {
            Error::Io(cause) => match cause.get_ref().and_then(|inner| inner.downcast_ref()) {
                Some(rustls::Error::InvalidCertificate(problem)) => FetchError::lasting(format!(
                    "{name} has an untrusted TLS certificate ({problem}); name its issuer's \
                     certificate in the login's own trust store, or in SSL_CERT_FILE"
                )),
                Some(other) => FetchError::lasting(format!(
                    "{name} failed at TLS: {other}; check its port, and that it offers TLS 1.2 or 1.3"
                )),
                None => unreachable(&cause.to_string()),
            },
            Error::Timeout(_) => {
                unreachable(&format!("no answer in {} s", self.time_limit.as_secs()))
            }
            Error::HostNotFound => unreachable("its name is unknown"),
            Error::ConnectionFailed => unreachable("the connection failed"),
            Error::ConnectProxyFailed(_) => unreachable("the proxy in HTTPS_PROXY refused"),
            Error::BodyExceedsLimit(_) => {
                FetchError::lasting(format!("{name} sent over 1 MiB; check its URL"))
            }
            _ => FetchError::lasting(format!("{name} does not speak HTTP; check its URL")),
        }
    }
}

pub(super) fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// A query string, or the body of a form.
pub(super) fn encode_pairs(pairs: &[(&str, impl AsRef<str>)]) -> String {
    let pairs = pairs.iter().map(|(key, value)| format!("{key}={}", encode(value.as_ref())));
    Vec::from_iter(pairs).join("&")
}
