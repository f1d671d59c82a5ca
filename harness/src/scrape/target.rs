//! One value of `--scrape`. It is parsed here and not as a flag, whose errors would quote it.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use linerate_client::WebPage;

const TIME_LIMIT: Duration = Duration::from_secs(10);

pub(super) struct Target {
    pub(super) broker: Option<i32>,
    pub(super) page: WebPage,
}

impl Target {
    /// `text` is `[ID=]URL`, where `HOST:PORT` stands for `http://HOST:PORT/metrics`.
    pub(super) fn parse(text: &str) -> Result<Self> {
        let with_id =
            text.split_once('=').and_then(|(id, url)| Some((id.trim().parse().ok()?, url)));
        let (broker, url) = with_id.map_or((None, text), |(id, url)| (Some(id), url));
        let (scheme, rest) = url.trim().split_once("://").unwrap_or(("http", url.trim()));
        ensure!(
            ![",http://", ",https://"].iter().any(|next| rest.contains(next))
                && !place(rest).contains(','),
            "--scrape takes one URL; repeat the flag for each"
        );
        ensure!(
            is_host_and_port(place(rest)),
            "--scrape: a URL has no valid host and port; give it like kafka1:9404, or like 1=http://kafka1:9404/metrics for broker 1"
        );
        let path = if rest.contains(['/', '?']) { "" } else { "/metrics" };
        let url = format!("{}://{rest}{path}", scheme.to_lowercase());
        let page = WebPage::new("the metrics endpoint", &url, TIME_LIMIT);
        Ok(Self { broker, page: page.map_err(|reason| anyhow!("--scrape: {reason}"))? })
    }
}

/// What lies between the login and the path.
fn place(after_scheme: &str) -> &str {
    let after_login = after_scheme.rsplit('@').next().unwrap_or_default();
    after_login.split(['/', '?', '#']).next().unwrap_or_default()
}

/// A URL's parser drops a port that is no number, and takes a bare number for an address.
fn is_host_and_port(place: &str) -> bool {
    let with_port = place.rsplit_once(':').filter(|_| !place.ends_with(']'));
    let (host, port) = with_port.unwrap_or((place, "80"));
    port.parse::<u16>().is_ok()
        && !host.contains('=')
        && !host.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistyped_value_is_refused_and_not_read_as_another_place() {
        for text in [
            "a:94o4",
            "a:99999",
            ":9404",
            "9404",
            "=a:1",
            "b2=a:1",
            "a:1,b:2",
            "http://a/x,http://b/x",
        ] {
            assert!(Target::parse(text).is_err(), "{text}");
        }
        for (text, host) in
            [("2=a:1", "a:1"), ("[::1]:9", "[::1]:9"), ("HTTPS://me:x@a/m?k=1,2", "a")]
        {
            assert_eq!(Target::parse(text).unwrap().page.host(), host);
        }
    }
}
