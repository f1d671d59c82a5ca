//! From client properties, in Java's names or librdkafka's, to TLS and SASL.

use std::fs::File;
use std::io::Read;

use anyhow::{Result, anyhow, bail, ensure};
use linerate_client::{Access, Identity, Sasl, Store, Tls};
use regex::Regex;

use crate::properties::Properties;

const STORE_BYTES_MAX: u64 = 8 << 20;
const CLIENT_ID_BYTES_MAX: usize = 1024;

pub(crate) fn take(properties: &mut Properties) -> Result<Access> {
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
    let client_id = properties.take("client.id").unwrap_or(Access::default().client_id);
    ensure!(
        client_id.len() <= CLIENT_ID_BYTES_MAX,
        "client.id is longer than {CLIENT_ID_BYTES_MAX} bytes; shorten it"
    );
    Ok(Access {
        client_id,
        sasl: has_sasl.then(|| sasl(properties)).transpose()?,
        tls: has_tls.then(|| tls(properties)).transpose()?,
    })
}

fn sasl(properties: &mut Properties) -> Result<Sasl> {
    let named = properties.take("sasl.mechanism").or(properties.take("sasl.mechanisms"));
    let named = named.ok_or_else(|| {
        anyhow!("without sasl.mechanism Kafka means GSSAPI, which is not supported; set it to PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512")
    })?;
    let mechanism = Sasl::mechanism_named(&named)?;
    let jaas = properties.take("sasl.jaas.config").unwrap_or_default();
    let mut credential = |name: &str| {
        properties.take(&format!("sasl.{name}")).or(jaas_option(&jaas, name)).ok_or_else(|| {
            anyhow!(
                "{mechanism} needs a {name}; give sasl.username and sasl.password, or both in sasl.jaas.config, \
                 with a backslash at the end of each of its lines but the last"
            )
        })
    };
    Ok(Sasl::new(mechanism, credential("username")?, credential("password")?)?)
}

/// From an entry like `LoginModule required username="a" password='b';`.
fn jaas_option(entry: &str, name: &str) -> Option<String> {
    let option = Regex::new(r#"(\w+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;]+))"#)
        .expect("it is valid");
    let mut options = option.captures_iter(entry).map(|found| found.extract().1);
    let [_, value] = options.find(|[key, _]| key.eq_ignore_ascii_case(name))?;
    Some(Regex::new(r"\\(.)").expect("it is valid").replace_all(value, "$1").into_owned())
}

fn tls(properties: &mut Properties) -> Result<Tls> {
    // What a store holds decides how it is read.
    _ = ["ssl.truststore.type", "ssl.keystore.type"].map(|key| properties.take(key));
    let [trust_password, store_password, key_password] =
        ["ssl.truststore.password", "ssl.keystore.password", "ssl.key.password"]
            .map(|key| properties.take(key));
    let trust = first_store(
        properties,
        &[
            "ssl.truststore.location",
            "ssl.truststore.certificates",
            "ssl.ca.location",
            "ssl.ca.pem",
        ],
    )?;
    let both = first_store(properties, &["ssl.keystore.location"])?;
    let certificates = first_store(
        properties,
        &["ssl.keystore.certificate.chain", "ssl.certificate.location", "ssl.certificate.pem"],
    )?;
    let key = first_store(properties, &["ssl.keystore.key", "ssl.key.location", "ssl.key.pem"])?;
    let store = |(name, bytes), password: &Option<String>| Store {
        name,
        bytes,
        password: password.clone().unwrap_or_default(),
    };
    let for_key = key_password.clone().filter(|_| key.is_some());
    let password = store_password.or(key_password);
    let identity = match (certificates.or(both.clone()), key.or(both)) {
        (Some(certificates), Some(key)) => Some(Identity {
            certificates: store(certificates, &password),
            key: store(key, &for_key.or(password)),
        }),
        (None, None) => None,
        _ => bail!(
            "mutual TLS needs both a certificate and its key; give the other too, or both in ssl.keystore.location"
        ),
    };
    let algorithm = properties.take_even_if_empty("ssl.endpoint.identification.algorithm");
    let checks_name =
        algorithm.is_none_or(|name| !matches!(name.to_lowercase().as_str(), "" | "none"));
    Ok(Tls::new(trust.map(|trust| store(trust, &trust_password)), identity, checks_name)?)
}

/// The name and contents of the first that is given: a file, or PEM in the property itself.
fn first_store(properties: &mut Properties, keys: &[&str]) -> Result<Option<(String, Vec<u8>)>> {
    let Some((key, value)) = keys.iter().find_map(|key| Some((*key, properties.take(key)?))) else {
        return Ok(None);
    };
    if !key.ends_with(".location") {
        return Ok(Some((key.to_owned(), value.into_bytes())));
    }
    ensure!(
        !value.contains("-----"),
        "{key} holds PEM and not a path; save that in a file, and name the file"
    );
    let mut bytes = Vec::new();
    let read =
        File::open(&value).and_then(|file| file.take(STORE_BYTES_MAX + 1).read_to_end(&mut bytes));
    read.map_err(|error| {
        anyhow!(
            "cannot read {value}: {error}; correct {key}, which counts from the current directory"
        )
    })?;
    ensure!(
        bytes.len() as u64 <= STORE_BYTES_MAX,
        "{value} is larger than 8 MiB, so it is no key store; correct {key}"
    );
    Ok(Some((value, bytes)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jaas_options_are_read_in_any_quoting() {
        for (entry, password) in [
            (
                r#"a.b.PlainLoginModule required username="u" password="p; username=x";"#,
                "p; username=x",
            ),
            (r#"Module required  password = 'it\'s "so"'  username = 'u' ;"#, r#"it's "so""#),
            (r#"Module required username=u password=plain-1;"#, "plain-1"),
        ] {
            let found = ["username", "password"].map(|name| jaas_option(entry, name).unwrap());
            assert_eq!(found, ["u", password], "{entry}");
        }
    }
}
