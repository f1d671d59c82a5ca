//! A bearer token: how it is read, when it expires, and how it is sent.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jiff::Timestamp;
use serde_json::Value;

use crate::security::fetch::{Fetched, time_until};

/// From a token endpoint's JSON, or else from text that is only the token.
pub(super) fn parse(text: &str) -> Option<Fetched<String>> {
    let text = text.trim();
    if text.starts_with('{') { parse_json(text) } else { checked(text, None) }
}

pub(super) fn parse_json(text: &str) -> Option<Fetched<String>> {
    let reply: Value = serde_json::from_str(text).ok()?;
    let token = reply["access_token"].as_str().or(reply["id_token"].as_str())?;
    // Some providers send the number as a string.
    let seconds =
        reply["expires_in"].as_f64().or_else(|| reply["expires_in"].as_str()?.parse().ok());
    checked(token, seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()))
}

fn checked(token: &str, expires_in: Option<Duration>) -> Option<Fetched<String>> {
    // A space or a control character would end the token early in the login message.
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return None;
    }
    let lifetime = match (expires_in, jwt_expiry(token).map(time_until)) {
        // A new token that seems to have expired shows that the clocks differ.
        (Some(stated), Some(Duration::ZERO)) => Some(stated),
        (Some(stated), Some(claimed)) => Some(stated.min(claimed)),
        (stated, claimed) => stated.or(claimed),
    };
    Some(Fetched { value: token.to_owned(), lifetime })
}

/// The signature is the broker's to check.
fn jwt_expiry(token: &str) -> Option<Timestamp> {
    let claims =
        BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?.trim_end_matches('=')).ok()?;
    let seconds = serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()?;
    Timestamp::from_millisecond((seconds * 1000.0) as i64).ok()
}

/// The client's one message, as in RFC 7628.
pub(in crate::security) fn login_message(token: &str, extensions: &[(String, String)]) -> Vec<u8> {
    let extensions = extensions.iter().map(|(key, value)| format!("{key}={value}\x01"));
    format!("n,,\x01auth=Bearer {token}\x01{}\x01", String::from_iter(extensions)).into_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn jwt(seconds_left: i64) -> String {
        let claims = format!(r#"{{"exp":{}}}"#, Timestamp::now().as_second() + seconds_left);
        format!("e30.{}.", BASE64_URL_SAFE_NO_PAD.encode(claims))
    }

    #[test]
    fn a_lifetime_comes_from_the_reply_or_the_token() {
        let reply = |token: &str, expires_in: &str| {
            format!(r#"{{"access_token":"{token}","expires_in":{expires_in}}}"#)
        };
        for (text, hours) in [
            ("opaque\n".to_owned(), None),
            (jwt(5400), Some(1)),
            (jwt(-5), Some(0)),
            (reply("opaque", "\"7200\""), Some(2)),
            (reply("opaque", "-1"), None),
            (reply(&jwt(5400), "36000"), Some(1)),
            (reply(&jwt(-5), "7200"), Some(2)),
        ] {
            let lifetime = parse(&text).unwrap().lifetime;
            assert_eq!(lifetime.map(|lifetime| lifetime.as_secs() / 3600), hours, "{text}");
        }
    }

    #[test]
    fn other_text_is_no_token() {
        for text in ["", "please log in", "a\x01b=c", "{}", r#"{"access_token":""}"#] {
            assert!(parse(text).is_none(), "{text}");
        }
    }
}
