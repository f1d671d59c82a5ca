//! Why a record did not become a row.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reason {
    Malformed,
    BadDate,
    /// Only where the table would not keep the value's text.
    Mistyped,
    Empty,
    NotUtf8,
    TooLarge,
    TooDeep,
    LongPartitionValue,
    Corrupt,
    Tombstone,
    /// By a database.
    Refused,
}

impl Reason {
    /// The name stored in counters and rejected records. It must not change.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Malformed => "malformed",
            Self::BadDate => "bad_date",
            Self::Mistyped => "mistyped",
            Self::Empty => "empty",
            Self::NotUtf8 => "not_utf8",
            Self::TooLarge => "too_large",
            Self::TooDeep => "too_deep",
            Self::LongPartitionValue => "long_partition_value",
            Self::Corrupt => "corrupt",
            Self::Tombstone => "tombstone",
            Self::Refused => "refused",
        }
    }

    #[cold]
    pub(crate) fn because(self, detail: impl ToString) -> Rejection {
        Rejection { reason: self, detail: detail.to_string() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Rejection {
    pub(crate) reason: Reason,
    pub(crate) detail: String,
}
