//! A scenario: the default's keys, under a file's or a built-in's, under the flags.

mod file;
mod keys;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
pub use keys::{
    Acks, Arrivals, Compression, GeneralKeys, Keys, LoadKeys, ReadKeys, SHARDS_MAX, ServerKeys,
    count,
};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::cores::Cores;
use crate::quantity::{Rate, Size, Span};

pub const DEFAULT: &str = "quick";
const DEFAULT_RETENTION: Size = Size(1 << 30);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Run,
    Produce,
    Consume,
}

/// Serialises to the keys that make it again.
#[derive(Debug, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Scenario {
    #[serde(skip)]
    pub role: Role,
    #[serde(skip)]
    pub out: Option<PathBuf>,
    pub name: String,
    pub brokers: Option<String>,
    pub topic: Option<String>,
    #[serde(flatten)]
    pub load: Option<Load>,
    #[serde(flatten)]
    pub read: Option<Read>,
    #[serde(flatten)]
    pub server: Option<OwnServer>,
    pub client_cores: Option<Cores>,
    #[serde(serialize_with = "lossy")]
    pub expect: Option<PathBuf>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Load {
    pub partitions: u64,
    pub replication_factor: Option<u64>,
    pub producers: u64,
    pub rate: Rate,
    pub arrivals: Arrivals,
    /// Absent exactly when `records` is there.
    #[serde(flatten)]
    pub timing: Option<Timing>,
    pub records: Option<u64>,
    pub backlog: Option<Size>,
    pub record_size: Option<Size>,
    #[serde(serialize_with = "lossy")]
    pub payload_file: Option<PathBuf>,
    pub batch_size: Size,
    pub linger: Span,
    pub compression: Compression,
    pub in_flight: u64,
    pub acks: Acks,
    pub seed: u64,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Timing {
    pub warmup: Span,
    pub duration: Span,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Read {
    pub consumers: u64,
    pub fetch_size: Size,
}

#[derive(Debug, Serialize)]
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
        let Keys { general, load, read, server } =
            flags.over(file::load(source)?.over(file::load(Path::new(DEFAULT))?)?)?;
        ensure!(
            role == Role::Run || (general.brokers.is_some() && general.topic.is_some()),
            "it needs a cluster and a topic; add --brokers HOST:PORT and --topic NAME"
        );
        let read = Read { consumers: given(read.consumers), fetch_size: given(read.fetch_size) };
        ensure!(
            role != Role::Consume || read.consumers > 0,
            "no consumer would read anything; give --consumers 1 or more"
        );
        let load = Load {
            partitions: given(load.partitions),
            replication_factor: load.replication_factor,
            producers: given(load.producers),
            rate: given(load.rate),
            arrivals: given(load.arrivals),
            timing: load
                .records
                .is_none()
                .then(|| Timing { warmup: given(load.warmup), duration: given(load.duration) }),
            records: load.records,
            backlog: load.backlog,
            record_size: load.record_size,
            payload_file: load.payload_file,
            batch_size: given(load.batch_size),
            linger: given(load.linger),
            compression: given(load.compression),
            in_flight: given(load.in_flight),
            acks: given(load.acks),
            seed: given(load.seed),
        };
        let server = OwnServer {
            shards: server.shards.unwrap_or(1),
            // What a backlog needs is known only once the payloads are.
            retention: server.retention.or(load.backlog.is_none().then_some(DEFAULT_RETENTION)),
            data_dir: server.data_dir,
            server_cores: server.server_cores,
        };
        let is_default = source == Path::new(DEFAULT) && general.name.as_deref() == Some(DEFAULT);
        Ok(Self {
            role,
            out: general.out,
            name: if is_default && role != Role::Run {
                role.command().to_owned()
            } else {
                given(general.name)
            },
            topic: general.topic,
            load: (role != Role::Consume).then_some(load),
            read: (role != Role::Produce).then_some(read),
            server: general.brokers.is_none().then_some(server),
            brokers: general.brokers,
            client_cores: general.client_cores,
            expect: None,
        })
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
            let separator = if text.starts_with('-') { '=' } else { ' ' };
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
mod tests {
    use clap::Parser;
    use serde_json::json;

    use super::*;
    use crate::cli::{Cli, Command};

    fn resolve(line: &str) -> Result<Scenario> {
        match Cli::try_parse_from(shlex::split(line).unwrap())?.command {
            Command::Run(arguments) => arguments.scenario(),
            Command::Produce(arguments) => arguments.scenario(),
            Command::Consume(arguments) => arguments.scenario(),
            Command::Serve(_) => unreachable!(),
        }
    }

    fn values(line: &str, keys: &str) -> Value {
        let all = resolve(line).unwrap().keys();
        keys.split(' ').map(|key| all.get(key).cloned().unwrap_or_default()).collect()
    }

    #[test]
    fn the_built_in_scenarios_are_what_the_manual_says() {
        let of = |name| {
            values(
                &format!("linerate run {name}"),
                "partitions consumers producers rate batch-size in-flight acks",
            )
        };
        assert_eq!(of(""), json!([16, 1, 200, "1000000/s", "64KiB", 5, "1"]));
        assert_eq!(of("front-ends"), json!([16, 1, 5000, "81MB/s", "64KiB", 5, "all"]));
        assert_eq!(of("line-rate"), json!([16, 1, 2000, "max", "32KiB", 1, "1"]));
        assert_eq!(of("latency"), json!([16, 1, 16, "100000/s", "64KiB", 5, "1"]));
        assert_eq!(
            values("linerate run single-consumer", "backlog consumers"),
            json!(["128MiB", 1])
        );
    }

    #[test]
    fn a_flag_overrides_a_key_and_those_that_it_stands_in_for() {
        let keys = "name producers records duration backlog";
        let line = "linerate run single-consumer --producers 3 --records 9";
        assert_eq!(values(line, keys), json!(["single-consumer", 3, 9, null, null]));
        assert!(resolve("linerate run --records 9 --duration 1s").is_err());
    }

    #[test]
    fn the_command_line_makes_the_same_scenario() {
        for line in [
            "linerate run front-ends --name='-it'\\''s $(x)' --linger 1500us --payload-file 'a b.log' --client-cores 0-1",
            "linerate run single-consumer --acks -1",
            "linerate produce --bootstrap-server 'a:1, b:2' --topic t --num-records 5",
            "linerate consume --brokers a:1 --topic t --expect runs/x",
        ] {
            let scenario = resolve(line).unwrap();
            assert_eq!(resolve(&scenario.command_line()).unwrap().keys(), scenario.keys());
        }
    }

    #[test]
    fn a_file_means_the_same_however_it_is_typed() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("mine.toml");
        let keys_of = |text: &str| {
            std::fs::write(&path, text).unwrap();
            resolve(&format!("linerate run {}", path.display())).map(|scenario| scenario.keys())
        };
        let clean = keys_of(
            "batch-size = \"8KiB\"\nacks = \"all\"\nproducers = 2000\npayload-file = \"a.log\"\n",
        )
        .unwrap();
        assert_eq!(clean["payload-file"], json!(folder.path().join("a.log")));
        let typed = "\u{feff}\r\n Batch_Size=' 8 kib '\r\n\r\nACKS = \"ALL\"\r\nproducers = \"2_000\" # many\r\npayload_file='a.log'";
        assert_eq!(keys_of(typed).unwrap(), clean);
        assert!(keys_of("acks = 1\nAcks = 1").unwrap_err().to_string().contains("twice"));
        assert!(keys_of("\nduration = 10s").unwrap_err().to_string().contains("line 2"));
    }
}
