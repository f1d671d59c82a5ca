//! OAUTHBEARER, in the names of Java, librdkafka and Strimzi.

use anyhow::{Error, Result, anyhow, bail, ensure};
use linerate_client::{OAuthClient, Sasl, Tls, TokenSource};
use percent_encoding::percent_decode_str;

use super::jaas::Jaas;
use super::stores;
use crate::properties::Properties;

// The names of each setting, in order of precedence.
const URL: &[&str] = &["sasl.oauthbearer.token.endpoint.url", "oauth.token.endpoint.uri"];
const CLIENT_ID: &[&str] = &[
    "sasl.oauthbearer.client.credentials.client.id",
    "sasl.oauthbearer.client.id",
    "clientId",
    "oauth.client.id",
];
const CLIENT_SECRET: &[&str] = &[
    "sasl.oauthbearer.client.credentials.client.secret",
    "sasl.oauthbearer.client.secret",
    "clientSecret",
    "oauth.client.secret",
];
const SCOPE: &[&str] = &["sasl.oauthbearer.scope", "scope", "oauth.scope"];
/// With these, a client id and a secret are not the whole login.
const OTHER_GRANTS: &[&str] = &["oauth.refresh.token", "oauth.password.grant.username"];

pub(super) fn take(
    properties: &mut Properties,
    jaas: &Jaas,
    is_strimzi: bool,
    token_command: Option<&str>,
) -> Result<Sasl> {
    // The other settings show the method and the class.
    _ = ["sasl.oauthbearer.method", "sasl.oauthbearer.jwt.retriever.class"]
        .map(|key| properties.take(key));
    let extensions = extensions(properties, jaas);
    let source = match token_command {
        Some(command) => TokenSource::Command(command.to_owned()),
        None => Settings { properties, jaas, is_strimzi }.source()?,
    };
    Sasl::with_token(source, extensions).map_err(Error::msg)
}

fn extensions(properties: &mut Properties, jaas: &Jaas) -> Vec<(String, String)> {
    let list = properties.take("sasl.oauthbearer.extensions").unwrap_or_default();
    let listed = list.split(',').filter(|pair| !pair.trim().is_empty()).map(|pair| {
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        (key.trim().to_owned(), value.trim().to_owned())
    });
    listed.chain(jaas.under("extension_")).chain(jaas.under("oauth.sasl.extension.")).collect()
}

struct Settings<'a> {
    properties: &'a mut Properties,
    jaas: &'a Jaas,
    /// Strimzi's handler also reads the environment, where `oauth.scope` is `OAUTH_SCOPE`.
    is_strimzi: bool,
}

impl Settings<'_> {
    fn source(&mut self) -> Result<TokenSource> {
        if let Some(path) = self.first(&["oauth.access.token.location"]) {
            return Ok(TokenSource::File(path.into()));
        }
        if let Some(token) = self.first(&["oauth.access.token"]) {
            return Ok(TokenSource::Fixed(token));
        }
        let Some(url) = self.first(URL) else {
            bail!(
                "OAUTHBEARER needs a source of tokens; give sasl.oauthbearer.token.endpoint.url, or --token-command"
            );
        };
        match url.strip_prefix("file:") {
            Some(path) => {
                let path = percent_decode_str(path.strip_prefix("//").unwrap_or(path));
                Ok(TokenSource::File(path.decode_utf8_lossy().into_owned().into()))
            }
            None => self.client(url).map(TokenSource::Endpoint),
        }
    }

    fn client(&mut self, url: String) -> Result<OAuthClient> {
        let grant = self.first(&["sasl.oauthbearer.grant.type"]);
        ensure!(
            self.first(OTHER_GRANTS).is_none()
                && grant.is_none_or(|name| name == "client_credentials"),
            "the only OAuth grant that linerate has is client credentials; get the token with --token-command"
        );
        let mut required = |noun: &str, names: &[&str]| {
            self.first(names).ok_or_else(|| {
                anyhow!(
                    "the token endpoint needs a client {noun}; give {} in sasl.jaas.config or {}, or use --token-command",
                    names[2],
                    names[1]
                )
            })
        };
        let id = required("id", CLIENT_ID)?;
        let secret = required("secret", CLIENT_SECRET)?;
        let mut client = OAuthClient::new(url, id, secret).map_err(Error::msg)?;
        client.scope = self.first(SCOPE);
        client.audience = self.first(&["oauth.audience"]);
        let is_url_encoded = self.first(&["sasl.oauthbearer.header.urlencode"]);
        client.is_url_encoded =
            is_url_encoded.is_some_and(|value| value.eq_ignore_ascii_case("true"));
        client.tls = self.tls()?;
        Ok(client)
    }

    /// The endpoint's own trust. As in Java, the brokers' `ssl.*` properties do not apply to it.
    fn tls(&mut self) -> Result<Option<Tls>> {
        let jaas = self.jaas;
        let trust = stores::first(
            |key| if key.starts_with("ssl.") { jaas.get(key) } else { self.first(&[key]) },
            &[
                "ssl.truststore.location",
                "ssl.truststore.certificates",
                "oauth.ssl.truststore.location",
                "oauth.ssl.truststore.certificates",
                "https.ca.location",
                "https.ca.pem",
            ],
        )?;
        _ = self.first(&["oauth.ssl.truststore.type"]);
        let password =
            jaas.get("ssl.truststore.password").or(self.first(&["oauth.ssl.truststore.password"]));
        let algorithm = jaas.get_even_if_empty("ssl.endpoint.identification.algorithm");
        let checks_name = stores::checks_name(
            algorithm.or(self.lookup("oauth.ssl.endpoint.identification.algorithm")),
        );
        if trust.is_none() && checks_name {
            return Ok(None);
        }
        Ok(Some(Tls::new(trust.map(|trust| trust.open_with(&password)), None, checks_name)?))
    }

    /// It takes all the names, so that none is reported as ignored.
    fn first(&mut self, names: &[&str]) -> Option<String> {
        let values = Vec::from_iter(names.iter().filter_map(|name| self.lookup(name)));
        values.into_iter().map(|value| value.trim().to_owned()).find(|value| !value.is_empty())
    }

    fn lookup(&mut self, name: &str) -> Option<String> {
        let given = self.properties.take_even_if_empty(name).or(self.jaas.get_even_if_empty(name));
        let variable = std::env::var(name.to_uppercase().replace('.', "_")).ok();
        given.or(variable.filter(|_| self.is_strimzi && name.starts_with("oauth.")))
    }
}
