//! AWS Signature Version 4, for the two kinds of request that a login needs.

use jiff::Timestamp;
use ring::{digest, hmac};

use super::keys::Keys;
use crate::security::http::encode_pairs;

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
/// The lifetime that AWS's own signers give a login.
const EXPIRES_SECONDS: &str = "900";

pub(super) type Pairs = Vec<(&'static str, String)>;

pub(super) struct Signing<'a> {
    pub(super) keys: &'a Keys,
    pub(super) region: &'a str,
    pub(super) service: &'a str,
    pub(super) now: Timestamp,
}

impl Signing<'_> {
    /// The query of a signed `GET /` with this action.
    pub(super) fn query(&self, host: &str, action: &str) -> Pairs {
        // The signature needs them sorted by name.
        let mut query = vec![
            ("Action", action.to_owned()),
            ("X-Amz-Algorithm", ALGORITHM.to_owned()),
            ("X-Amz-Credential", self.credential()),
            ("X-Amz-Date", self.time()),
            ("X-Amz-Expires", EXPIRES_SECONDS.to_owned()),
        ];
        query.extend(self.keys.session_token.clone().map(|token| ("X-Amz-Security-Token", token)));
        query.push(("X-Amz-SignedHeaders", "host".to_owned()));
        let request =
            format!("GET\n/\n{}\nhost:{host}\n\nhost\n{}", encode_pairs(&query), sha256(""));
        query.push(("X-Amz-Signature", self.sign(&request)));
        query
    }

    /// The headers of a signed `POST`.
    pub(super) fn headers(&self, host: &str, path: &str, body: &str) -> Pairs {
        let mut headers = vec![("host", host.to_owned()), ("x-amz-date", self.time())];
        headers
            .extend(self.keys.session_token.clone().map(|token| ("x-amz-security-token", token)));
        let lines =
            String::from_iter(headers.iter().map(|(name, value)| format!("{name}:{value}\n")));
        let names = Vec::from_iter(headers.iter().map(|(name, _)| *name)).join(";");
        let signature = self.sign(&format!("POST\n{path}\n\n{lines}\n{names}\n{}", sha256(body)));
        let authorization = format!(
            "{ALGORITHM} Credential={}, SignedHeaders={names}, Signature={signature}",
            self.credential()
        );
        headers.push(("authorization", authorization));
        headers
    }

    fn sign(&self, canonical_request: &str) -> String {
        let scope = self.scope();
        let text = format!("{ALGORITHM}\n{}\n{scope}\n{}", self.time(), sha256(canonical_request));
        // Each part of the scope derives the next key, and the last key signs the text.
        let mut key = format!("AWS4{}", self.keys.secret).into_bytes();
        for part in scope.split('/').chain([text.as_str()]) {
            key = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), part.as_bytes())
                .as_ref()
                .to_vec();
        }
        hex::encode(key)
    }

    fn credential(&self) -> String {
        format!("{}/{}", self.keys.id, self.scope())
    }

    fn scope(&self) -> String {
        format!("{}/{}/{}/aws4_request", self.now.strftime("%Y%m%d"), self.region, self.service)
    }

    fn time(&self) -> String {
        self.now.strftime("%Y%m%dT%H%M%SZ").to_string()
    }
}

fn sha256(text: &str) -> String {
    hex::encode(digest::digest(&digest::SHA256, text.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected value is from `SigV4Auth` of botocore 1.45.11, with its clock frozen.
    #[test]
    fn a_post_is_signed_as_botocore_signs_it() {
        let parts = ["AKIDEXAMPLE", "made/up+secret", "session/token+with= odd~bytes"];
        let keys = &Keys::from_parts(parts.map(|part| Some(part.to_owned()))).unwrap();
        let now = "2026-01-13T06:00:00Z".parse().unwrap();
        let signing = Signing { keys, region: "eu-west-1", service: "sts", now };
        let headers = signing.headers("sts.eu-west-1.amazonaws.com", "/", "Action=AssumeRole");
        assert_eq!(
            headers.last().unwrap().1,
            "AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/20260113/eu-west-1/sts/aws4_request, \
             SignedHeaders=host;x-amz-date;x-amz-security-token, \
             Signature=fc32d98ef394995308d324f34d0fb6b4c882256f2db5bba8a8823e2110414e52"
        );
    }
}
