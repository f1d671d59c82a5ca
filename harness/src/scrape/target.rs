//! One value of `--scrape`. It is parsed here and not as a flag, whose errors would quote it.

use std::time::Duration;

use anyhow::{Result, anyhow};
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
        let path = if rest.contains(['/', '?']) { "" } else { "/metrics" };
        let url = format!("{}://{rest}{path}", scheme.to_lowercase());
        let page = WebPage::new("the metrics endpoint", &url, TIME_LIMIT);
        Ok(Self { broker, page: page.map_err(|reason| anyhow!("--scrape: {reason}"))? })
    }
}
