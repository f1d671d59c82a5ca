//! OAUTHBEARER, with each source of tokens.

use std::process::{Command, Output};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::gateway::Gateway;
use crate::login::Login;
use crate::support::{Process, Sandbox, assert_all_arrived, assert_refusal};
use crate::web;

const MODULE: &str =
    "sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required";
const URL: &str = "sasl.oauthbearer.token.endpoint.url";

/// A broker that wants one message. Every secret in these tests contains `s3cr3t`.
pub struct Cluster {
    _server: Process,
    address: String,
    mechanism: &'static str,
    /// The latest that it was sent.
    message: Arc<Mutex<String>>,
    pub sandbox: Sandbox,
}

impl Cluster {
    /// It refuses a message that contains `wrong`.
    pub fn start(mechanism: &'static str) -> Self {
        let sandbox = Sandbox::new();
        let message = Arc::new(Mutex::new(String::new()));
        let latest = Arc::clone(&message);
        let login = Login::new(mechanism, move |message| {
            message.clone_into(&mut latest.lock().unwrap());
            !message.contains("wrong")
        });
        let gateway = Gateway { login: Some(Arc::new(login)), ..Default::default() };
        let (_server, address) = gateway.start(&sandbox);
        Self { _server, address, mechanism, message, sandbox }
    }

    /// It inherits no variable, so it cannot find this machine's own credentials.
    pub fn command(&self, properties: &str) -> Command {
        let common = format!("security.protocol=SASL_PLAINTEXT\nsasl.mechanism={}", self.mechanism);
        self.sandbox.write("c.properties", format!("{common}\n{properties}"));
        let run =
            "run --records 200 --producers 8 --rate max --client-config c.properties --out out";
        let mut command = self.sandbox.command(&format!("{run} --brokers {}", self.address));
        command.env_clear().env("HOME", self.sandbox.path("")).env("PATH", "/usr/bin:/bin");
        command.env("AWS_EC2_METADATA_DISABLED", "true");
        command
    }

    /// Returns the login message of a run that must pass, and use all its properties.
    pub fn log_in(&self, command: &mut Command) -> String {
        let output = finish(command);
        assert!(output.status.success(), "{output:?}");
        for (name, bytes) in self.sandbox.snapshot("out") {
            assert!(!String::from_utf8_lossy(&bytes).contains("s3cr3t"), "{name}");
        }
        let result: Value = serde_json::from_str(&self.sandbox.read("out/result.json")).unwrap();
        assert_all_arrived(&result);
        assert!(
            result["ignored_settings"].as_array().is_none_or(Vec::is_empty),
            "{}",
            result["ignored_settings"]
        );
        assert_eq!(result["cluster"]["security"], format!("SASL_PLAINTEXT, {}", self.mechanism));
        std::mem::take(&mut self.message.lock().unwrap())
    }
}

pub fn finish(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    assert!(!format!("{output:?}").contains("s3cr3t"), "{output:?}");
    output
}

fn grant(token: &str, seconds: u64) -> (u16, String) {
    (200, json!({"access_token": token, "expires_in": seconds}).to_string())
}

fn client(url: &str) -> String {
    format!("{URL}={url}\n{MODULE} clientId=app clientSecret=s3cr3t;")
}

