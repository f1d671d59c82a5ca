//! Every setting, declared once: it is a flag, and a key of the same name in a scenario file.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use linerate_wire::{TOPIC_NAME_RULE, is_topic_name};
use serde::Serialize;

use crate::cores::Cores;
use crate::quantity::{Rate, Size, Span};

pub const SHARDS_MAX: u64 = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
pub enum Acks {
    /// Once the leader has written the batch
    #[value(name = "1")]
    #[serde(rename = "1")]
    One,
    /// Once it is synced (linerate's server) or replicated (Kafka)
    #[value(alias = "-1")]
    #[serde(rename = "all")]
    All,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Arrivals {
    Constant,
    Poisson,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    None,
    Gzip,
    Snappy,
    Lz4,
    Zstd,
}

pub fn count<const MIN: u64, const MAX: u64>(text: &str) -> Result<u64, String> {
    let count =
        text.trim().replace('_', "").parse().ok().filter(|count| (MIN..=MAX).contains(count));
    count.ok_or_else(|| format!("give a whole number from {MIN} to {MAX}"))
}

fn size<const MIN: u64, const MAX: u64>(text: &str) -> Result<Size, String> {
    let size = Some(text.parse::<Size>()?).filter(|size| (MIN..=MAX).contains(&size.0));
    size.ok_or_else(|| format!("give a size from {} to {}", Size(MIN), Size(MAX)))
}

fn duration(text: &str) -> Result<Span, &'static str> {
    Some(text.parse::<Span>()?)
        .filter(|span| span.microseconds() >= 1000)
        .ok_or("give at least 1ms")
}

fn topic(text: &str) -> Result<String, String> {
    is_topic_name(text.trim())
        .then(|| text.trim().to_owned())
        .ok_or_else(|| format!("a topic's name is {TOPIC_NAME_RULE}"))
}

/// Normalised to `a:1,b:2`.
fn brokers(text: &str) -> Result<String, &'static str> {
    let brokers =
        Vec::from_iter(text.split(',').map(str::trim).filter(|broker| !broker.is_empty()));
    let has_port = |broker: &&str| {
        broker.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok())
    };
    let is_list = !brokers.is_empty() && brokers.iter().all(has_port);
    is_list
        .then(|| brokers.join(","))
        .ok_or("each broker needs a port; write it like 127.0.0.1:9092")
}

