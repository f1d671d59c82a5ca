//! Parses keys from any source with their flags' own parsers, so that the two cannot drift apart.

use std::fmt::Display;

use anyhow::{Result, anyhow};
use clap::error::{ContextKind, ErrorKind};
use clap::{Args, Command};

/// Keys, and their values as they would be typed.
pub type Flags = Vec<(&'static str, String)>;

/// Letter case does not matter in a name, and `_` is `-`.
pub fn canonical(name: &str) -> String {
    name.trim().to_lowercase().replace('_', "-")
}

/// A later flag overrides an earlier one. `command` is for messages.
pub fn parse_as<K: Args>(
    flags: impl IntoIterator<Item = (impl Display, String)>,
    command: &'static str,
) -> Result<K> {
    parse_words(flags.into_iter().map(|(key, value)| format!("--{key}={value}")), command)
}

/// The same for the words of a command line.
pub fn parse_words<K: Args>(
    words: impl IntoIterator<Item = String>,
    command: &'static str,
) -> Result<K> {
    let parser =
        Command::new(command).no_binary_name(true).disable_help_flag(true).args_override_self(true);
    let matches = K::augment_args(parser).try_get_matches_from(words);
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
            _ => anyhow!(usage_error(&error)),
        }
    })
}

/// A usage error as its cause and its cure.
pub fn usage_error(error: &clap::Error) -> String {
    let rendered = error.render().to_string();
    let first_paragraph =
        rendered.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
    let cause = first_paragraph.split_whitespace().collect::<Vec<_>>().join(" ");
    let suggestions =
        [ContextKind::SuggestedArg, ContextKind::SuggestedSubcommand, ContextKind::SuggestedValue];
    match suggestions.into_iter().find_map(|kind| error.get(kind)) {
        Some(suggestion) => format!("{cause}; did you mean {suggestion}?"),
        // The value's parser has said what to write.
        None if error.kind() == ErrorKind::ValueValidation => cause,
        None => format!("{cause}; see --help"),
    }
}
