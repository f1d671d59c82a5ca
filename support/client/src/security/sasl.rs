//! A mechanism and its credentials.

use std::sync::Arc;

use rsasl::prelude::SASLConfig;

use super::aws::AwsOptions;
use super::error::SecurityError;
use super::oauth::TokenSource;
use super::refresher::Refresher;

const PASSWORD_MECHANISMS: [&str; 3] = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"];

/// Making one contacts nothing. Tokens and keys are fetched for the first connection.
pub struct Sasl {
    mechanism: &'static str,
    pub(super) credentials: Credentials,
}

pub(super) enum Credentials {
    Password(Arc<SASLConfig>),
    Token { tokens: Refresher<TokenSource>, extensions: Vec<(String, String)> },
    Aws(Refresher<AwsOptions>),
}

impl Sasl {
    pub const OAUTHBEARER: &str = "OAUTHBEARER";
    pub const AWS_MSK_IAM: &str = "AWS_MSK_IAM";

    /// The mechanism of this name, among those that take a password.
    pub fn mechanism_named(name: &str) -> Result<&'static str, SecurityError> {
        let found = PASSWORD_MECHANISMS.into_iter().find(|known| known.eq_ignore_ascii_case(name));
        found.ok_or_else(|| SecurityError::Mechanism(name.to_owned()))
    }

    pub fn new(mechanism: &str, user: String, password: String) -> Result<Self, SecurityError> {
        let config =
            SASLConfig::with_credentials(None, user, password).expect("it only stores them");
        let credentials = Credentials::Password(config);
        Ok(Self { mechanism: Self::mechanism_named(mechanism)?, credentials })
    }

    /// OAUTHBEARER. The error is about an extension, and names its cause and its cure.
    pub fn with_token(
        source: TokenSource,
        extensions: Vec<(String, String)>,
    ) -> Result<Self, String> {
        if !extensions.iter().all(|(key, value)| is_valid_extension(key, value)) {
            return Err(
                "a SASL extension is not valid; give each a name of letters alone, other than \
                        `auth`, and a value of printable ASCII"
                    .to_owned(),
            );
        }
        let credentials = Credentials::Token { tokens: Refresher::new(source), extensions };
        Ok(Self { mechanism: Self::OAUTHBEARER, credentials })
    }

    /// Amazon MSK's own mechanism.
    pub fn with_aws(options: AwsOptions) -> Self {
        Self {
            mechanism: Self::AWS_MSK_IAM,
            credentials: Credentials::Aws(Refresher::new(options)),
        }
    }

    /// The same login, as a token for OAUTHBEARER.
    pub fn with_aws_token(options: AwsOptions) -> Self {
        Self { mechanism: Self::OAUTHBEARER, ..Self::with_aws(options) }
    }

    pub(crate) fn mechanism(&self) -> &'static str {
        self.mechanism
    }
}

/// By the rules of RFC 7628, which a broker enforces.
fn is_valid_extension(key: &str, value: &str) -> bool {
    !matches!(key, "" | "auth")
        && key.bytes().all(|byte| byte.is_ascii_alphabetic())
        && !value.is_empty()
        && value.bytes().all(|byte| byte.is_ascii_graphic() || b" \t\r\n".contains(&byte))
}
