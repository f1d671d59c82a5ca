//! TLS to the brokers.

use anyhow::{Result, bail};
use linerate_client::{Identity, Tls};

use super::stores::{self, Contents};
use crate::properties::Properties;

pub(super) fn take(properties: &mut Properties) -> Result<Tls> {
    // What a store holds decides how it is read.
    _ = ["ssl.truststore.type", "ssl.keystore.type"].map(|key| properties.take(key));
    let password = properties.take("ssl.truststore.password");
    let trust = first_store(
        properties,
        &[
            "ssl.truststore.location",
            "ssl.truststore.certificates",
            "ssl.ca.location",
            "ssl.ca.pem",
        ],
    )?;
    let identity = identity(properties)?;
    let algorithm = properties.take_even_if_empty("ssl.endpoint.identification.algorithm");
    let trust = trust.map(|trust| trust.open_with(&password));
    Ok(Tls::new(trust, identity, stores::checks_name(algorithm))?)
}

fn identity(properties: &mut Properties) -> Result<Option<Identity>> {
    let [store_password, key_password] =
        ["ssl.keystore.password", "ssl.key.password"].map(|key| properties.take(key));
    let both = first_store(properties, &["ssl.keystore.location"])?;
    let certificates = first_store(
        properties,
        &["ssl.keystore.certificate.chain", "ssl.certificate.location", "ssl.certificate.pem"],
    )?;
    let key = first_store(properties, &["ssl.keystore.key", "ssl.key.location", "ssl.key.pem"])?;
    let is_key_apart = key.is_some();
    let password = store_password.or(key_password.clone());
    let (certificates, mut key) = match (certificates.or(both.clone()), key.or(both)) {
        (Some(certificates), Some(key)) => {
            (certificates.open_with(&password), key.open_with(&password))
        }
        (None, None) => return Ok(None),
        _ => bail!(
            "mutual TLS needs both a certificate and its key; give the other too, or both in ssl.keystore.location"
        ),
    };
    if let Some(password) = key_password.filter(|_| is_key_apart || key.is_jks()) {
        key.password = password;
    }
    Ok(Some(Identity { certificates, key }))
}

fn first_store(properties: &mut Properties, keys: &[&str]) -> Result<Option<Contents>> {
    stores::first(|key| properties.take(key), keys)
}
