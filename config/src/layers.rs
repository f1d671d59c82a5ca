//! Every source of settings, each over the last: the scenario, a driver, client properties, and
//! the flags.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use linerate_client::Access;

use crate::keys::Keys;
use crate::properties::Properties;
use crate::providers::Variables;
use crate::{access, open_messaging, scenario_file, toml_file};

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
        false => scenario_file::load(source)?,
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
    let general = flags.general.clone().over(keys.general.clone());
    let mut properties = Properties::default();
    let has_group = flags.read.group.is_some() || keys.read.group.is_some();
    let mut variables = Variables::default();
    if let Some(path) = &general.driver {
        let (for_topics, mut for_clients) = open_messaging::driver(path, &mut ignored)?;
        let own = for_clients.take_keys(has_group, &mut variables).map_err(within(path))?;
        keys = own.over(for_topics.over(keys)?)?;
        properties = for_clients;
    }
    if let Some(path) = &general.client_config {
        let mut given = Properties::parse(&toml_file::read(path)?, &path.display().to_string())?;
        keys = given.take_keys(has_group, &mut variables).map_err(within(path))?.over(keys)?;
        properties = given.over(properties);
    }
    variables.keys.retain(|key, _| !flags.gives(key));
    let mut keys = flags.over(keys)?;
    let access = access::take(&mut properties, keys.general.token_command.as_deref())?;
    let level = keys.load.compression.map(|codec| properties.take_level(codec)).transpose()?;
    keys.load.compression_level = keys.load.compression_level.or(level.flatten());
    ensure!(
        keys.general.brokers.is_some()
            || (general.driver.is_none() && access.tls.is_none() && access.sasl.is_none()),
        "the client's settings are for a cluster, and name none; add --brokers HOST:PORT"
    );
    ignored.extend(properties.leftovers());
    Ok(Layered { keys, access, ignored, variables, stream_count })
}

fn within(path: &Path) -> impl Fn(anyhow::Error) -> anyhow::Error {
    move |error| anyhow!("{}: {error}", path.display())
}
