//! Every setting, declared once: it is a flag, and a key of the same name in a scenario file.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use clap::builder::BoolishValueParser;
use linerate_export::{Codec, Fields, Format};
use linerate_loadgen::IDEMPOTENT_IN_FLIGHT_MAX;

use super::chaos::Blow;
use super::fleet::{StartAt, Worker};
use super::slo::Slo;
use super::sweep::Sweep;
use super::topic_settings::TopicSettings;
use super::values::*;
use crate::cores::Cores;
use crate::probe::Probing;
use crate::quantity::{Rate, Size, Span};

pub const SHARDS_MAX: u64 = 256;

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
            pub(crate) fn over(self, base: Self) -> Self {
                Self {$( $key: self.$key.or(base.$key), )*}
            }
        }
    )*};
}
pub(crate) use keys;

keys! {
    "General" struct GeneralKeys {
        /// The cluster to use, like host1:9092,host2:9092
        #[arg(value_name = "HOST:PORT,...", value_parser = brokers, visible_alias = "bootstrap-server")]
        brokers: String,
        /// Kafka client properties: TLS, SASL, and those that are keys here under other names
        #[arg(value_name = "FILE", visible_alias = "command-config")]
        client_config: PathBuf,
        /// An OpenMessaging driver file: the cluster, and settings for topics and clients
        #[arg(value_name = "FILE")]
        driver: PathBuf,
        /// One that exists is used as it is. Without it, `run` makes a topic and deletes it afterwards
        #[arg(value_name = "NAME,...", value_parser = topics)]
        topic: String,
        /// Use this many topics, with -0, -1 and so on after the name
        #[arg(value_name = "N", value_parser = count::<1, 10_000>)]
        topics: u64,
        /// The longest wait for a reply, and how long to go on trying after a failure
        #[arg(value_name = "TIME", value_parser = duration)]
        timeout: Span,
        /// Fail unless these goals and --rate are met, like p99=10ms,ack-p99.9=50ms,rate=100MB/s
        #[arg(value_name = "GOALS")]
        slo: Slo,
        /// Run this many trials, and keep them in one result for `compare`
        #[arg(value_name = "N", value_parser = count::<1, 1000>)]
        repeat: u64,
        /// Run once for each value of any key, and plot them, like fetch-size=16KiB,128KiB,1MiB
        #[arg(value_name = "KEY=A,B,...")]
        sweep: Sweep,
        /// First measure the bare disk, link and ingest, for the report. For a cluster, name a host that runs `probe --listen`
        #[arg(value_name = "HOST", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        probe: Probing,
        /// What the result is called
        name: String,
        /// Where result.json, report.html and latency.hlog go [default: runs/TIME-NAME]
        #[arg(value_name = "DIR")]
        out: PathBuf,
        /// The cores for the load generator and the consumers, like 1-7
        #[arg(value_name = "LIST")]
        client_cores: Cores,
        /// How the clients, and a run's own server, do their I/O [default: auto]
        #[arg(ignore_case = true)]
        io: IoChoice,
    }

    "Load" struct LoadKeys {
        /// For a topic that has to be created
        #[arg(value_name = "N", value_parser = count::<1, 50_000>)]
        partitions: u64,
        /// For a topic that has to be created [default: the cluster's]
        #[arg(value_name = "N", value_parser = count::<1, 100>)]
        replication_factor: u64,
        /// For a topic that has to be created, like min.insync.replicas=2. May be repeated
        #[arg(value_name = "KEY=VALUE")]
        topic_config: Vec<TopicSettings>,
        /// Simulated front ends over all topics, each with its own connections
        #[arg(value_name = "N", value_parser = count::<1, 100_000>)]
        producers: u64,
        /// Over all producers: 200000/s, 100MB/s or 10Gbit/s of payload, or max
        rate: Rate,
        /// In place of --rate, search for the highest that meets --slo with no growing backlog
        #[arg(value_name = "true|false", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true)]
        find_max: bool,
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
        /// Consumers wait until this much payload is there, and catch up during --duration. At --rate max it is written first, then read again and again
        #[arg(value_name = "SIZE", value_parser = size::<0, { 1 << 50 }>)]
        backlog: Size,
        /// Make every event this long, like 1KiB, in place of about 200 bytes
        #[arg(value_name = "SIZE", value_parser = size::<1, { linerate_loadgen::RECORD_BYTES_MAX as u64 }>)]
        record_size: Size,
        /// Replay this file's lines in place of generated events
        #[arg(value_name = "FILE")]
        payload_file: PathBuf,
        /// Send this whole file as every record
        #[arg(value_name = "FILE")]
        record_file: PathBuf,
        /// In place of events, fill --record-size with this share of random bytes and then zeros
        #[arg(value_name = "0-1", value_parser = share)]
        random_share: f64,
        /// How many different payloads --random-share makes [default: 4MiB of them]
        #[arg(value_name = "N", value_parser = count::<1, 1_000_000>)]
        payload_pool: u64,
        /// How each record's key is drawn. Java's murmur2 partitioner places it
        #[arg(ignore_case = true)]
        keys: KeyChoice,
        /// How many different keys there are
        #[arg(value_name = "N", value_parser = count::<1, { linerate_loadgen::Keys::COUNT_MAX }>)]
        key_count: u64,
        /// Where records without keys go
        #[arg(ignore_case = true)]
        partitioner: Partitioner,
        /// The most that one batch holds, like 64KiB
        #[arg(value_name = "SIZE", value_parser = size::<1, { 8 << 20 }>)]
        batch_size: Size,
        /// How long a batch waits for more records, like 10ms
        #[arg(value_name = "TIME")]
        linger: Span,
        /// Of each batch, after it has been filled to --batch-size
        #[arg(ignore_case = true)]
        compression: Compression,
        /// Unanswered requests that each producer may have with each broker
        #[arg(value_name = "N", value_parser = count::<1, 1024>)]
        in_flight: u64,
        /// When a batch is acknowledged. 0 is not offered, since only acknowledged records count
        #[arg(ignore_case = true)]
        acks: Acks,
        /// Lets a batch of unknown fate be sent again [default: true with --acks all and up to 5 in flight]
        #[arg(value_name = "true|false", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
        idempotence: bool,
        /// For payloads, keys and Poisson arrivals
        #[arg(value_name = "N", value_parser = count::<0, { u64::MAX }>)]
        seed: u64,
        /// Take this share of the producers and partitions, for `merge`. Count from 0 or from 1
        #[arg(value_name = "I/N")]
        worker: Worker,
        /// When to begin, like 2026-01-13T06:00:00Z, or in seconds since 1970
        #[arg(value_name = "TIME")]
        start_at: StartAt,
        /// Strike the run's own server at seeded moments
        #[arg(ignore_case = true)]
        chaos: Blow,
        /// Run this with sh at seeded moments. It should harm the cluster, and restore it before it ends
        #[arg(value_name = "COMMAND")]
        chaos_command: String,
        /// The mean time between strikes [default: 3s, or a third of --duration]
        #[arg(value_name = "TIME", value_parser = duration)]
        chaos_every: Span,
    }

    "Consumers" struct ReadKeys {
        /// In each subscription. They share the partitions. 0 measures ingest alone, and verifies nothing
        #[arg(value_name = "N", value_parser = count::<0, 10_000>)]
        consumers: u64,
        /// How many sets of consumers each read everything
        #[arg(value_name = "N", value_parser = count::<1, 1000>)]
        subscriptions: u64,
        /// What consumers do with each record's JSON
        #[arg(ignore_case = true)]
        parse: Parse,
        /// What --parse takes from each record, like '$.TimeStamp,$.Properties.StackId'
        #[arg(value_name = "PATH,...", value_parser = fields)]
        fields: String,
        /// How to read transactions
        #[arg(ignore_case = true)]
        isolation: Isolation,
        /// Accept gaps between offsets, in a topic that was compacted or does not tell its cleanup.policy
        #[arg(value_name = "true|false", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true)]
        compacted: bool,
        /// The most that one fetch takes from one partition, like 1MiB
        #[arg(value_name = "SIZE", value_parser = size::<1, { 128 << 20 }>)]
        fetch_size: Size,
    }

    "Table" struct TableKeys {
        /// The table's folder. In a run, any key here makes the consumer export, and this one keeps the table
        #[arg(value_name = "DIR")]
        to: PathBuf,
        /// One level of folders, like 'ts=date($.TimeStamp)' or 'stackid=$.Properties.StackId'. May be repeated
        #[arg(value_name = "NAME=PATH")]
        partition_by: Vec<Fields>,
        /// Beside the raw record, like 'status=$.Status:int'. Types: string, int, double, boolean, timestamp, date. May be repeated
        #[arg(value_name = "NAME=PATH[:TYPE]")]
        column: Vec<Fields>,
        /// json, apache, w3c or protobuf [default: json]
        format: Format,
        /// For protobuf, from `protoc --include_imports --descriptor_set_out=FILE`
        #[arg(value_name = "FILE")]
        descriptor_set: PathBuf,
        /// The records' type, if the descriptor set has several
        #[arg(value_name = "NAME")]
        message: String,
        /// How long a record may wait for its commit. A longer time makes larger files [default: 5s]
        #[arg(value_name = "TIME", value_parser = duration)]
        commit_every: Span,
        /// snappy or zstd [default: snappy]
        #[arg(value_name = "CODEC")]
        parquet_compression: Codec,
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
    pub table: TableKeys,
    #[command(flatten)]
    pub server: ServerKeys,
}

impl Keys {
    /// These keys, with `base` for the rest. A key also displaces those that it stands in for.
    pub fn over(mut self, mut base: Self) -> Result<Self> {
        let (load, under) = (&mut self.load, &mut base.load);
        let has_backlog = load.backlog.is_some_and(|backlog| backlog.0 > 0);
        if load.duration.is_some() || has_backlog {
            under.records = None;
        }
        let is_timed = load.duration.is_some()
            || has_backlog
            || load.warmup.is_some_and(|warmup| !warmup.0.is_zero());
        ensure!(
            !(is_timed && load.records.or(under.records).is_some()),
            "`records` sends an exact number with no warm-up; leave out either it, or `duration`, `warmup` and `backlog`"
        );
        let is_generated = load.record_size.is_some() || load.random_share.is_some();
        let files = [&load.payload_file, &load.record_file].into_iter().flatten().count();
        ensure!(
            files + usize::from(is_generated) <= 1,
            "`record-size`, `payload-file` and `record-file` each say what to send; give only one"
        );
        ensure!(
            load.find_max != Some(true) || load.rate.is_none(),
            "`find-max` chooses the rate; leave out either it or `rate`"
        );
        if load.rate.is_some() {
            under.find_max = None;
        }
        if load.records.is_some() {
            under.backlog = None;
        }
        if is_generated || files > 0 {
            (under.payload_file, under.record_file) = (None, None);
        }
        if files > 0 {
            (under.record_size, under.random_share, under.payload_pool) = (None, None, None);
        }
        if load.idempotence == Some(true) {
            load.acks.get_or_insert(Acks::All);
        }
        if load.acks == Some(Acks::One) || load.in_flight > Some(IDEMPOTENT_IN_FLIGHT_MAX) {
            under.idempotence = None;
        }
        load.topic_config = Some(
            [under.topic_config.take(), load.topic_config.take()]
                .into_iter()
                .flatten()
                .flatten()
                .collect(),
        );
        // Names say how many topics there are, unless there is one to number.
        if self.general.topic.as_ref().is_some_and(|names| names.contains(',')) {
            base.general.topics = None;
        }
        Ok(Self {
            general: self.general.over(base.general),
            load: self.load.over(base.load),
            read: self.read.over(base.read),
            table: self.table.over(base.table),
            server: self.server.over(base.server),
        })
    }
}
