//! Flags, scenario files, client properties and workloads, settled into one [`Scenario`].
//!
//! Every key is declared once, in `keys.rs`. Sources are stacked in `layers.rs`, and checked
//! against each other in `checks.rs`.

mod access;
mod bound;
mod chaos;
mod checks;
mod cluster;
mod cores;
mod curve;
mod declare;
mod export_job;
mod export_source;
mod flags;
pub mod gate;
mod group;
mod key_value;
mod keys;
mod layers;
mod load;
mod open_messaging;
mod overriding;
mod percent;
mod probing;
mod properties;
mod providers;
pub mod quantity;
mod record_size;
mod resolve;
mod scenario;
mod scenario_file;
mod ship_job;
mod slo;
mod sweep;
mod table;
mod toml_file;
mod topic_choice;
mod topic_settings;
mod transaction_length;
mod transactions;
pub mod values;
mod workers;

pub use bound::Bound;
pub use chaos::Chaos;
pub use cluster::{ClusterAccess, ClusterFlags};
pub use cores::Cores;
pub use export_job::{ExportJob, ExportKeys};
pub use export_source::{ExportInput, ExportSource};
pub use flags::usage_error;
pub use keys::{
    General, GeneralKeys, Keys, Load, LoadKeys, OwnServer, Range, RangeKeys, Read, ReadKeys,
    SHARDS_MAX, ServerKeys, Table, TableKeys, how_compared,
};
pub use load::{Timing, TopicOverrides};
pub use probing::{Peer, Probing};
pub use providers::Variables;
pub use resolve::resolve;
pub use scenario::{Role, Scenario};
pub use scenario_file::out_folder_in;
pub use ship_job::{ShipJob, ShipKeys, ShipSettings};
pub use slo::Slo;
pub use sweep::{Sweep, Sweeps};
pub use topic_choice::TopicChoice;
pub use topic_settings::TopicSettings;
pub use transaction_length::TransactionLength;
pub use workers::{StartAt, Worker};
