//! IAM logins to Amazon MSK. All keys are made up, and all of AWS's services are mocks on loopback.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use crate::support::assert_refusal;
use crate::tokens::{Cluster, finish};
use crate::web::{self, Request};

const CONFIG: &str = "\
[default]
region = eu-north-1
s3 =
  max_concurrent_requests = 4

# A comment.
[profile process]
credential_process = \"cat\" keys.json
region = eu-north-1
[profile chained]
role_arn = arn:aws:iam::1:role/chained
source_profile = static
region = eu-north-1
[profile circle]
role_arn = arn:aws:iam::1:role/a
source_profile = round
[profile round]
role_arn = arn:aws:iam::1:role/b
source_profile = circle
[profile sso]
sso_account_id = 1
";
const CREDENTIALS: &str = "[static]\naws_access_key_id=STATIC\naws_secret_access_key = s3cr3t\n";
const KEYS: [(&str, &str); 2] = [("AWS_ACCESS_KEY_ID", "ENV"), ("AWS_SECRET_ACCESS_KEY", "s3cr3t")];

fn keys_json(id: &str) -> (u16, String) {
    let keys = json!({"AccessKeyId": id, "SecretAccessKey": "s3cr3t", "Token": "s3cr3t", "Expiration": "2999-01-01T00:00:00Z"});
    (200, keys.to_string())
}

/// The id of a role's keys tells who assumed which role.
fn sts(request: &Request) -> (u16, String) {
    let field = |name| request.body.split('&').find_map(|pair| pair.strip_prefix(name));
    let signer = request.header("authorization").split(['=', '/']).nth(1);
    let caller = signer.or(field("WebIdentityToken=s3cr3t-")).unwrap();
    let role = field("RoleArn=").unwrap().rsplit("%2F").next().unwrap();
    if role == "forbidden" {
        return (
            403,
            "<Error><Code>AccessDenied</Code><Message>s3cr3t</Message></Error>".to_owned(),
        );
    }
    let id = format!("{caller}+{role}+{}", field("RoleSessionName=").unwrap());
    let keys = format!(
        "<Credentials><AccessKeyId>{id}</AccessKeyId><SecretAccessKey>s3cr3t</SecretAccessKey>\
         <SessionToken>s3cr3t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials>"
    );
    (200, keys)
}

fn services(request: &Request) -> (u16, String) {
    let has_session = request.header("x-aws-ec2-metadata-token") == "session";
    match request.target.as_str() {
        "POST /" => sts(request),
        "GET /container" if request.header("authorization") == "s3cr3t-pod" => {
            keys_json("CONTAINER")
        }
        "PUT /latest/api/token" => (200, "session".to_owned()),
        "GET /latest/meta-data/iam/security-credentials/" if has_session => {
            (200, "web\n".to_owned())
        }
        "GET /latest/meta-data/iam/security-credentials/web" if has_session => {
            keys_json("INSTANCE")
        }
        _ => (401, "s3cr3t".to_owned()),
    }
}

/// Returns the URL of the mocks too.
fn start(mechanism: &'static str) -> (Cluster, String) {
    let cluster = Cluster::start(mechanism);
    std::fs::create_dir(cluster.sandbox.path(".aws")).unwrap();
    cluster.sandbox.write(".aws/config", CONFIG);
    cluster.sandbox.write(".aws/credentials", CREDENTIALS);
    cluster.sandbox.write("keys.json", keys_json("PROCESS").1);
    cluster.sandbox.write("token", "s3cr3t-pod\n");
    (cluster, web::serve(None, services))
}

fn properties(options: &str) -> String {
    format!(
        "sasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required {options};\n\
         sasl.client.callback.handler.class=software.amazon.msk.auth.iam.IAMClientCallbackHandler"
    )
}

