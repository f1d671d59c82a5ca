//! What Kafka's command-line tools ask about groups and settings.

use crate::ErrorCode;
use crate::codec::messages;

messages! {
    struct ListGroupsRequest<'a> {
        [4..] states: Vec<&'a str>,
    }

    struct ListGroupsResponse<'a> {
        [1..] throttle_time_ms: i32,
        error: ErrorCode,
        groups: Vec<ListedGroup<'a>>,
    }

    struct ListedGroup<'a> {
        group_id: &'a str,
        protocol_type: &'a str,
    }

    struct DescribeGroupsRequest<'a> {
        group_ids: Vec<&'a str>,
        [3..] include_operations: bool,
    }

    struct DescribeGroupsResponse<'a> {
        [1..] throttle_time_ms: i32,
        groups: Vec<DescribedGroup<'a>>,
    }

    struct DescribedGroup<'a> {
        error: ErrorCode,
        group_id: &'a str,
        state: &'a str,
        protocol_type: &'a str,
        protocol: &'a str,
        members: Vec<DescribedMember<'a>>,
        [3..] operations: i32 = i32::MIN,
    }

    struct DescribedMember<'a> {
        member_id: &'a str,
        [4..] instance_id: Option<&'a str>,
        client_id: &'a str,
        client_host: &'a str,
        metadata: &'a [u8],
        assignment: &'a [u8],
    }

    struct DeleteGroupsRequest<'a> {
        group_ids: Vec<&'a str>,
    }

    struct DeleteGroupsResponse<'a> {
        throttle_time_ms: i32,
        groups: Vec<DeletedGroup<'a>>,
    }

    struct DeletedGroup<'a> {
        group_id: &'a str,
        error: ErrorCode,
    }

    struct DescribeConfigsRequest<'a> {
        resources: Vec<ConfigResource<'a>>,
        include_synonyms: bool,
        [3..] include_documentation: bool,
    }

    struct ConfigResource<'a> {
        /// 2 for a topic, 4 for a broker.
        kind: i8,
        name: &'a str,
        keys: Option<Vec<&'a str>>,
    }

    struct DescribeConfigsResponse<'a> {
        throttle_time_ms: i32,
        resources: Vec<DescribedResource<'a>>,
    }

    struct DescribedResource<'a> {
        error: ErrorCode,
        error_message: Option<&'a str>,
        kind: i8,
        name: &'a str,
        configs: Vec<DescribedConfig<'a>>,
    }

    struct DescribedConfig<'a> {
        name: &'a str,
        value: Option<&'a str>,
        is_read_only: bool,
        /// 5 for a default.
        source: i8 = 5,
        is_sensitive: bool,
        synonyms: Vec<ConfigSynonym<'a>>,
        [3..] value_type: i8,
        [3..] documentation: Option<&'a str>,
    }

    struct ConfigSynonym<'a> {
        name: &'a str,
        value: Option<&'a str>,
        source: i8,
    }
}
