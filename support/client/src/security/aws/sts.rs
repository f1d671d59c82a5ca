//! Assuming a role, through the Security Token Service.

use std::path::Path;

use jiff::Timestamp;
use ureq::http::Method;

use super::keys::Keys;
use super::options::{is_variable_true, variable};
use super::signature::{Pairs, Signing};
use crate::security::fetch::{FetchError, read_file};
use crate::security::http::{Endpoint, FORM, encode_pairs};

/// A broker refuses to renew a session under another name, so this never varies.
const SESSION_NAME: &str = "linerate";
const TEMPORARY_CODES: [&str; 2] = ["Throttling", "IDPCommunicationError"];
const LASTING_CODES: [&str; 7] = [
    "AccessDenied",
    "ExpiredToken",
    "InvalidClientTokenId",
    "InvalidIdentityToken",
    "RegionDisabled",
    "SignatureDoesNotMatch",
    "ValidationError",
];

pub(super) struct Role {
    pub(super) arn: String,
    pub(super) session_name: Option<String>,
    pub(super) external_id: Option<String>,
    /// Of the STS endpoint. `None` is the global one.
    pub(super) region: Option<String>,
}

impl Role {
    pub(super) fn assume(&self, keys: &Keys) -> Result<Keys, FetchError> {
        let mut form = self.form("AssumeRole");
        form.extend(self.external_id.clone().map(|id| ("ExternalId", id)));
        let endpoint = self.endpoint()?;
        let body = encode_pairs(&form);
        let region = self.region().unwrap_or("us-east-1");
        let signing = Signing { keys, region, service: "sts", now: Timestamp::now() };
        call(&endpoint, &signing.headers(&endpoint.host(), endpoint.uri.path(), &body), &body)
    }

    /// The token is the proof, so this request is not signed.
    pub(super) fn assume_with_web_identity(&self, token_file: &str) -> Result<Keys, FetchError> {
        let token = read_file(Path::new(token_file)).map_err(|error| {
            FetchError::lasting(format!(
                "the web identity token file cannot be read: {error}; correct its path"
            ))
        })?;
        let mut form = self.form("AssumeRoleWithWebIdentity");
        form.push(("WebIdentityToken", token.trim().to_owned()));
        call(&self.endpoint()?, &Pairs::new(), &encode_pairs(&form))
    }

    fn form(&self, action: &str) -> Pairs {
        vec![
            ("Action", action.to_owned()),
            ("Version", "2011-06-15".to_owned()),
            ("RoleArn", self.arn.clone()),
            ("RoleSessionName", self.session_name.clone().unwrap_or(SESSION_NAME.to_owned())),
        ]
    }

    fn region(&self) -> Option<&str> {
        self.region.as_deref().filter(|region| *region != "aws-global")
    }

    fn endpoint(&self) -> Result<Endpoint<'static>, FetchError> {
        let given = variable("AWS_ENDPOINT_URL_STS").or(variable("AWS_ENDPOINT_URL"));
        let given = given.filter(|_| !is_variable_true("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"));
        // The region becomes part of a host name, to which secrets are sent.
        let is_name =
            |region: &str| region.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let url = match (given, self.region()) {
            (_, Some(region)) if !is_name(region) => {
                return Err(FetchError::lasting(
                    "the region for STS is not valid; give awsStsRegion or AWS_REGION like eu-west-1",
                ));
            }
            (Some(url), _) => url,
            (None, Some(region)) if region.starts_with("cn-") => {
                format!("https://sts.{region}.amazonaws.com.cn/")
            }
            (None, Some(region)) => format!("https://sts.{region}.amazonaws.com/"),
            (None, None) => "https://sts.amazonaws.com/".to_owned(),
        };
        Endpoint::new("AWS STS", &url)
    }
}

fn call(endpoint: &Endpoint<'_>, headers: &Pairs, body: &str) -> Result<Keys, FetchError> {
    let headers = headers.iter().map(|(name, value)| (*name, value.as_str())).chain([FORM]);
    let response = endpoint.send(Method::POST, &Vec::from_iter(headers), body)?;
    Keys::from_xml(&response.body).ok_or_else(|| FetchError {
        reason: format!(
            "{} did not grant the role ({}); check the role's ARN and its trust policy",
            endpoint.name(),
            response.summary(&[&TEMPORARY_CODES[..], &LASTING_CODES].concat())
        ),
        is_temporary: TEMPORARY_CODES.iter().any(|code| response.body.contains(code)),
    })
}
