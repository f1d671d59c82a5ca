//! From client properties, in the names of Java, librdkafka, Strimzi or AWS, to TLS and SASL.

mod aws;
mod jaas;
mod oauth;
mod sasl;
mod stores;
mod tls;

use anyhow::{Result, bail, ensure};
use linerate_client::Access;

use crate::properties::Properties;

const CLIENT_ID_BYTES_MAX: usize = 1024;

/// It contacts nothing and runs nothing. `token_command` must come from the command line, so that
/// a file from someone else cannot run a program.
pub fn take_access(properties: &mut Properties, token_command: Option<&str>) -> Result<Access> {
    let protocol = properties.take("security.protocol").unwrap_or_default().to_uppercase();
    let (has_sasl, has_tls) = match protocol.as_str() {
        "" | "PLAINTEXT" => (false, false),
        "SSL" => (false, true),
        "SASL_PLAINTEXT" => (true, false),
        "SASL_SSL" => (true, true),
        _ => bail!(
            "security.protocol is none that Kafka has; give PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL"
        ),
    };
    ensure!(
        has_sasl || token_command.is_none(),
        "--token-command is for a SASL login; set security.protocol=SASL_SSL in --client-config"
    );
    let client_id = properties.take("client.id").unwrap_or(Access::default().client_id);
    ensure!(
        client_id.len() <= CLIENT_ID_BYTES_MAX,
        "client.id is longer than {CLIENT_ID_BYTES_MAX} bytes; shorten it"
    );
    Ok(Access {
        client_id,
        sasl: has_sasl.then(|| sasl::take(properties, token_command)).transpose()?,
        tls: has_tls.then(|| tls::take(properties)).transpose()?,
    })
}
