//! One look at a group.

/// A topic's name, and a partition of it.
pub(super) type Key = (String, i32);

#[derive(Default)]
pub(super) struct Sample {
    pub(super) time_us: u64,
    pub(super) membership: Membership,
    pub(super) partitions: Vec<PartitionSample>,
}

#[derive(Default)]
pub(super) struct Membership {
    pub(super) protocol: String,
    /// While it is not, the members' partitions may be unknown.
    pub(super) is_stable: bool,
    pub(super) members: Vec<Member>,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Member {
    pub(super) id: String,
    pub(super) client_id: String,
    pub(super) host: String,
    pub(super) partitions: Vec<Key>,
}

pub(super) struct PartitionSample {
    pub(super) key: Key,
    pub(super) committed: Option<i64>,
    pub(super) end: i64,
    /// In a partition's first sample.
    pub(super) oldest: Oldest,
}

/// What is known of a partition's first uncommitted record.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Oldest {
    Nothing,
    WrittenAt {
        time_us: u64,
    },
    /// It has expired, or may not be read.
    Unreadable,
}
