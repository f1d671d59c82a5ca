//! What every command's settings are made of: quantities, keys that are both flags and entries of
//! a TOML file, Kafka's client properties, and the keys that reach a cluster. It runs nothing.

#[macro_use]
pub mod declare;
#[macro_use]
mod key_value;

mod access;
mod bound;
mod cluster;
mod file_pattern;
pub mod flags;
mod location;
mod properties;
mod providers;
pub mod quantity;
pub mod toml_file;
pub mod values;

pub use access::take_access;
pub use bound::Bound;
pub use cluster::{ClusterAccess, ClusterKeys, ClusterSettings, TOKEN_COMMAND_WORDS};
pub use file_pattern::FilePattern;
pub use key_value::KeyValue;
pub use location::{is_url, scheme_of, without_credentials};
pub use properties::{ASSIGNORS, AUTO_COMMIT, Properties};
pub use providers::Variables;
