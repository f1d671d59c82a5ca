//! What a shipper is to do, and how it tells of its progress.

use std::path::PathBuf;

use linerate_client::TopicPlan;
use linerate_settings::ClusterAccess;
use linerate_wire::Compression;
use regex::bytes::Regex;

/// The most that [`Job::request_bytes_max`] may be.
pub const REQUEST_BYTES_MAX: usize = 8 << 20;

pub struct Category {
    pub topic: String,
    pub patterns: Vec<PathBuf>,
    /// A line that does not match it joins the one before.
    pub multiline_start: Option<Regex>,
}

pub struct Job {
    /// Its timeout does not end a shipper that follows.
    pub cluster: ClusterAccess,
    pub categories: Vec<Category>,
    /// For a topic that does not exist.
    pub new_topic: TopicPlan,
    pub state: PathBuf,
    pub follows: bool,
    pub compression: Compression,
    pub request_bytes_max: usize,
    /// A new state takes it for the origins of its records.
    pub host: String,
    /// Where to serve metrics.
    pub metrics: Option<String>,
}

/// Of one category, since the shipper started.
#[derive(Debug, Clone, Copy, Default)]
pub struct Counts {
    /// Acknowledged.
    pub records: u64,
    pub bytes: u64,
    pub oversized: u64,
    /// Logs that went before they were sent, and files that could not be read.
    pub failed_files: u64,
    /// These two are as of now.
    pub files: u64,
    pub unsent_bytes: u64,
}

pub trait Observer {
    fn warn(&mut self, message: &str);

    /// Called a few times a second, with each category's counts. Returns whether to go on.
    fn progress(&mut self, counts: &[Counts], is_waiting: bool) -> bool;
}
