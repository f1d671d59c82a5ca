//! The built-in scenarios, and scenario files.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use crate::flags::canonical;
use crate::keys::Keys;
use crate::toml_file::{keys_in, parse};

pub const DEFAULT_SCENARIO: &str = "quick";
const BUILT_IN: [(&str, &str); 6] = [
    ("quick", include_str!("../scenarios/quick.toml")),
    ("front-ends", include_str!("../scenarios/front-ends.toml")),
    ("line-rate", include_str!("../scenarios/line-rate.toml")),
    ("latency", include_str!("../scenarios/latency.toml")),
    ("single-consumer", include_str!("../scenarios/single-consumer.toml")),
    ("warehouse", include_str!("../scenarios/warehouse.toml")),
];

/// The keys of a built-in scenario or a file, with a name among them.
pub(crate) fn load(source: &Path) -> Result<Keys> {
    let wanted = canonical(&source.to_string_lossy());
    let (name, mut keys): (_, Keys) = match BUILT_IN.iter().find(|(name, _)| *name == wanted) {
        Some((_, text)) => (wanted, parse(text, "run")?),
        None if !source.exists() => bail!(
            "there is no scenario `{}`; give a TOML file, an OpenMessaging workload or one of {}",
            source.display(),
            BUILT_IN.map(|(name, _)| name).join(", ")
        ),
        None => (
            source.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            keys_in(source, "run")?,
        ),
    };
    let swept = keys.general.sweep.as_ref().map(|sweep| sweep.key.as_str());
    for (key, command) in [
        ("chaos-command", &keys.load.chaos_command),
        ("token-command", &keys.general.token_command),
    ] {
        ensure!(
            command.is_none() && swept != Some(key),
            "{}: a file may not run commands; give --{key} as a flag",
            source.display()
        );
    }
    keys.general.name.get_or_insert(name);
    // A scenario and its files can then be kept together and run from anywhere.
    keys.resolve_paths(source);
    Ok(keys)
}

/// The `out` key of a scenario that may be wrong in other ways.
pub fn out_folder_in(source: &Path) -> Option<PathBuf> {
    load(source).ok()?.general.out
}
