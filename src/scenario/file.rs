//! Scenario files. Each key goes through its flag's own parser, so the two cannot drift apart.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use clap::error::{ContextKind, ErrorKind};
use clap::{Args, Command};
use encoding_rs_io::DecodeReaderBytesBuilder;
use toml::{Table, Value};

use super::keys::Keys;
use crate::cli::one_line;

const BUILT_IN: [(&str, &str); 6] = [
    ("quick", include_str!("../../scenarios/quick.toml")),
    ("front-ends", include_str!("../../scenarios/front-ends.toml")),
    ("line-rate", include_str!("../../scenarios/line-rate.toml")),
    ("latency", include_str!("../../scenarios/latency.toml")),
    ("single-consumer", include_str!("../../scenarios/single-consumer.toml")),
    ("warehouse", include_str!("../../scenarios/warehouse.toml")),
];
const FILE_BYTES_MAX: u64 = 1 << 20;

/// Keys, and their values as they would be typed.
pub(super) type Flags = Vec<(&'static str, String)>;

/// Letter case does not matter in a name, and `_` is `-`.
pub(super) fn canonical(name: &str) -> String {
    name.trim().to_lowercase().replace('_', "-")
}

/// The keys of a built-in scenario or a file, with a name among them.
pub(super) fn load(source: &Path) -> Result<Keys> {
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
    ensure!(
        keys.load.chaos_command.is_none()
            && keys.general.sweep.as_ref().is_none_or(|sweep| sweep.key != "chaos-command"),
        "{}: a file may not run commands; give --chaos-command as a flag",
        source.display()
    );
    keys.general.name.get_or_insert(name);
    // A scenario and its files can then be kept together and run from anywhere.
    let Keys { general, load, table, server, .. } = &mut keys;
    let paths = [
        &mut general.out,
        &mut general.client_config,
        &mut general.driver,
        &mut load.payload_file,
        &mut load.record_file,
        &mut table.to,
        &mut table.descriptor_set,
        &mut server.data_dir,
    ];
    for path in paths.into_iter().flatten() {
        *path = source.with_file_name(&path);
    }
    Ok(keys)
}

/// A file's keys, which are the flags of `command`.
pub fn keys_in<K: Args>(path: &Path, command: &'static str) -> Result<K> {
    parse(&read(path)?, command).map_err(|error| anyhow!("{}: {error}", path.display()))
}

pub(super) fn read(path: &Path) -> Result<String> {
    let mut text = String::new();
    let read = |file| {
        DecodeReaderBytesBuilder::new()
            .strip_bom(true)
            .build(file)
            .take(FILE_BYTES_MAX + 1)
            .read_to_string(&mut text)
    };
    match File::open(path).and_then(read) {
        Ok(bytes) if bytes as u64 <= FILE_BYTES_MAX => Ok(text),
        Ok(_) => bail!(
            "{} is larger than 1 MiB, so it holds no settings; for records, use --payload-file, or --input in an export",
            path.display()
        ),
        Err(error) => {
            bail!("cannot read {}: {error}; give a text file saved as UTF-8", path.display())
        }
    }
}

fn parse<K: Args>(text: &str, command: &'static str) -> Result<K> {
    let table: Table = text.parse().map_err(|error: toml::de::Error| {
        let line = 1 + text
            .bytes()
            .take(error.span().map_or(0, |span| span.start))
            .filter(|byte| *byte == b'\n')
            .count();
        anyhow!("line {line}: {}; write one key a line, like timeout = \"10s\"", error.message())
    })?;
    let (mut flags, mut seen) = (Vec::new(), BTreeSet::new());
    for (key, value) in &table {
        ensure!(seen.insert(canonical(key)), "`{key}` is there twice, in two spellings; keep one");
        let values: Option<Vec<_>> = match (canonical(key).as_str(), value) {
            ("topic-config", Value::Table(settings)) => {
                as_settings("", settings).map(|all| vec![all])
            }
            // A file's name may have a comma.
            ("input", Value::Array(paths)) => paths.iter().map(as_typed).collect(),
            _ => as_typed(value).map(|value| vec![value]),
        };
        let values = values.ok_or_else(|| {
            anyhow!("`{key}` is not a plain value or a list; the only section is a scenario's [topic-config]")
        })?;
        flags.extend(values.into_iter().map(|value| (canonical(key), value)));
    }
    parse_as(flags, command)
}

/// A later one overrides an earlier.
pub(super) fn parse_flags(flags: impl IntoIterator<Item = (impl Display, String)>) -> Result<Keys> {
    parse_as(flags, "run")
}

fn parse_as<K: Args>(
    flags: impl IntoIterator<Item = (impl Display, String)>,
    command: &'static str,
) -> Result<K> {
    let parser =
        Command::new(command).no_binary_name(true).disable_help_flag(true).args_override_self(true);
    let flags = flags.into_iter().map(|(key, value)| format!("--{key}={value}"));
    let matches = K::augment_args(parser).try_get_matches_from(flags);
    matches.and_then(|matches| K::from_arg_matches(&matches)).map_err(|error| {
        let key =
            |kind| error.get(kind).map(|flag| flag.to_string().trim_start_matches('-').to_owned());
        match (error.kind(), key(ContextKind::InvalidArg), key(ContextKind::SuggestedArg)) {
            (ErrorKind::UnknownArgument, Some(key), Some(near)) => {
                anyhow!("there is no key `{key}`; did you mean `{near}`?")
            }
            (ErrorKind::UnknownArgument, Some(key), None) => anyhow!(
                "there is no key `{key}`; keys are named like the flags in `linerate {command} --help`"
            ),
            _ => anyhow!(one_line(&error)),
        }
    })
}

/// A value as it would be typed after a flag.
fn as_typed(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_owned()),
        Value::Float(number) => Some(number.to_string()),
        Value::Array(items) => {
            Some(items.iter().map(as_typed).collect::<Option<Vec<_>>>()?.join(","))
        }
        Value::Table(_) => None,
        other => Some(other.to_string()),
    }
}

/// TOML reads an unquoted `retention.ms` as a table within a table.
fn as_settings(prefix: &str, table: &Table) -> Option<String> {
    let pairs = table.iter().map(|(key, value)| match value {
        Value::Table(inner) => as_settings(&format!("{prefix}{key}."), inner),
        value => Some(format!("{prefix}{key}={}", as_typed(value)?)),
    });
    Some(pairs.collect::<Option<Vec<_>>>()?.join(","))
}
