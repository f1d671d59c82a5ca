//! Chooses the kind of login.

use anyhow::{Result, anyhow, ensure};
use linerate_client::Sasl;

use super::jaas::Jaas;
use super::{aws, oauth};
use crate::properties::Properties;

const HANDLER_KEYS: [&str; 2] =
    ["sasl.login.callback.handler.class", "sasl.client.callback.handler.class"];

pub(super) fn take(properties: &mut Properties, token_command: Option<&str>) -> Result<Sasl> {
    let named = properties.take("sasl.mechanism").or(properties.take("sasl.mechanisms"));
    let named = named.or(token_command.map(|_| Sasl::OAUTHBEARER.to_owned())).ok_or_else(|| {
        anyhow!(
            "without sasl.mechanism Kafka means GSSAPI, which is not supported; set it to PLAIN, \
             SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM"
        )
    })?;
    let mechanism = named.to_uppercase();
    let jaas = Jaas::take(properties);
    ensure!(
        token_command.is_none() || mechanism == Sasl::OAUTHBEARER,
        "--token-command is for OAUTHBEARER; change sasl.mechanism, or leave the flag out"
    );
    if ![Sasl::OAUTHBEARER, Sasl::AWS_MSK_IAM].contains(&mechanism.as_str()) {
        return with_password(Sasl::mechanism_named(&named)?, properties, &jaas);
    }
    // Java classes cannot be run, but their names tell whose settings these are.
    let handlers = String::from_iter(HANDLER_KEYS.iter().filter_map(|key| properties.take(key)));
    if mechanism == Sasl::AWS_MSK_IAM {
        Ok(Sasl::with_aws(aws::options(&jaas)?))
    } else if handlers.contains("IAMOAuthBearerLoginCallbackHandler") && token_command.is_none() {
        Ok(Sasl::with_aws_token(aws::options(&jaas)?))
    } else {
        oauth::take(properties, &jaas, handlers.contains("io.strimzi."), token_command)
    }
}

fn with_password(mechanism: &str, properties: &mut Properties, jaas: &Jaas) -> Result<Sasl> {
    let mut credential = |name: &str| {
        properties.take(&format!("sasl.{name}")).or(jaas.get_even_if_empty(name)).ok_or_else(|| {
            anyhow!(
                "{mechanism} needs a {name}; give sasl.username and sasl.password, or both in sasl.jaas.config, \
                 with a backslash at the end of each of its lines but the last"
            )
        })
    };
    Ok(Sasl::new(mechanism, credential("username")?, credential("password")?)?)
}