#[test]
fn each_client_s_properties_get_one_token_for_all_connections() {
    let cluster = Cluster::start("OAUTHBEARER");
    let requests = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&requests);
    let url = web::serve(None, move |request| {
        let basic =
            BASE64_STANDARD.decode(&request.header("authorization")["Basic ".len()..]).unwrap();
        let basic = String::from_utf8(basic).unwrap();
        seen.lock().unwrap().push(format!("{} {basic} {}", request.target, request.body));
        grant("s3cr3t.token", 3600)
    });
    let handler = "sasl.login.callback.handler.class";
    let java = format!(
        "{handler}=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler\n{URL}={url}/t\n\
         {MODULE} clientId='app' clientSecret='s3cr3t/+' scope='read write' extension_logicalCluster='lkc-1';"
    );
    let java_4_1 = format!(
        "{URL}={url}/t\nsasl.oauthbearer.client.credentials.client.id=app\n\
         sasl.oauthbearer.client.credentials.client.secret=s3cr3t/+\nsasl.oauthbearer.scope=read write\n\
         sasl.oauthbearer.header.urlencode=true\n{MODULE} extension_logicalCluster=lkc-1;"
    );
    let librdkafka = format!(
        "{URL}={url}/t\nsasl.oauthbearer.method=oidc\nsasl.oauthbearer.client.id=app\n\
         sasl.oauthbearer.client.secret=s3cr3t/+\nsasl.oauthbearer.scope=read write\n\
         sasl.oauthbearer.extensions=logicalCluster=lkc-1"
    );
    let strimzi = format!(
        "{handler}=io.strimzi.kafka.oauth.client.JaasClientOauthLoginCallbackHandler\n\
         {MODULE} oauth.client.id=\"app\" oauth.token.endpoint.uri=\"{url}/t\" oauth.scope=\"read write\" \
         oauth.audience=\"kafka\" oauth.sasl.extension.logicalCluster=\"lkc-1\";"
    );
    for (properties, secret, more) in [
        (java, "s3cr3t/+", ""),
        (java_4_1, "s3cr3t%2F%2B", ""),
        (librdkafka, "s3cr3t/+", ""),
        (strimzi, "s3cr3t from Strimzi's variable", "&audience=kafka"),
    ] {
        let mut command = cluster.command(&properties);
        let message =
            cluster.log_in(command.env("OAUTH_CLIENT_SECRET", "s3cr3t from Strimzi's variable"));
        assert_eq!(message, "n,,\x01auth=Bearer s3cr3t.token\x01logicalCluster=lkc-1\x01\x01");
        assert_eq!(
            std::mem::take(&mut *requests.lock().unwrap()),
            [format!(
                "POST /t app:{secret} grant_type=client_credentials&scope=read%20write{more}"
            )]
        );
    }
}

#[test]
fn a_token_can_be_given_or_read_from_a_file() {
    let cluster = Cluster::start("OAUTHBEARER");
    cluster.sandbox.write("my token", "s3cr3t\n");
    let path = cluster.sandbox.path("my%20token");
    for properties in [
        format!("{URL}=file://{}", path.display()),
        format!("{URL}=file:{}", path.display()),
        format!("{MODULE} oauth.access.token.location='my token';"),
        format!("{MODULE} oauth.access.token=s3cr3t;"),
    ] {
        assert_eq!(
            cluster.log_in(&mut cluster.command(&properties)),
            "n,,\x01auth=Bearer s3cr3t\x01\x01"
        );
    }
}

#[test]
fn a_token_can_come_from_a_command() {
    let cluster = Cluster::start("OAUTHBEARER");
    let with = |script: &str| {
        cluster.sandbox.write("token.sh", script);
        let mut command = cluster.command("");
        command.args(["--token-command", "sh token.sh"]);
        command
    };
    for script in ["echo s3cr3t; echo s3cr3t >&2", r#"echo '{"access_token": "s3cr3t"}'"#] {
        assert_eq!(cluster.log_in(&mut with(script)), "n,,\x01auth=Bearer s3cr3t\x01\x01");
    }
    for (script, cause, cure) in [
        ("echo s3cr3t; exit 3", "failed (exit status: 3)", "by hand"),
        ("echo the s3cr3t is this", "is not one", "the token alone"),
        ("yes s3cr3t", "over 1 MiB", "by hand"),
    ] {
        assert_refusal(&finish(&mut with(script)), cause, cure);
    }
}

