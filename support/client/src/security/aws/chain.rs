//! Finds AWS credentials, in the order of AWS's library for Kafka.
//!
//! A source that is configured and fails is an error. Going on to the next would log in as someone else.

use std::collections::BTreeMap;
use std::time::Duration;

use super::keys::Keys;
use super::metadata::{container_keys, instance_keys};
use super::msk::Signer;
use super::options::{AwsOptions, variable};
use super::profiles::{self, Profile};
use super::sts::Role;
use crate::security::command::output_of;
use crate::security::fetch::{FetchError, Fetched, time_until};
use crate::security::refresher::Source;

/// The longest chain of `source_profile`, which also ends a circle.
const PROFILE_DEPTH_MAX: usize = 8;

type Found = Result<Option<Keys>, FetchError>;

impl Source for AwsOptions {
    type Value = Signer;
    const NOUN: &'static str = "AWS credentials";

    fn fetch(&self) -> Result<Fetched<Signer>, FetchError> {
        let chain = Chain::new(self)?;
        let keys = chain.keys()?;
        let lifetime = keys.expires_at.map(time_until);
        Ok(Fetched { value: Signer { keys, default_region: chain.region }, lifetime })
    }
}

/// For a client of another of AWS's services. It holds secrets, and so is not `Debug`.
pub struct AwsCredentials {
    pub key_id: String,
    pub secret: String,
    pub session_token: Option<String>,
    /// `None` if they do not expire.
    pub lifetime: Option<Duration>,
    /// That of the environment or the profile.
    pub region: Option<String>,
    /// The profile's, if that is for another store than Amazon's.
    pub s3_endpoint: Option<String>,
}

impl AwsOptions {
    /// The error is a cause and its cure.
    pub fn credentials(&self) -> Result<AwsCredentials, String> {
        let chain = Chain::new(self).map_err(|error| error.reason)?;
        let keys = chain.keys().map_err(|error| error.reason)?;
        Ok(AwsCredentials {
            lifetime: keys.expires_at.map(time_until),
            key_id: keys.id,
            secret: keys.secret,
            session_token: keys.session_token,
            region: chain.region,
            s3_endpoint: chain.s3_endpoint,
        })
    }
}

struct Chain<'a> {
    options: &'a AwsOptions,
    profiles: BTreeMap<String, Profile>,
    region: Option<String>,
    s3_endpoint: Option<String>,
}

impl<'a> Chain<'a> {
    fn new(options: &'a AwsOptions) -> Result<Self, FetchError> {
        let name = options.profile.clone().or(variable("AWS_PROFILE"));
        let profiles = match profiles::load() {
            // As in a container that runs as another user than the owner of its home folder.
            Err(_) if name.is_none() && environment_keys()?.is_some() => BTreeMap::new(),
            loaded => loaded?,
        };
        let profile = profiles.get(name.as_deref().unwrap_or("default"));
        let region = variable("AWS_REGION").or(variable("AWS_DEFAULT_REGION"));
        let region = region.or_else(|| profile?.get("region"));
        let s3_endpoint = profile.and_then(Profile::s3_endpoint);
        Ok(Self { options, profiles, region, s3_endpoint })
    }

    fn keys(&self) -> Result<Keys, FetchError> {
        let options = self.options;
        match (&options.profile, &options.role_arn) {
            (Some(name), _) => self.named_profile_keys(name, 0),
            (None, Some(arn)) => {
                let given = Keys::from_parts([
                    options.role_access_key_id.clone(),
                    options.role_secret_access_key.clone(),
                    options.role_session_token.clone(),
                ]);
                let keys = given.map_or_else(|| self.default_keys(), Ok)?;
                let name = options.role_session_name.clone();
                let id = options.role_external_id.clone();
                self.role(arn.clone(), name, id).assume(&keys)
            }
            (None, None) => self.default_keys(),
        }
    }

