use crate::ErrorCode;
use crate::codec::messages;

messages! {
    struct ApiVersionsRequest<'a> {
        [3..] software_name: &'a str,
        [3..] software_version: &'a str,
    }

    struct ApiVersionsResponse {
        error: ErrorCode,
        apis: Vec<VersionRange>,
        [1..] throttle_time_ms: i32,
    }

    struct VersionRange {
        key: i16,
        min: i16,
        max: i16,
    }
}
