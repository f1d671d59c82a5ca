//! Kafka's config providers, which put secrets into properties: `${env:NAME}`, `${file:PATH:KEY}`
//! and `${directory:PATH:FILE}`.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use java_properties::PropertiesIter;
use regex::Regex;

use crate::toml_file::read;

const DECLARATION: &str = "config.providers";

/// A result gives these away through its figures, whatever it records of its keys.
const SHOWN_BY_FIGURES: [&str; 2] = ["linger", "batch-size"];

/// What variables have filled in. A file from someone else may name any secret of this host, so
/// results get the variables and never their text.
#[derive(Clone, Default)]
pub struct Variables {
    /// Each text that was filled in, with its variable, like `${env:RACK}`.
    pub substitutions: BTreeMap<String, String>,
    /// Each key whose value came from a variable, with its property's value as it was written.
    pub keys: BTreeMap<&'static str, String>,
}

impl Variables {
    pub fn check_nothing_shows(&self) -> Result<()> {
        match self.keys.iter().find(|(key, _)| SHOWN_BY_FIGURES.contains(key)) {
            Some((key, written)) => bail!(
                "the client properties take {key} from `{written}`, which may be a secret, and a run's figures would show it; write the number itself, or give --{key}"
            ),
            None => Ok(()),
        }
    }
}

#[derive(Clone, Copy)]
enum Provider {
    Environment,
    File,
    Directory,
}

/// By the name of its class, or by the name that it is usually given.
const PROVIDERS: [(Provider, &str, &str); 4] = [
    (Provider::Environment, "EnvVarConfigProvider", "env"),
    (Provider::File, "FileConfigProvider", "file"),
    (Provider::Directory, "DirectoryConfigProvider", "directory"),
    (Provider::Directory, "DirectoryConfigProvider", "dir"),
];

/// Replaces the variables in `values`, and takes the providers' declarations out. As in Kafka, a
/// variable that names no provider is ordinary text.
pub(crate) fn substitute(
    values: &mut BTreeMap<String, String>,
) -> Result<BTreeMap<String, String>> {
    let mut substitutions = BTreeMap::new();
    let declared =
        BTreeMap::from_iter(values.extract_if(.., |key, _| key.starts_with(DECLARATION)));
    let variable = Regex::new(r"\$\{([^}:]*):(?:([^}]*?):)?([^}]*)\}").expect("it is valid");
    for (key, value) in values {
        let mut replaced = String::new();
        let mut done = 0;
        for found in variable.captures_iter(value) {
            let whole = found.get_match();
            let path = found.get(2).map_or("", |path| path.as_str());
            let in_key = |error| anyhow!("{key}: {error:#}");
            if let Some(provider) = provider_named(&found[1], &declared).map_err(in_key)? {
                replaced += &value[done..whole.start()];
                let text = provider.look_up(path, &found[3]).map_err(in_key)?;
                replaced += &text;
                substitutions.insert(text, whole.as_str().to_owned());
                done = whole.end();
            }
        }
        *value = replaced + &value[done..];
    }
    Ok(substitutions)
}

fn provider_named(name: &str, declared: &BTreeMap<String, String>) -> Result<Option<Provider>> {
    let class = declared.get(&format!("{DECLARATION}.{}.class", name.to_lowercase()));
    let found = PROVIDERS.iter().find(|(_, known_class, usual_name)| match class {
        Some(class) => class.rsplit('.').next() == Some(known_class),
        None => name == *usual_name,
    });
    ensure!(
        found.is_some() || class.is_none(),
        "linerate cannot run the config provider `{name}`; use Kafka's own for the environment, a file or a directory"
    );
    Ok(found.map(|(provider, ..)| *provider))
}

impl Provider {
    fn look_up(self, path: &str, key: &str) -> Result<String> {
        match self {
            Self::Environment if !path.is_empty() => {
                bail!("a variable cannot have a default; write it like ${{env:{path}}}")
            }
            Self::Environment => std::env::var(key)
                .map_err(|_| anyhow!("the environment has no text in {key}; set that variable")),
            _ if path.is_empty() => {
                bail!("a variable lacks its path or its key; write it like ${{file:PATH:KEY}}")
            }
            Self::Directory => {
                Ok(read(&Path::new(path).join(key))?.trim_end_matches(['\r', '\n']).to_owned())
            }
            Self::File => {
                let text = read(Path::new(path))?;
                let mut found = None;
                let lines =
                    &mut PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8);
                lines
                    .read_into(|name, value| _ = (name == key).then(|| found.replace(value)))
                    .map_err(|_| {
                        anyhow!("in {path}, a backslash starts no valid escape; write it as \\\\")
                    })?;
                found
                    .map(|value| value.trim().to_owned())
                    .with_context(|| format!("{path} has no property {key}; add it"))
            }
        }
    }
}
