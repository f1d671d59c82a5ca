//! Membership of classic consumer groups.

use crate::ErrorCode;
use crate::codec::messages;

messages! {
    struct FindCoordinatorRequest<'a> {
        key: &'a str,
        /// 0 for a group, 1 for a transaction.
        [1..] key_type: i8,
    }

    struct FindCoordinatorResponse<'a> {
        [1..] throttle_time_ms: i32,
        error: ErrorCode,
        [1..] error_message: Option<&'a str>,
        node_id: i32 = -1,
        host: &'a str,
        port: i32 = -1,
    }

    struct JoinGroupRequest<'a> {
        group_id: &'a str,
        session_timeout_ms: i32,
        [1..] rebalance_timeout_ms: i32 = -1,
        member_id: &'a str,
        [5..] instance_id: Option<&'a str>,
        protocol_type: &'a str,
        protocols: Vec<GroupProtocol<'a>>,
    }

    struct GroupProtocol<'a> {
        name: &'a str,
        metadata: &'a [u8],
    }

    struct JoinGroupResponse<'a> {
        [2..] throttle_time_ms: i32,
        error: ErrorCode,
        generation: i32 = -1,
        protocol: &'a str,
        leader_id: &'a str,
        member_id: &'a str,
        members: Vec<JoinedMember<'a>>,
    }

    struct JoinedMember<'a> {
        member_id: &'a str,
        [5..] instance_id: Option<&'a str>,
        metadata: &'a [u8],
    }

    struct SyncGroupRequest<'a> {
        group_id: &'a str,
        generation: i32,
        member_id: &'a str,
        [3..] instance_id: Option<&'a str>,
        assignments: Vec<MemberAssignment<'a>>,
    }

    struct MemberAssignment<'a> {
        member_id: &'a str,
        assignment: &'a [u8],
    }

    struct SyncGroupResponse<'a> {
        [1..] throttle_time_ms: i32,
        error: ErrorCode,
        assignment: &'a [u8],
    }

    struct HeartbeatRequest<'a> {
        group_id: &'a str,
        generation: i32,
        member_id: &'a str,
        [3..] instance_id: Option<&'a str>,
    }

    struct HeartbeatResponse {
        [1..] throttle_time_ms: i32,
        error: ErrorCode,
    }

    struct LeaveGroupRequest<'a> {
        group_id: &'a str,
        [..3] member_id: &'a str,
        [3..] members: Vec<LeavingMember<'a>>,
    }

    struct LeavingMember<'a> {
        member_id: &'a str,
        instance_id: Option<&'a str>,
    }

    struct LeaveGroupResponse<'a> {
        [1..] throttle_time_ms: i32,
        error: ErrorCode,
        [3..] members: Vec<LeftMember<'a>>,
    }

    struct LeftMember<'a> {
        member_id: &'a str,
        instance_id: Option<&'a str>,
        error: ErrorCode,
    }
}