#[test]
fn a_token_endpoint_has_a_trust_store_of_its_own() {
    let cluster = Cluster::start("OAUTHBEARER");
    let ours = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    cluster.sandbox.write("endpoint.pem", ours.cert.pem());
    #[allow(deprecated, reason = "the client uses ring too")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(
            vec![ours.cert.der().clone()],
            ours.signing_key.serialize_der().try_into().unwrap(),
        );
    let url = web::serve(Some(Arc::new(tls.unwrap())), |_| grant("s3cr3t", 3600));
    let with = |option: &str| client(&url).replace(';', &format!(" {option};"));
    for properties in [
        with("ssl.truststore.location=endpoint.pem ssl.truststore.type=PEM"),
        with("oauth.ssl.truststore.location=endpoint.pem"),
        client(&url) + "\nhttps.ca.location=endpoint.pem",
    ] {
        cluster.log_in(&mut cluster.command(&properties));
    }
    assert_refusal(
        &finish(&mut cluster.command(&client(&url))),
        "untrusted TLS certificate",
        "trust store",
    );
}

#[test]
fn a_session_is_renewed_with_a_new_token_though_the_endpoint_fails_at_times() {
    let mut requests = 0;
    let url = web::serve(None, move |_| {
        requests += 1;
        if requests % 3 == 1 { (503, String::new()) } else { grant(&format!("t{requests}"), 3) }
    });
    let newest = Arc::new(AtomicUsize::new(0));
    let seen = Arc::clone(&newest);
    let login = Login::new("OAUTHBEARER", move |message| {
        let number = message.trim_matches(|char: char| !char.is_ascii_digit()).parse();
        number.map(|number| seen.fetch_max(number, Ordering::Relaxed)).is_ok()
    });
    login.assert_is_renewed(
        &Sandbox::new(),
        &format!("sasl.mechanism=OAUTHBEARER\n{}", client(&url)),
    );
    // The first token is `t2`.
    assert!(newest.load(Ordering::Relaxed) > 2);
}

#[test]
fn each_mistake_with_tokens_is_named_and_no_secret_is_repeated() {
    let cluster = Cluster::start("OAUTHBEARER");
    let url = web::serve(None, |request| match &request.target["POST ".len()..] {
        "/token" => grant("s3cr3t", 3600),
        "/wrong" => grant("wrong-s3cr3t", 3600),
        "/moved" => (307, String::new()),
        "/page" => (200, "s3cr3t".to_owned()),
        "/huge" => (200, "s3cr3t".repeat(200_000)),
        "/down" => (503, "s3cr3t".to_owned()),
        _ => (401, r#"{"error":"invalid_client","error_description":"s3cr3t"}"#.to_owned()),
    });
    let at = |path: &str| client(&format!("{url}{path}"));
    let expired = format!("e30.{}.wrong", BASE64_STANDARD.encode(r#"{"exp":1000}"#));
    for (properties, cause, cure) in [
        (String::new(), "needs a source of tokens", URL),
        (format!("{URL}={url}\n{MODULE} clientId=app;"), "needs a client secret", "clientSecret"),
        (client("s3cr3t.example"), "is not valid", "https://"),
        (
            at("/token") + "\nsasl.oauthbearer.extensions=s3cr3t",
            "extension is not valid",
            "letters",
        ),
        (
            at("/token").replace(';', " oauth.refresh.token=s3cr3t;"),
            "only OAuth grant",
            "--token-command",
        ),
        (
            at("/?key=s3cr3t").replace("//", "//me:s3cr3t@"),
            "refused (HTTP 401, invalid_client)",
            "client id",
        ),
        (at("/moved"), "redirects", "final URL"),
        (at("/page"), "sent no access_token", "URL"),
        (at("/huge"), "over 1 MiB", "URL"),
        (at("/down"), "is failing (HTTP 503)", "try again"),
        (
            at("/wrong"),
            "refused the token (OAUTHBEARER authentication failed: invalid_token)",
            "audience",
        ),
        (format!("{MODULE} oauth.access.token={expired};"), "which has expired", "new one"),
        (
            format!("{MODULE} oauth.access.token.location=s3cr3t;"),
            "file cannot be read",
            "its path",
        ),
    ] {
        assert_refusal(
            &finish(cluster.command(&properties).args(["--timeout", "3s"])),
            cause,
            cure,
        );
    }
}
