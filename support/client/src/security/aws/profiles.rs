//! The shared `config` and `credentials` files.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::PathBuf;

use ini::{Ini, ParseOption};

use super::options::{is_variable_true, variable};
use crate::security::fetch::{FetchError, read_file};

/// Under this key, a profile holds the endpoint from its `services` section.
const S3_ENDPOINT: &str = "s3.endpoint_url";

#[derive(Default)]
pub(super) struct Profile(BTreeMap<String, String>);

impl Profile {
    pub(super) fn get(&self, key: &str) -> Option<String> {
        self.0.get(key).filter(|value| !value.is_empty()).cloned()
    }

    pub(super) fn s3_endpoint(&self) -> Option<String> {
        let is_ignored = is_variable_true("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS")
            || self.get("ignore_configured_endpoint_urls").is_some_and(|value| value == "true");
        self.get(S3_ENDPOINT).or(self.get("endpoint_url")).filter(|_| !is_ignored)
    }
}

pub(super) fn load() -> Result<BTreeMap<String, Profile>, FetchError> {
    let mut profiles = BTreeMap::<String, Profile>::new();
    // The second file overrides the first. Only the first writes "profile" before a name.
    for (file, path_variable, prefix) in [
        ("config", "AWS_CONFIG_FILE", "profile "),
        ("credentials", "AWS_SHARED_CREDENTIALS_FILE", ""),
    ] {
        let path = variable(path_variable).unwrap_or(format!("~/.aws/{file}"));
        let sections = read(&path)?;
        for (section, settings) in &sections {
            let section = section.unwrap_or_default();
            if let Some(name) =
                section.strip_prefix(prefix).or((section == "default").then_some(section))
            {
                let endpoint =
                    settings.get("services").and_then(|name| s3_endpoint_in(&sections, name));
                let settings = settings.iter().chain(endpoint.map(|url| (S3_ENDPOINT, url)));
                let settings = settings.map(|(key, value)| (key.to_lowercase(), value.to_owned()));
                profiles.entry(name.trim().to_owned()).or_default().0.extend(settings);
            }
        }
    }
    Ok(profiles)
}

/// In a `services` section, each service's name has no value, and its own settings follow it.
fn s3_endpoint_in<'a>(sections: &'a Ini, name: &str) -> Option<&'a str> {
    let settings = sections.section(Some(format!("services {name}")))?.iter();
    let of_s3 = settings.skip_while(|(key, _)| *key != "s3").skip(1);
    let mut of_s3 = of_s3.take_while(|(_, value)| !value.is_empty());
    of_s3.find(|(key, _)| *key == "endpoint_url").map(|(_, url)| url)
}

/// A file that is missing is empty.
fn read(name: &str) -> Result<Ini, FetchError> {
    let path = match (name.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => PathBuf::from(name),
    };
    let text = match read_file(&path) {
        Ok(text) => text,
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        Err(error) => {
            return Err(FetchError::lasting(format!(
                "{name} cannot be read: {error}; check that file"
            )));
        }
    };
    // The quotes and backslashes of a credential_process are for the shell.
    let options = ParseOption { enabled_quote: false, enabled_escape: false, ..Default::default() };
    Ini::load_from_str_opt(&text, options).map_err(|error| {
        FetchError::lasting(format!("{name} is malformed near line {}; correct it", error.line))
    })
}
