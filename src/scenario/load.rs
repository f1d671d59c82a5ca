//! What a scenario's producers do.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use linerate_loadgen::IDEMPOTENT_IN_FLIGHT_MAX;
use serde::Serialize;

use super::{
    Acks, Arrivals, Compression, KeyChoice, LoadKeys, Partitioner, TopicSettings, given, lossy,
};
use crate::quantity::{Rate, Size, Span};

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Load {
    pub partitions: u64,
    #[serde(flatten)]
    pub wanted: TopicWishes,
    /// The part of that which flags gave, and not a file that is meant for any cluster.
    #[serde(skip)]
    pub demanded: TopicWishes,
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
    #[serde(serialize_with = "lossy")]
    pub record_file: Option<PathBuf>,
    pub random_share: Option<f64>,
    pub payload_pool: Option<u64>,
    pub keys: KeyChoice,
    /// There exactly when `partitioner` is not.
    pub key_count: Option<u64>,
    pub partitioner: Option<Partitioner>,
    pub batch_size: Size,
    pub linger: Span,
    pub compression: Compression,
    pub in_flight: u64,
    pub acks: Acks,
    pub idempotence: bool,
    pub seed: u64,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct TopicWishes {
    #[serde(skip)]
    pub partitions: Option<u64>,
    pub replication_factor: Option<u64>,
    pub topic_config: TopicSettings,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Timing {
    pub warmup: Span,
    pub duration: Span,
}

impl Load {
    pub(super) fn resolve(load: LoadKeys, demanded: TopicWishes) -> Result<Self> {
        let can_be_idempotent =
            load.acks == Some(Acks::All) && given(load.in_flight) <= IDEMPOTENT_IN_FLIGHT_MAX;
        let idempotence = load.idempotence.unwrap_or(can_be_idempotent);
        ensure!(
            can_be_idempotent || !idempotence,
            "idempotence needs --acks all and up to {IDEMPOTENT_IN_FLIGHT_MAX} --in-flight; give those, or --idempotence false"
        );
        ensure!(
            load.random_share.is_none() || load.record_size.is_some(),
            "random payloads need a length; add --record-size"
        );
        let (wanted, keys) = (TopicWishes::of(&load), given(load.keys));
        Ok(Self {
            partitions: given(load.partitions),
            wanted,
            demanded,
            producers: given(load.producers),
            rate: given(load.rate),
            arrivals: given(load.arrivals),
            timing: load
                .records
                .is_none()
                .then(|| Timing { warmup: given(load.warmup), duration: given(load.duration) }),
            records: load.records,
            backlog: load.backlog.filter(|backlog| backlog.0 > 0),
            record_size: load.record_size,
            payload_file: load.payload_file,
            record_file: load.record_file,
            random_share: load.random_share,
            payload_pool: load.payload_pool.filter(|_| load.random_share.is_some()),
            keys,
            key_count: load.key_count.filter(|_| keys != KeyChoice::None),
            partitioner: load.partitioner.filter(|_| keys == KeyChoice::None),
            batch_size: given(load.batch_size),
            linger: given(load.linger),
            compression: given(load.compression),
            in_flight: given(load.in_flight),
            acks: given(load.acks),
            idempotence,
            seed: given(load.seed),
        })
    }

    /// Whether a producer writes to more than one partition.
    pub fn is_spread(&self) -> bool {
        self.partitioner != Some(Partitioner::Fixed)
    }
}

impl TopicWishes {
    pub(super) fn of(load: &LoadKeys) -> Self {
        Self {
            partitions: load.partitions,
            replication_factor: load.replication_factor,
            topic_config: TopicSettings::merged(load.topic_config.clone()),
        }
    }
}
