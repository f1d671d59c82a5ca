//! A scenario: what a run is to do, with every key settled.

mod access;
mod bound;
mod chaos;
mod file;
mod fleet;
mod keys;
mod layers;
mod load;
mod open_messaging;
mod properties;
mod slo;
mod sweep;
mod table;
mod topic_settings;
pub mod values;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
pub use bound::Bound;
pub use chaos::{Blow, Chaos};
pub use file::keys_in;
pub use fleet::{StartAt, Worker};
pub(crate) use keys::keys;
pub use keys::{GeneralKeys, Keys, LoadKeys, ReadKeys, SHARDS_MAX, ServerKeys, TableKeys};
use layers::Layered;
use linerate_client::Access;
use linerate_results::{Ceilings, Goal};
use linerate_wire::{TOPIC_NAME_RULE, is_topic_name};
use load::TopicWishes;
pub use load::{Load, Timing};
use serde::Serialize;
use serde_json::{Map, Value};
pub use slo::Slo;
pub use sweep::Sweep;
pub use table::Table;
pub use topic_settings::TopicSettings;
pub use values::{
    Acks, Arrivals, Compression, IoChoice, Isolation, KeyChoice, Parse, Partitioner, count,
    field_paths,
};

use crate::cores::Cores;
use crate::probe::Probing;
use crate::quantity::{Size, Span};

pub const DEFAULT: &str = "quick";
/// Over all the topics that a run creates.
const PARTITIONS_MAX: u64 = 50_000;
const DEFAULT_RETENTION: Size = Size(1 << 30);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Run,
    Produce,
    Consume,
}

