//! The two forms in which MSK takes a signed `kafka-cluster:Connect` request.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jiff::Timestamp;
use serde_json::json;

use super::keys::Keys;
use super::signature::{Pairs, Signing};
use crate::security::http::{USER_AGENT, encode_pairs};

/// Signing takes a few hashes, so each login is signed afresh.
pub struct Signer {
    pub(super) keys: Keys,
    /// For a broker whose name has none.
    pub(super) default_region: Option<String>,
}

impl Signer {
    /// The message of AWS_MSK_IAM: the query as JSON, signed for this broker.
    pub(in crate::security) fn payload(
        &self,
        host: &str,
        now: Timestamp,
    ) -> Result<Vec<u8>, String> {
        let mut payload = json!({"version": "2020_10_22", "host": host, "user-agent": USER_AGENT});
        for (name, value) in self.query(host, self.region(host)?, now) {
            payload[name.to_lowercase()] = value.into();
        }
        Ok(payload.to_string().into_bytes())
    }

    /// The token for OAUTHBEARER: a URL, signed for this broker's region.
    pub(in crate::security) fn token(&self, host: &str, now: Timestamp) -> Result<String, String> {
        let region = self.region(host)?;
        let service_host = format!("kafka.{region}.amazonaws.com");
        let mut query = self.query(&service_host, region, now);
        query.push(("User-Agent", USER_AGENT.to_owned()));
        Ok(BASE64_URL_SAFE_NO_PAD
            .encode(format!("https://{service_host}/?{}", encode_pairs(&query))))
    }

    fn query(&self, host: &str, region: &str, now: Timestamp) -> Pairs {
        let signing = Signing { keys: &self.keys, region, service: "kafka-cluster", now };
        signing.query(host, "kafka-cluster:Connect")
    }

    fn region<'a>(&'a self, host: &'a str) -> Result<&'a str, String> {
        region_in(host)
            .or(self.default_region.as_deref())
            .ok_or_else(|| "has no AWS region in its name; set AWS_REGION".to_owned())
    }
}

/// From a name like `b-1.logs.abc123.c2.kafka.eu-west-1.amazonaws.com`.
fn region_in(host: &str) -> Option<&str> {
    let host = host.trim_end_matches('.');
    let domains = [".amazonaws.com", ".amazonaws.com.cn", ".api.aws", ".on.aws"];
    let rest = domains.into_iter().find_map(|domain| host.strip_suffix(domain))?;
    // From the right, since the cluster's own name could look like a region too.
    rest.rsplit('.').take(2).find(|label| {
        label.matches('-').count() >= 2 && label.ends_with(|last: char| last.is_ascii_digit())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const BROKER: &str = "b-1.logs.abc123.c2.kafka.eu-west-1.amazonaws.com";
    const SESSION_TOKEN: &str = "session/token+with= odd~bytes";

    fn signer(session_token: Option<&str>) -> (Signer, Timestamp) {
        let parts = [Some("AKIDEXAMPLE"), Some("made/up+secret"), session_token];
        let keys = Keys::from_parts(parts.map(|part| part.map(str::to_owned))).unwrap();
        let default_region = Some("us-east-2".to_owned());
        (Signer { keys, default_region }, "2026-01-13T06:00:00Z".parse().unwrap())
    }

    /// The signatures are from aws-msk-iam-sasl-signer-python 1.0.2, with its clock frozen.
    #[test]
    fn a_token_is_signed_as_by_the_python_signer() {
        for (session_token, parameter, signature) in [
            (None, "", "1f4af7b33cb9f75353f4502ab1ac0dedfbfb896005f5efdf518463d163942f59"),
            (
                Some(SESSION_TOKEN),
                "&X-Amz-Security-Token=session%2Ftoken%2Bwith%3D%20odd~bytes",
                "67feb8c68e66d4e44a35e7aca319b3dc54bef769c7594970eed519d9eaada3ba",
            ),
        ] {
            let (signer, now) = signer(session_token);
            let url = BASE64_URL_SAFE_NO_PAD.decode(signer.token(BROKER, now).unwrap()).unwrap();
            let expected = format!(
                "https://kafka.eu-west-1.amazonaws.com/?Action=kafka-cluster%3AConnect\
                 &X-Amz-Algorithm=AWS4-HMAC-SHA256\
                 &X-Amz-Credential=AKIDEXAMPLE%2F20260113%2Feu-west-1%2Fkafka-cluster%2Faws4_request\
                 &X-Amz-Date=20260113T060000Z&X-Amz-Expires=900{parameter}&X-Amz-SignedHeaders=host\
                 &X-Amz-Signature={signature}&User-Agent=linerate%2F{}",
                env!("CARGO_PKG_VERSION")
            );
            assert_eq!(String::from_utf8(url).unwrap(), expected);
        }
    }

    /// The signature is from `SigV4QueryAuth` of botocore 1.45.11, with its clock frozen.
    #[test]
    fn a_payload_is_signed_as_botocore_signs_it() {
        let (signer, now) = signer(Some(SESSION_TOKEN));
        let payload = signer.payload(BROKER, now).unwrap();
        let expected = json!({
            "version": "2020_10_22",
            "host": BROKER,
            "user-agent": USER_AGENT,
            "action": "kafka-cluster:Connect",
            "x-amz-algorithm": "AWS4-HMAC-SHA256",
            "x-amz-credential": "AKIDEXAMPLE/20260113/eu-west-1/kafka-cluster/aws4_request",
            "x-amz-date": "20260113T060000Z",
            "x-amz-expires": "900",
            "x-amz-security-token": SESSION_TOKEN,
            "x-amz-signedheaders": "host",
            "x-amz-signature": "d74d3b01631defca8978d09965625aec14d2d78d64abf09d98c6a2c5cc6b4c8a",
        });
        assert_eq!(serde_json::from_slice::<serde_json::Value>(&payload).unwrap(), expected);
    }

    #[test]
    fn the_region_is_read_from_names_that_aws_gives() {
        for (host, region) in [
            ("boot-abc.c1.kafka-serverless.us-gov-west-1.amazonaws.com", Some("us-gov-west-1")),
            ("b-2.us-east-1.x.c3.kafka.cn-north-1.amazonaws.com.cn.", Some("cn-north-1")),
            ("nlb-1-2.elb.eu-west-1.amazonaws.com", Some("eu-west-1")),
            ("ec2-1-2-3-4.eu-west-1.compute.amazonaws.com", Some("eu-west-1")),
            ("my-kafka-1.example.com", None),
            ("127.0.0.1", None),
        ] {
            assert_eq!(region_in(host), region, "{host}");
        }
    }
}
