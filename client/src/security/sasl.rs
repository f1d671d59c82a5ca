use std::sync::Arc;

use rsasl::prelude::SASLConfig;

use super::error::SecurityError;

const MECHANISMS: [&str; 3] = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"];

pub struct Sasl {
    mechanism: &'static str,
    pub(crate) credentials: Arc<SASLConfig>,
}

impl Sasl {
    /// The supported mechanism of this name.
    pub fn mechanism_named(name: &str) -> Result<&'static str, SecurityError> {
        let found = MECHANISMS.into_iter().find(|known| known.eq_ignore_ascii_case(name));
        found.ok_or_else(|| SecurityError::Mechanism(name.to_owned()))
    }

    pub fn new(mechanism: &str, user: String, password: String) -> Result<Self, SecurityError> {
        let credentials =
            SASLConfig::with_credentials(None, user, password).expect("it only stores them");
        Ok(Self { mechanism: Self::mechanism_named(mechanism)?, credentials })
    }

    pub(crate) fn mechanism(&self) -> &'static str {
        self.mechanism
    }
}