/// Serialises to the keys that make it again.
#[derive(Clone, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Scenario {
    #[serde(skip)]
    pub role: Role,
    #[serde(skip)]
    pub out: Option<PathBuf>,
    #[serde(skip)]
    pub access: Arc<Access>,
    /// A search's result repeats as its last step, at a set rate.
    #[serde(skip)]
    pub finds_max: bool,
    /// With a scenario for each value, of which this is otherwise the first.
    #[serde(skip)]
    pub sweep: Option<(Sweep, Vec<Scenario>)>,
    #[serde(skip)]
    pub probing: Probing,
    /// Once they have been probed.
    #[serde(skip)]
    pub ceilings: Option<Ceilings>,
    /// One of several runs, of which only the last prints a summary.
    #[serde(skip)]
    pub is_quiet: bool,
    /// The names of settings that have no effect.
    #[serde(skip)]
    pub ignored: Vec<String>,
    pub name: String,
    pub brokers: Option<String>,
    #[serde(serialize_with = "lossy")]
    pub client_config: Option<PathBuf>,
    #[serde(serialize_with = "lossy")]
    pub driver: Option<PathBuf>,
    pub topic: Option<String>,
    pub topics: u64,
    pub timeout: Span,
    pub slo: Option<Slo>,
    pub repeat: u64,
    pub worker: Option<Worker>,
    pub start_at: Option<StartAt>,
    #[serde(flatten)]
    pub load: Option<Load>,
    #[serde(flatten)]
    pub read: Option<Read>,
    #[serde(flatten)]
    pub table: Option<Table>,
    #[serde(flatten)]
    pub server: Option<OwnServer>,
    #[serde(flatten)]
    pub chaos: Option<Chaos>,
    pub client_cores: Option<Cores>,
    pub io: IoChoice,
    #[serde(serialize_with = "lossy")]
    pub expect: Option<PathBuf>,
    pub from: Option<Bound>,
    pub until: Option<Bound>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Read {
    pub consumers: u64,
    pub subscriptions: u64,
    pub isolation: Isolation,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compacted: Option<bool>,
    pub parse: Parse,
    /// There unless nothing is parsed.
    pub fields: Option<String>,
    pub fetch_size: Size,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct OwnServer {
    pub shards: u64,
    pub retention: Option<Size>,
    #[serde(serialize_with = "lossy")]
    pub data_dir: Option<PathBuf>,
    pub server_cores: Option<Cores>,
}

fn lossy<S: serde::Serializer>(path: &Option<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
    path.as_deref().map(Path::to_string_lossy).serialize(serializer)
}

fn given<T>(key: Option<T>) -> T {
    key.expect("the default scenario has this key")
}

impl Scenario {
    pub fn resolve(role: Role, source: &Path, flags: Keys) -> Result<Self> {
        let layered = layers::stack(source, flags.clone())?;
        let Some(sweep) = layered.keys.general.sweep.clone() else {
            return Self::settle(role, source, &flags.load, layered);
        };
        let variants = sweep.scenarios(role, source, &flags)?;
        let first = variants[0].clone();
        Ok(Self { sweep: Some((sweep, variants)), ..first })
    }

    /// The `out` key of a scenario that may be wrong in other ways.
    pub fn out_in(source: &Path) -> Option<PathBuf> {
        file::load(source).ok()?.general.out
    }

    /// Those of a sweep too.
    pub fn change_all(&mut self, change: impl Fn(&mut Self)) {
        change(self);
        self.sweep.iter_mut().flat_map(|(_, variants)| variants).for_each(change);
    }

    fn settle(role: Role, source: &Path, flags: &LoadKeys, layered: Layered) -> Result<Self> {
        let Layered { keys: Keys { general, load, read, table, server }, access, mut ignored } =
            layered;
        ensure!(
            role == Role::Run || (general.brokers.is_some() && general.topic.is_some()),
            "it needs a cluster and a topic; add --brokers HOST:PORT and --topic NAME"
        );
        let read = Read {
            consumers: given(read.consumers),
            subscriptions: given(read.subscriptions),
            isolation: given(read.isolation),
            compacted: read.compacted.filter(|is_compacted| *is_compacted),
            parse: given(read.parse),
            fields: read.fields.filter(|_| read.parse != Some(Parse::None)),
            fetch_size: given(read.fetch_size),
        };
        ensure!(
            role != Role::Consume || read.consumers > 0,
            "no consumer would read anything; give --consumers 1 or more"
        );
        let finds_max = load.find_max == Some(true) && role != Role::Consume;
        let (worker, start_at) =
            if role == Role::Consume { (None, None) } else { (load.worker, load.start_at) };
        let (keys, load) = (load.clone(), Load::resolve(load, TopicWishes::of(flags))?);
        let chaos = match role {
            Role::Consume => None,
            Role::Run | Role::Produce => Chaos::resolve(&keys, &load, general.brokers.is_none())?,
        };
        ensure!(
            !finds_max
                || (load.timing.is_some()
                    && load.backlog.is_none()
                    && general.repeat.unwrap_or(1) == 1),
            "--find-max makes timed runs of its own; leave out either it, or --records, --backlog and --repeat"
        );
        let is_latency = |(_, goal): &(String, Goal)| matches!(goal, Goal::Latency { .. });
        ensure!(
            !finds_max || general.slo.iter().flat_map(|slo| &slo.0).all(is_latency),
            "--find-max chooses the rate, so it cannot be a goal; leave `rate` out of --slo"
        );
        let listed = general.topic.as_ref().map_or(1, |names| names.split(',').count() as u64);
        let topics = general.topics.unwrap_or(listed);
        ensure!(
            listed == 1 || listed == topics,
            "--topic names {listed} topics, and --topics is {topics}; leave --topics out"
        );
        ensure!(
            role == Role::Consume || topics * load.partitions <= PARTITIONS_MAX,
            "a run has up to {PARTITIONS_MAX} partitions in all; lower --topics or --partitions"
        );
        if general.brokers.is_some() && server != ServerKeys::default() {
            ignored.push("those of linerate's own server".to_owned());
        }
        let server = OwnServer {
            shards: server.shards.unwrap_or(1),
            // What a backlog needs is known only once the payloads are.
            retention: server.retention.or(load.backlog.is_none().then_some(DEFAULT_RETENTION)),
            data_dir: server.data_dir,
            server_cores: server.server_cores,
        };
        let is_default = source == Path::new(DEFAULT) && general.name.as_deref() == Some(DEFAULT);
        let scenario = Self {
            role,
            sweep: None,
            probing: general.probe.unwrap_or(Probing::Off),
            ceilings: None,
            worker,
            start_at,
            out: general.out,
            name: if is_default && role != Role::Run {
                role.command().to_owned()
            } else {
                given(general.name)
            },
            access: Arc::new(access),
            finds_max,
            is_quiet: false,
            ignored,
            client_config: general.client_config,
            driver: general.driver,
            topic: general.topic,
            topics,
            timeout: given(general.timeout),
            slo: general.slo,
            repeat: general.repeat.unwrap_or(1),
            load: (role != Role::Consume).then_some(load),
            read: (role != Role::Produce).then_some(read),
            table: (role != Role::Produce && table != TableKeys::default())
                .then(|| Table::resolve(table)),
            server: general.brokers.is_none().then_some(server),
            brokers: general.brokers,
            chaos,
            client_cores: general.client_cores,
            io: general.io.unwrap_or(IoChoice::Auto),
            expect: None,
            from: None,
            until: None,
        };
        scenario.check_fleet(general.sweep.is_some())?;
        scenario.check_table(general.sweep.is_some())?;
        Ok(scenario)
    }

    pub fn consumers_in_all(&self) -> u64 {
        self.read.as_ref().map_or(0, |read| read.consumers * read.subscriptions)
    }

    /// `fallback` stands in where no name was given.
    pub fn topic_names(&self, fallback: &str) -> Result<Vec<String>> {
        let given = self.topic.as_deref().unwrap_or(fallback);
        if self.topics == 1 || given.contains(',') {
            return Ok(given.split(',').map(str::to_owned).collect());
        }
        let names = Vec::from_iter((0..self.topics).map(|number| format!("{given}-{number}")));
        ensure!(
            names.iter().all(|name| is_topic_name(name)),
            "with its number, a topic's name is {TOPIC_NAME_RULE}; shorten --topic"
        );
        Ok(names)
    }

    pub fn keys(&self) -> Map<String, Value> {
        match serde_json::to_value(self) {
            Ok(Value::Object(keys)) => keys,
            other => unreachable!("a scenario is a map of plain values, not {other:?}"),
        }
    }

    /// Spells out every key, so that it needs no file and outlives a change of defaults.
    pub fn command_line(&self) -> String {
        let mut words = vec!["linerate".to_owned(), self.role.command().to_owned()];
        for (key, value) in self.keys().into_iter().filter(|(_, value)| !value.is_null()) {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let separator = if text.starts_with('-') || value.is_boolean() { '=' } else { ' ' };
            // No argument can hold the NUL that a file could, and that is all that cannot be quoted.
            words.push(format!(
                "--{key}{separator}{}",
                shlex::try_quote(&text.replace('\0', "")).unwrap_or_default()
            ));
        }
        words.join(" ")
    }
}

impl OwnServer {
    /// The retention to run with, where `backlog_bytes` of batches must all be kept.
    pub fn retention_for(&self, backlog_bytes: u64) -> Result<Size> {
        // Open and spare segments take up to a quarter of it.
        let needed = Size((backlog_bytes + backlog_bytes / 2).next_multiple_of(1 << 20));
        let retention = self.retention.unwrap_or(needed.max(DEFAULT_RETENTION));
        ensure!(
            retention >= needed,
            "the backlog would expire before it is read; give --retention {needed} or more"
        );
        Ok(retention)
    }
}

impl Role {
    fn command(self) -> &'static str {
        match self {
            Self::Run => "run",
            Self::Produce => "produce",
            Self::Consume => "consume",
        }
    }
}

#[cfg(test)]
mod tests;