    fn default_keys(&self) -> Result<Keys, FetchError> {
        let sources: [&dyn Fn() -> Found; 5] = [
            &environment_keys,
            &|| self.web_identity_keys(),
            &|| match variable("AWS_PROFILE") {
                Some(name) => self.named_profile_keys(&name, 0).map(Some),
                None => self.profile_keys("default", 0),
            },
            &container_keys,
            &instance_keys,
        ];
        sources.iter().find_map(|source| source().transpose()).unwrap_or_else(|| {
            Err(FetchError::lasting(
                "there are none in the environment, in ~/.aws or from a container or an instance; \
                 set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
            ))
        })
    }

    fn web_identity_keys(&self) -> Found {
        let given = variable("AWS_ROLE_ARN").zip(variable("AWS_WEB_IDENTITY_TOKEN_FILE"));
        let Some((arn, token_file)) = given else { return Ok(None) };
        let role = self.role(arn, variable("AWS_ROLE_SESSION_NAME"), None);
        role.assume_with_web_identity(&token_file).map(Some)
    }

    fn named_profile_keys(&self, name: &str, depth: usize) -> Result<Keys, FetchError> {
        self.profile_keys(name, depth)?.ok_or_else(|| {
            profile_error(name, "is missing or has none; correct its name, or run `aws configure`")
        })
    }

    fn profile_keys(&self, name: &str, depth: usize) -> Found {
        let Some(profile) = self.profiles.get(name) else { return Ok(None) };
        let Some(arn) = profile.get("role_arn") else { return own_keys(name, profile) };
        let role = self.role(arn, profile.get("role_session_name"), profile.get("external_id"));
        if let Some(token_file) = profile.get("web_identity_token_file") {
            return role.assume_with_web_identity(&token_file).map(Some);
        }
        let keys =
            match (profile.get("source_profile"), profile.get("credential_source").as_deref()) {
                (Some(source), _) if source == name => own_keys(name, profile)?,
                (Some(_), _) if depth == PROFILE_DEPTH_MAX => {
                    return Err(profile_error(
                        name,
                        "is in a circle of profiles; correct its source_profile",
                    ));
                }
                (Some(source), _) => Some(self.named_profile_keys(&source, depth + 1)?),
                (None, Some("Environment")) => environment_keys()?,
                (None, Some("EcsContainer")) => container_keys()?,
                (None, Some("Ec2InstanceMetadata")) => instance_keys()?,
                (None, _) => None,
            };
        let keys = keys.ok_or_else(|| {
            profile_error(
                name,
                "has none to assume its role with; check its source_profile or credential_source",
            )
        })?;
        role.assume(&keys).map(Some)
    }

    fn role(&self, arn: String, session_name: Option<String>, external_id: Option<String>) -> Role {
        let region = self.options.sts_region.clone().or(self.region.clone());
        Role { arn, session_name, external_id, region }
    }
}

fn environment_keys() -> Found {
    Ok(Keys::from_parts(
        ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"].map(variable),
    ))
}

/// The keys of a profile itself, before any role.
fn own_keys(name: &str, profile: &Profile) -> Found {
    if let Some(command) = profile.get("credential_process") {
        let output =
            output_of(&command, &format!("the credential_process of the AWS profile `{name}`"))?;
        return Keys::from_json(&output).map(Some).ok_or_else(|| {
            profile_error(name, "got none from its credential_process; run that by hand to see why")
        });
    }
    let parts = ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"];
    let keys = Keys::from_parts(parts.map(|key| profile.get(key)));
    if keys.is_none() && profile.get("sso_account_id").is_some() {
        return Err(profile_error(
            name,
            "uses single sign-on, which is not supported; use a second profile whose credential_process \
             is `aws configure export-credentials --profile NAME`",
        ));
    }
    Ok(keys)
}

fn profile_error(name: &str, rest: &str) -> FetchError {
    FetchError::lasting(format!("the AWS profile `{name}` {rest}"))
}