macro_rules! keys {
    ($($heading:literal struct $group:ident { $($(#[$attribute:meta])* $key:ident: $type:ty,)* })*) => {$(
        #[derive(Debug, Clone, Default, PartialEq, Args)]
        #[command(next_help_heading = $heading)]
        pub struct $group {$(
            $(#[$attribute])*
            #[arg(long, allow_negative_numbers = true)]
            pub $key: Option<$type>,
        )*}

        impl $group {
            fn over(self, base: Self) -> Self {
                Self {$( $key: self.$key.or(base.$key), )*}
            }
        }
    )*};
}

keys! {
    "General" struct GeneralKeys {
        /// The cluster to use, like host1:9092,host2:9092
        #[arg(value_name = "HOST:PORT,...", value_parser = brokers, visible_alias = "bootstrap-server")]
        brokers: String,
        /// One that exists is used as it is. Without it, `run` makes a topic and deletes it afterwards
        #[arg(value_parser = topic)]
        topic: String,
        /// What the result is called
        name: String,
        /// Where result.json, report.html and latency.hlog go [default: runs/TIME-NAME]
        #[arg(value_name = "DIR")]
        out: PathBuf,
        /// The cores for the load generator and the consumers, like 1-7
        #[arg(value_name = "LIST")]
        client_cores: Cores,
    }

    "Load" struct LoadKeys {
        /// For a topic that has to be created
        #[arg(value_name = "N", value_parser = count::<1, 50_000>)]
        partitions: u64,
        /// For a topic that has to be created [default: the cluster's]
        #[arg(value_name = "N", value_parser = count::<1, 100>)]
        replication_factor: u64,
        /// Simulated front ends, each with its own connection
        #[arg(value_name = "N", value_parser = count::<1, 100_000>)]
        producers: u64,
        /// Over all producers: 200000/s, 100MB/s or 10Gbit/s of payload, or max
        rate: Rate,
        /// How each producer's records are spaced
        #[arg(ignore_case = true)]
        arrivals: Arrivals,
        /// How long to measure, like 10s
        #[arg(value_name = "TIME", value_parser = duration)]
        duration: Span,
        /// How long to run before measuring
        #[arg(value_name = "TIME")]
        warmup: Span,
        /// Send exactly this many in all, with no warm-up, in place of --duration
        #[arg(value_name = "N", value_parser = count::<1, 100_000_000_000_000>, visible_alias = "num-records")]
        records: u64,
        /// Write this much payload first, then read it again and again for --duration
        #[arg(value_name = "SIZE", value_parser = size::<1, { 1 << 50 }>)]
        backlog: Size,
        /// Make every event this long, like 1KiB, in place of about 200 bytes
        #[arg(value_name = "SIZE", value_parser = size::<1, { linerate_loadgen::RECORD_BYTES_MAX as u64 }>)]
        record_size: Size,
        /// Replay this file's lines in place of generated events
        #[arg(value_name = "FILE")]
        payload_file: PathBuf,
        /// The most that one batch holds, like 64KiB
        #[arg(value_name = "SIZE", value_parser = size::<1, { 8 << 20 }>)]
        batch_size: Size,
        /// How long a batch waits for more records, like 10ms
        #[arg(value_name = "TIME")]
        linger: Span,
        /// Of each batch, after it has been filled to --batch-size
        #[arg(ignore_case = true)]
        compression: Compression,
        /// Unanswered requests that each producer may have
        #[arg(value_name = "N", value_parser = count::<1, 1024>)]
        in_flight: u64,
        /// When a batch is acknowledged. 0 is not offered, since only acknowledged records count
        #[arg(ignore_case = true)]
        acks: Acks,
        /// For payloads and Poisson arrivals
        #[arg(value_name = "N", value_parser = count::<0, { u64::MAX }>)]
        seed: u64,
    }

    "Consumers" struct ReadKeys {
        /// They share the partitions. 0 measures ingest alone, and verifies nothing
        #[arg(value_name = "N", value_parser = count::<0, 10_000>)]
        consumers: u64,
        /// The most that one fetch takes from one partition, like 1MiB
        #[arg(value_name = "SIZE", value_parser = size::<1, { 128 << 20 }>)]
        fetch_size: Size,
    }

    "Its own server" struct ServerKeys {
        /// Server threads [default: 1]
        #[arg(value_name = "N", value_parser = count::<1, SHARDS_MAX>)]
        shards: u64,
        /// The most disk that it may use [default: 1GiB, or what --backlog needs]
        #[arg(value_name = "SIZE")]
        retention: Size,
        /// A folder on the disk to measure. The run's data is deleted afterwards, and nothing else
        #[arg(value_name = "DIR")]
        data_dir: PathBuf,
        /// The cores to pin shards to, like 0,2-3
        #[arg(value_name = "LIST")]
        server_cores: Cores,
    }
}

#[derive(Debug, Clone, Default, Args)]
pub struct Keys {
    #[command(flatten)]
    pub general: GeneralKeys,
    #[command(flatten)]
    pub load: LoadKeys,
    #[command(flatten)]
    pub read: ReadKeys,
    #[command(flatten)]
    pub server: ServerKeys,
}

impl Keys {
    /// These keys, with `base` for the rest. A key also displaces those that it stands in for.
    pub fn over(self, mut base: Self) -> Result<Self> {
        let (load, under) = (&self.load, &mut base.load);
        if load.duration.is_some() || load.backlog.is_some() {
            under.records = None;
        }
        let is_timed = load.duration.is_some()
            || load.backlog.is_some()
            || load.warmup.is_some_and(|warmup| !warmup.0.is_zero());
        ensure!(
            !(is_timed && load.records.or(under.records).is_some()),
            "`records` sends an exact number with no warm-up; leave out either it, or `duration`, `warmup` and `backlog`"
        );
        ensure!(
            load.record_size.is_none() || load.payload_file.is_none(),
            "`record-size` and `payload-file` both say what to send; leave one out"
        );
        if load.records.is_some() {
            under.backlog = None;
        }
        if load.record_size.is_some() || load.payload_file.is_some() {
            (under.record_size, under.payload_file) = (None, None);
        }
        Ok(Self {
            general: self.general.over(base.general),
            load: self.load.over(base.load),
            read: self.read.over(base.read),
            server: self.server.over(base.server),
        })
    }
}
