//! The keys that say how to fetch, for a scenario's consumers and for an export.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use linerate_client::Isolation;
use linerate_settings::keys;
use linerate_settings::quantity::{Size, Span};
use linerate_settings::values::{size, text};

use crate::parser::Parse;
use crate::plan::{Before, Plan};

/// The client accepts no longer reply, whatever its first batch adds.
const REPLY_BYTES_MAX: u64 = 128 << 20;
const FETCH_WAIT: Duration = Duration::from_millis(100);
/// Java's default.
pub const POLL_RECORDS: u64 = 500;

keys! {
    "Consumers" struct FetchKeys => Fetching {
        /// How to read transactions
        #[arg(ignore_case = true)]
        isolation: Isolation = "read-committed",
        /// Accept gaps between offsets, in a topic that was compacted or does not tell its cleanup.policy
        #[arg(value_name = "true|false", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true)]
        compacted: bool,
        /// The most that one fetch takes from one partition, like 1MiB
        #[arg(value_name = "SIZE", value_parser = size::<1, { 128 << 20 }>)]
        fetch_size: Size = "1MiB",
        /// The most that one fetch takes from all partitions [default: 4MiB, or --fetch-size if that is more]
        #[arg(value_name = "SIZE", value_parser = size::<0, { i32::MAX as u64 }>)]
        fetch_max_size: Size,
        /// A broker holds a fetch until it has this much, or until --fetch-wait has passed [default: 1B]
        #[arg(value_name = "SIZE", value_parser = size::<0, { i32::MAX as u64 }>)]
        fetch_min_size: Size,
        /// The longest that a broker holds a fetch. Tiered storage needs more [default: 100ms]
        #[arg(value_name = "TIME")]
        fetch_wait: Span,
        /// Where the consumers are, so that a leader can send them to a nearer replica
        #[arg(value_name = "NAME", value_parser = text::<1024>)]
        rack: String,
    }
}

impl Fetching {
    /// One consumer that reads every slot once, from `starts`. `is_compacted` is by topic, as the
    /// cluster tells it.
    pub fn plan(&self, starts: Vec<i64>, mut is_compacted: Vec<bool>, timeout: Duration) -> Plan {
        if self.compacted == Some(true) {
            is_compacted.fill(true);
        }
        Plan {
            slots: 0..starts.len(),
            subscriptions: 1,
            consumers: 1,
            fetch_bytes: self.fetch_size.0 as i32,
            isolation: self.isolation,
            parse: Parse::None,
            fields: Vec::new(),
            starts,
            before: Before::Nothing,
            is_compacted,
            runs: Arc::default(),
            repeat_until_us: None,
            timeout,
            fetch_bytes_min: self.fetch_min_size.map_or(1, |size| size.0 as i32),
            fetch_wait: self.fetch_wait.map_or(FETCH_WAIT, |wait| wait.0),
            reply_bytes_max: self.fetch_max_size.map(|size| size.0.min(REPLY_BYTES_MAX) as i32),
            rack: self.rack.clone().unwrap_or_default(),
            meters_aborted: false,
            process_time: Duration::ZERO,
            poll_records: POLL_RECORDS,
            group: None,
            skipped_slots: BTreeSet::new(),
        }
    }
}
