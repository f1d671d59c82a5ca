//! The one table of APIs and versions: the server advertises and enforces it, and the client
//! negotiates from it.

use std::ops::RangeInclusive;

use crate::codec::Field;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(i16)]
pub enum Api {
    Produce = 0,
    Fetch = 1,
    ListOffsets = 2,
    Metadata = 3,
    ApiVersions = 18,
    CreateTopics = 19,
    DeleteTopics = 20,
}

impl Api {
    pub const ALL: [Self; 7] = [
        Self::Produce,
        Self::Fetch,
        Self::ListOffsets,
        Self::Metadata,
        Self::ApiVersions,
        Self::CreateTopics,
        Self::DeleteTopics,
    ];

    pub fn from_key(key: i16) -> Option<Self> {
        Self::ALL.into_iter().find(|api| *api as i16 == key)
    }

    pub fn versions(self) -> RangeInclusive<i16> {
        match self {
            // Only 3 and up carry v2 batches, but librdkafka takes 0 as its sign to compress.
            Self::Produce => 0..=8,
            // 13 replaces topic names with ids.
            Self::Fetch => 4..=12,
            Self::ListOffsets => 1..=5,
            Self::Metadata => 0..=8,
            Self::ApiVersions => 0..=3,
            Self::CreateTopics => 2..=4,
            Self::DeleteTopics => 0..=3,
        }
    }

    pub(crate) fn is_flexible(self, version: i16) -> bool {
        matches!((self, version), (Self::Fetch, 12..) | (Self::ApiVersions, 3..))
    }

    /// A client reads an ApiVersions reply before it knows what the broker speaks.
    pub(crate) fn has_flexible_response_header(self, version: i16) -> bool {
        self != Self::ApiVersions && self.is_flexible(version)
    }
}

/// Ties a request to its API and its response.
pub trait Request<'a>: Field<'a> {
    const API: Api;
    type Response<'r>: Field<'r>;
}
