//! The one table of APIs and versions: the server advertises and enforces it, and the client
//! negotiates from it.

use std::ops::RangeInclusive;

use crate::codec::Field;

macro_rules! apis {
    ($($name:ident = $key:literal, $versions:expr;)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        #[repr(i16)]
        pub enum Api {
            $($name = $key,)*
        }

        impl Api {
            pub const ALL: [Self; [$($key),*].len()] = [$(Self::$name),*];

            pub fn versions(self) -> RangeInclusive<i16> {
                match self {
                    $(Self::$name => $versions,)*
                }
            }
        }
    };
}

apis! {
    // Only 3 and up carry v2 batches, but librdkafka compresses only if version 0 is advertised.
    Produce = 0, 0..=8;
    // 13 replaces topic names with ids.
    Fetch = 1, 4..=12;
    ListOffsets = 2, 1..=5;
    Metadata = 3, 0..=10;
    OffsetCommit = 8, 2..=7;
    OffsetFetch = 9, 1..=5;
    FindCoordinator = 10, 0..=2;
    JoinGroup = 11, 0..=5;
    Heartbeat = 12, 0..=3;
    LeaveGroup = 13, 0..=3;
    SyncGroup = 14, 0..=3;
    DescribeGroups = 15, 0..=4;
    ListGroups = 16, 0..=2;
    // Unless version 0 is advertised, librdkafka sends no handshake, and so never learns why it
    // cannot log in.
    SaslHandshake = 17, 0..=1;
    ApiVersions = 18, 0..=3;
    CreateTopics = 19, 2..=4;
    DeleteTopics = 20, 0..=3;
    InitProducerId = 22, 0..=1;
    DescribeConfigs = 32, 1..=3;
    SaslAuthenticate = 36, 0..=1;
    DeleteGroups = 42, 0..=1;
}

impl Api {
    pub fn from_key(key: i16) -> Option<Self> {
        Self::ALL.into_iter().find(|api| *api as i16 == key)
    }

    pub(crate) fn is_flexible(self, version: i16) -> bool {
        matches!(
            (self, version),
            (Self::Fetch, 12..) | (Self::Metadata, 9..) | (Self::ApiVersions, 3..)
        )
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