#[test]
fn credentials_are_found_in_each_of_the_usual_places() {
    let (cluster, url) = start("AWS_MSK_IAM");
    let container = format!("{url}/container");
    let role = "awsRoleArn=\"arn:aws:iam::1:role/writer\" awsRoleSessionName=\"me\" awsStsRegion=\"us-west-2\"";
    let role_with_keys = format!("{role} awsRoleAccessKeyId=GIVEN awsRoleSecretAccessKey=s3cr3t");
    let region = ("AWS_REGION", "eu-north-1");
    for (options, variables, id) in [
        ("", &KEYS[..], "ENV"),
        ("", &[("AWS_PROFILE", "static"), region], "STATIC"),
        ("awsProfileName=\"process\"", &KEYS, "PROCESS"),
        ("awsProfileName=chained", &[], "STATIC+chained+linerate"),
        (role, &KEYS, "ENV+writer+me"),
        (&role_with_keys, &KEYS, "GIVEN+writer+me"),
        (
            "",
            &[
                ("AWS_ROLE_ARN", "arn:aws:iam::1:role/eks"),
                ("AWS_WEB_IDENTITY_TOKEN_FILE", "token"),
            ],
            "pod+eks+linerate",
        ),
        (
            "",
            &[
                ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &container),
                ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "token"),
            ],
            "CONTAINER",
        ),
        (
            "",
            &[("AWS_EC2_METADATA_SERVICE_ENDPOINT", &url), ("AWS_EC2_METADATA_DISABLED", "false")],
            "INSTANCE",
        ),
    ] {
        let mut command = cluster.command(&properties(options));
        command.env("AWS_ENDPOINT_URL_STS", &url).envs(variables.iter().copied());
        let payload: Value = serde_json::from_str(&cluster.log_in(&mut command)).unwrap();
        let scope = Vec::from_iter(payload["x-amz-credential"].as_str().unwrap().split('/'));
        assert_eq!([scope[0], scope[2]], [id, "eu-north-1"]);
        assert_eq!(payload["host"], "127.0.0.1");
        assert_eq!(payload["x-amz-security-token"].is_null(), matches!(id, "ENV" | "STATIC"));
    }
}

#[test]
fn aws_s_handler_for_oauthbearer_sends_a_signed_url() {
    let (cluster, _) = start("OAUTHBEARER");
    let handlers = ["login", "client"].map(|kind| {
        format!("sasl.{kind}.callback.handler.class=software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler\n")
    });
    let message = cluster.log_in(cluster.command(&handlers.concat()).envs(KEYS));
    let token = message.strip_prefix("n,,\x01auth=Bearer ").unwrap().trim_end_matches('\x01');
    let url = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(token).unwrap()).unwrap();
    assert!(url.starts_with("https://kafka.eu-north-1.amazonaws.com/?Action="), "{url}");
}

#[test]
fn each_mistake_with_aws_credentials_is_named() {
    let (cluster, url) = start("AWS_MSK_IAM");
    let container = format!("{url}/container");
    for (options, variables, cause, cure) in [
        // The mock would give keys, were the service not turned off.
        (
            "",
            &[("AWS_EC2_METADATA_SERVICE_ENDPOINT", url.as_str())][..],
            "there are none",
            "AWS_PROFILE",
        ),
        ("awsProfileName=typo", &KEYS, "`typo` is missing", "aws configure"),
        ("awsProfileName=static", &[], "no AWS region", "AWS_REGION"),
        ("awsProfileName=circle", &[], "circle of profiles", "source_profile"),
        ("awsProfileName=sso", &[], "single sign-on", "credential_process"),
        ("awsRoleArn=role/forbidden", &KEYS, "(HTTP 403, AccessDenied)", "trust policy"),
        ("awsRoleArn=role/a awsRoleSecretAccessKey=s3cr3t", &[], "go together", "give both"),
        ("", &[("AWS_CONTAINER_CREDENTIALS_FULL_URI", &container)], "(HTTP 401)", "IAM role"),
        (
            "",
            &[("AWS_ACCESS_KEY_ID", "wrong"), KEYS[1], ("AWS_SESSION_TOKEN", "s3cr3t")],
            "refused the AWS credentials",
            "kafka-cluster:Connect",
        ),
    ] {
        let mut command = cluster.command(&properties(options));
        command.env("AWS_ENDPOINT_URL_STS", &url).envs(variables.iter().copied());
        assert_refusal(&finish(&mut command), cause, cure);
    }
}
