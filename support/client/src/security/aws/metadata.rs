//! The credentials that AWS hands to a container or to an EC2 instance.

use std::path::Path;
use std::time::Duration;

use ureq::http::Method;

use super::keys::Keys;
use super::options::{is_variable_true, variable};
use crate::security::fetch::{FetchError, read_file};
use crate::security::http::Endpoint;

const ECS_HOST: &str = "169.254.170.2";
const EKS_HOSTS: [&str; 2] = ["169.254.170.23", "[fd00:ec2::23]"];
/// Outside EC2 nothing answers, and the error should not be slow to come.
const INSTANCE_TIME_LIMIT: Duration = Duration::from_secs(2);

/// `None` outside ECS and EKS.
pub(super) fn container_keys() -> Result<Option<Keys>, FetchError> {
    let relative = variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    let url = relative.map(|path| format!("http://{ECS_HOST}{path}"));
    let Some(url) = url.or(variable("AWS_CONTAINER_CREDENTIALS_FULL_URI")) else {
        return Ok(None);
    };
    let endpoint = Endpoint::new("the container's credential service", &url)?;
    let is_local = |host| host == ECS_HOST || EKS_HOSTS.contains(&host) || endpoint.is_loopback();
    if !endpoint.is_https() && !endpoint.uri.host().is_some_and(is_local) {
        return Err(FetchError::lasting(
            "AWS_CONTAINER_CREDENTIALS_FULL_URI names another machine without TLS; use https",
        ));
    }
    let token = match variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE") {
        Some(path) => Some(read_file(Path::new(&path)).map_err(|error| {
            FetchError::lasting(format!(
                "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE cannot be read: {error}; correct it"
            ))
        })?),
        None => variable("AWS_CONTAINER_AUTHORIZATION_TOKEN"),
    };
    let header = token.as_deref().map(|token| ("authorization", token.trim()));
    keys_from(&endpoint, header.as_slice()).map(Some)
}

/// By IMDSv2. `None` if that is turned off or nothing answers, as outside EC2.
pub(super) fn instance_keys() -> Result<Option<Keys>, FetchError> {
    if is_variable_true("AWS_EC2_METADATA_DISABLED") {
        return Ok(None);
    }
    let mode = variable("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE").unwrap_or_default();
    let host =
        if mode.eq_ignore_ascii_case("ipv6") { "[fd00:ec2::254]" } else { "169.254.169.254" };
    let base = variable("AWS_EC2_METADATA_SERVICE_ENDPOINT").unwrap_or(format!("http://{host}"));
    let at = |path: &str| {
        let url = format!("{}/latest/{path}", base.trim_end_matches('/'));
        let mut endpoint = Endpoint::new("the instance metadata service", &url)?;
        endpoint.time_limit = INSTANCE_TIME_LIMIT;
        Ok(endpoint)
    };
    let lifetime = [("x-aws-ec2-metadata-token-ttl-seconds", "60")];
    let session = at("api/token")?.send(Method::PUT, &lifetime, "");
    let Some(session) = session.ok().filter(|response| response.status == 200) else {
        return Ok(None);
    };
    let headers = [("x-aws-ec2-metadata-token", session.body.trim())];
    let folder = "meta-data/iam/security-credentials/";
    let roles = at(folder)?.send(Method::GET, &headers, "")?;
    match roles.body.lines().next().filter(|_| roles.status == 200) {
        Some(role) => keys_from(&at(&format!("{folder}{}", role.trim()))?, &headers).map(Some),
        None => Ok(None),
    }
}

fn keys_from(endpoint: &Endpoint<'_>, headers: &[(&str, &str)]) -> Result<Keys, FetchError> {
    let response = endpoint.send(Method::GET, headers, "")?;
    Keys::from_json(&response.body).ok_or_else(|| {
        FetchError::lasting(format!(
            "{} gave none ({}); check that an IAM role is attached",
            endpoint.name(),
            response.summary(&[])
        ))
    })
}
