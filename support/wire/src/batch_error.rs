//! Why a record batch cannot be read or stored.

/// What one batch's records may expand to.
pub(crate) const EXPANDED_BYTES_MAX: usize = 64 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum BatchError {
    #[error("the batch is cut short")]
    Truncated,
    #[error("the batch is in message format {0}, and only format 2 is supported")]
    OldFormat(u8),
    #[error("the batch fails its CRC")]
    Checksum,
    #[error("the batch is compressed with an unknown codec")]
    UnknownCodec,
    #[error("the batch expands to more than {} MiB", EXPANDED_BYTES_MAX >> 20)]
    ExpandsTooFar,
    #[error("the batch belongs to a transaction, which is not supported")]
    Transactional,
    #[error("the batch does not match its own header")]
    Malformed,
}
