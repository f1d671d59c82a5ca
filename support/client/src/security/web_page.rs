//! A page that is read again and again, from a URL that may hold secrets.

use std::io::Read;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use ureq::Agent;

use super::http::Endpoint;

pub struct WebPage {
    endpoint: Endpoint<'static>,
    agent: Agent,
    /// From a user and a password in the URL.
    authorization: Option<String>,
}

impl WebPage {
    /// `role` is like "the metrics endpoint". No error quotes more of `url` than its host.
    pub fn new(role: &'static str, url: &str, time_limit: Duration) -> Result<Self, String> {
        let mut endpoint = Endpoint::new(role, url).map_err(|error| error.reason)?;
        // These end the host early if they are in a password, whose rest would go to a wrong one.
        let after_scheme = url.split_once("://").map_or(url, |(_, rest)| rest);
        if after_scheme.split_once(['/', '?', '#']).is_some_and(|(_, rest)| rest.contains('@')) {
            return Err(format!(
                "the URL of {role} has an @ after its host; write / ? # and @ in a password as %2F %3F %23 and %40"
            ));
        }
        endpoint.time_limit = time_limit;
        let login = endpoint.uri.authority().and_then(|all| all.as_str().rsplit_once('@'));
        let authorization = login.map(|(login, _)| {
            format!("Basic {}", BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(login))))
        });
        Ok(Self { agent: endpoint.agent(), endpoint, authorization })
    }

    /// `HOST` or `HOST:PORT`.
    pub fn host(&self) -> String {
        self.endpoint.host()
    }

    /// Returns once the body begins. The time limit also holds for reading that.
    pub fn open(&self) -> Result<impl Read + use<>, String> {
        let mut request = self.agent.get(&self.endpoint.uri).header("accept", "text/plain");
        if let Some(authorization) = &self.authorization {
            request = request.header("authorization", authorization);
        }
        let response = request.call().map_err(|error| self.endpoint.explain(&error).reason)?;
        let cure = match response.status().as_u16() {
            200 => return Ok(response.into_body().into_reader()),
            300..=399 => "give the URL that it redirects to",
            401 | 403 => "give a login, like https://USER:PASSWORD@HOST/metrics",
            _ => "check its path, which is usually /metrics",
        };
        Err(format!("{} answers HTTP {}; {cure}", self.endpoint.name(), response.status().as_u16()))
    }
}
