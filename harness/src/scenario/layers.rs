//! Every source of settings, each over the last: the scenario, a driver, client properties, and
//! the flags.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use linerate_client::Access;
use linerate_consume::Assignor;
use linerate_settings::quantity::Span;
use linerate_settings::{ASSIGNORS, AUTO_COMMIT, Properties, Variables, take_access, toml_file};

use super::keys::Keys;
use super::{file, open_messaging};

pub(crate) struct Layered {
    pub(crate) keys: Keys,
    pub(crate) access: Access,
    /// The names of settings that have no effect.
    pub(crate) ignored: Vec<String>,
    pub(crate) variables: Variables,
    pub(crate) stream_count: usize,
}

/// With `stream`, the keys of that stream lie over the scenario's.
pub(crate) fn stack(source: &Path, mut flags: Keys, stream: Option<usize>) -> Result<Layered> {
    let mut ignored = Vec::new();
    let (chosen, mut streams) = match open_messaging::is_workload(source) {
        true => (open_messaging::workload(source, &flags, &mut ignored)?, Vec::new()),
        false => file::load(source)?,
    };
    let mut keys = chosen.over(Keys::default())?;
    let stream_count = streams.len();
    if let Some(number) = stream {
        let mut own = streams.swap_remove(number);
        let name = own.general.name.clone().or(own.general.topic.clone());
        let name =
            own.general.name.insert(name.unwrap_or_else(|| format!("stream-{}", number + 1)));
        // These describe the whole run. Its topic's name serves as a prefix.
        let prefix = flags.general.topic.take().or(keys.general.topic.take());
        own.general.topic = own.general.topic.or(prefix.map(|prefix| format!("{prefix}-{name}")));
        flags.general.name = None;
        flags.general.slo = None;
        keys.general.slo = None;
        keys = own.over(keys)?;
    }
    let driver = flags.general.driver.clone().or(keys.general.driver.clone());
    let client_config = flags.cluster.client_config.clone().or(keys.cluster.client_config.clone());
    let mut properties = Properties::default();
    let has_group = flags.read.group.is_some() || keys.read.group.is_some();
    let mut variables = Variables::default();
    if let Some(path) = &driver {
        let (for_topics, mut for_clients) = open_messaging::driver(path, &mut ignored)?;
        let own = take_keys(&mut for_clients, has_group, &mut variables).map_err(within(path))?;
        keys = own.over(for_topics.over(keys)?)?;
        properties = for_clients;
    }
    if let Some(path) = &client_config {
        let mut given = Properties::parse(&toml_file::read(path)?, &path.display().to_string())?;
        keys =
            take_keys(&mut given, has_group, &mut variables).map_err(within(path))?.over(keys)?;
        properties = given.over(properties);
    }
    variables.keys.retain(|key, _| !flags.gives(key));
    let mut keys = flags.over(keys)?;
    let access = take_access(&mut properties, keys.cluster.token_command.as_deref())?;
    let level = keys.load.compression.map(|codec| properties.take_level(codec)).transpose()?;
    keys.load.compression_level = keys.load.compression_level.or(level.flatten());
    ensure!(
        keys.cluster.brokers.is_some()
            || (driver.is_none() && access.tls.is_none() && access.sasl.is_none()),
        "the client's settings are for a cluster, and name none; add --brokers HOST:PORT"
    );
    ignored.extend(properties.leftovers());
    Ok(Layered { keys, access, ignored, variables, stream_count })
}

/// Takes the properties that are scenario keys under other names.
fn take_keys(
    properties: &mut Properties,
    has_group: bool,
    variables: &mut Variables,
) -> Result<Keys> {
    properties.substitute(variables)?;
    let mut keys: Keys = properties.take_keys(has_group, variables)?;
    keys.load.batch_size_compressed = keys.load.batch_size.map(|_| true);
    if has_group {
        keys.read.assignor = take_assignor(properties);
        // Such an application commits for itself, as OpenMessaging's does after every poll.
        if properties.take(AUTO_COMMIT).is_some_and(|value| value.eq_ignore_ascii_case("false")) {
            keys.read.commit_interval = Some(Span(Duration::ZERO));
        }
    }
    Ok(keys)
}

/// The first that linerate has, by its class in Java or its name in librdkafka.
fn take_assignor(properties: &mut Properties) -> Option<Assignor> {
    let known = |name: &str| match name.rsplit('.').next()?.trim().to_lowercase().as_str() {
        "range" | "rangeassignor" => Some(Assignor::Range),
        "cooperative-sticky" | "cooperativestickyassignor" => Some(Assignor::CooperativeSticky),
        _ => None,
    };
    let assignor = properties.get(ASSIGNORS)?.split(',').find_map(known)?;
    properties.take(ASSIGNORS);
    Some(assignor)
}

fn within(path: &Path) -> impl Fn(anyhow::Error) -> anyhow::Error {
    move |error| anyhow!("{}: {error}", path.display())
}
