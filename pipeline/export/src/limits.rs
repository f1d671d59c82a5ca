//! The limits that more than one stage enforces or reports.

/// A longer record is rejected.
pub const RECORD_BYTES_MAX: usize = 8 << 20;
/// The most partitions that one run may write. More almost always means that a partition key is
/// something like a request id.
pub const PARTITIONS_MAX: usize = 20_000;
pub(crate) const COLUMNS_MAX: usize = 64;
