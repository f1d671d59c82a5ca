//! Consumer groups: rebalancing, and offsets.

use linerate_wire::messages::*;
use linerate_wire::{ErrorCode, RequestHeader};

use crate::peer::{Peer, start, stop, with_server};

struct Member {
    peer: Peer,
    id: String,
    generation: i32,
    session_timeout_ms: i32,
    instance_id: Option<&'static str>,
}

impl Member {
    fn new(server: &linerate_ingest::Server) -> Self {
        Self {
            peer: Peer::connect(server.address()),
            id: String::new(),
            generation: -1,
            session_timeout_ms: 60_000,
            instance_id: None,
        }
    }

    fn ask_to_join(&mut self, protocol: &str) -> RequestHeader {
        if self.id.is_empty() && self.instance_id.is_none() {
            let asked = self.send_join(protocol);
            assert_eq!(self.joined(asked), Err(ErrorCode::MEMBER_ID_REQUIRED));
        }
        self.send_join(protocol)
    }

    fn send_join(&mut self, protocol: &str) -> RequestHeader {
        self.peer.send(&JoinGroupRequest {
            group_id: "group",
            session_timeout_ms: self.session_timeout_ms,
            rebalance_timeout_ms: 60_000,
            member_id: &self.id,
            instance_id: self.instance_id,
            protocol_type: "consumer",
            protocols: vec![GroupProtocol { name: protocol, metadata: b"logs" }],
        })
    }

    /// The members that it is told of, which are none unless it leads.
    fn joined(&mut self, asked: RequestHeader) -> Result<usize, ErrorCode> {
        let joined: JoinGroupResponse = self.peer.receive(asked);
        self.id = joined.member_id.to_owned();
        self.generation = joined.generation;
        if joined.error == ErrorCode::NONE { Ok(joined.members.len()) } else { Err(joined.error) }
    }

    fn join(&mut self, protocol: &str) -> Result<usize, ErrorCode> {
        let asked = self.ask_to_join(protocol);
        self.joined(asked)
    }

    fn ask_to_sync(&mut self, shares: &[(&str, &[u8])]) -> RequestHeader {
        let assignments = shares
            .iter()
            .map(|&(member_id, assignment)| MemberAssignment { member_id, assignment })
            .collect();
        self.peer.send(&SyncGroupRequest {
            group_id: "group",
            generation: self.generation,
            member_id: &self.id,
            instance_id: None,
            assignments,
        })
    }

    fn share(&mut self, asked: RequestHeader) -> Vec<u8> {
        self.peer.receive::<SyncGroupResponse>(asked).assignment.to_vec()
    }

    fn heartbeat(&mut self) -> ErrorCode {
        self.peer
            .call(&HeartbeatRequest {
                group_id: "group",
                generation: self.generation,
                member_id: &self.id,
                instance_id: self.instance_id,
            })
            .error
    }

    fn await_rebalance(&mut self) {
        let errors = (0..2000)
            .map(|_| (std::thread::sleep(std::time::Duration::from_millis(5)), self.heartbeat()).1);
        assert_eq!(
            { errors }.find(|error| *error != ErrorCode::NONE),
            Some(ErrorCode::REBALANCE_IN_PROGRESS)
        );
    }

    fn commit(&mut self, offset: i64) -> ErrorCode {
        let topics = vec![CommitTopic {
            name: "logs",
            partitions: vec![CommitPartition { offset, ..Default::default() }],
        }];
        let request = OffsetCommitRequest {
            group_id: "group",
            generation: self.generation,
            member_id: &self.id,
            topics,
            ..Default::default()
        };
        self.peer.call(&request).topics[0].partitions[0].error
    }

    fn committed(&mut self) -> i64 {
        let topics = Some(vec![OffsetFetchTopic { name: "logs", partitions: vec![0] }]);
        self.peer.call(&OffsetFetchRequest { group_id: "group", topics }).topics[0].partitions[0]
            .offset
    }
}

#[test]
fn a_newcomer_and_a_leaver_each_start_a_generation() {
    with_server(|_, server| {
        let [mut first, mut second] = [(); 2].map(|()| Member::new(server));
        assert_eq!(first.join("range"), Ok(1));
        assert_eq!(Member::new(server).join("sticky"), Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL));
        let asked = second.ask_to_join("range");
        first.await_rebalance();
        assert_eq!(first.commit(5), ErrorCode::NONE);
        assert_eq!((first.join("range"), second.joined(asked)), (Ok(2), Ok(0)));
        assert_eq!(first.commit(6), ErrorCode::REBALANCE_IN_PROGRESS);

        let follower = second.ask_to_sync(&[]);
        let first_id = first.id.clone();
        let leader = first.ask_to_sync(&[(&first_id, b"0"), (&second.id, b"1")]);
        assert_eq!([first.share(leader), second.share(follower)], [b"0", b"1"]);
        second.generation -= 1;
        assert_eq!((second.commit(7), second.committed()), (ErrorCode::ILLEGAL_GENERATION, 5));
        assert_eq!(Member::new(server).commit(7), ErrorCode::UNKNOWN_MEMBER_ID);

        let members = vec![LeavingMember { member_id: &first_id, instance_id: None }];
        first.peer.call(&LeaveGroupRequest { group_id: "group", members, ..Default::default() });
        assert_eq!((second.join("range"), second.generation), (Ok(1), 3));
    });
}

#[test]
fn a_silent_member_is_dropped_and_a_replaced_instance_is_fenced() {
    with_server(|_, server| {
        let mut silent = Member { session_timeout_ms: 100, ..Member::new(server) };
        assert_eq!(silent.join("range"), Ok(1));
        let [mut old, mut new] =
            [(); 2].map(|()| Member { instance_id: Some("host-1"), ..Member::new(server) });
        assert_eq!(old.join("range"), Ok(1));
        assert_eq!(silent.heartbeat(), ErrorCode::UNKNOWN_MEMBER_ID);
        assert_eq!(new.join("range"), Ok(1));
        assert_eq!(old.heartbeat(), ErrorCode::FENCED_INSTANCE_ID);
    });
}

#[test]
fn offsets_outlive_a_restart_but_not_their_topic_or_their_group() {
    let folder = tempfile::tempdir().unwrap();
    let server = start(folder.path(), 1);
    let mut client = Member::new(&server);
    assert_eq!(client.commit(3), ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    client.peer.create("logs", 1);
    assert_eq!(client.commit(3), ErrorCode::NONE);
    stop(server);

    let server = start(folder.path(), 2);
    let mut client = Member::new(&server);
    assert_eq!(client.committed(), 3);
    client.peer.call(&DeleteTopicsRequest { names: vec!["logs"], timeout_ms: 0 });
    client.peer.create("logs", 1);
    assert_eq!((client.committed(), client.commit(4)), (-1, ErrorCode::NONE));
    let deleted =
        client.peer.call(&DeleteGroupsRequest { group_ids: vec!["group"] }).groups[0].error;
    assert_eq!((deleted, client.committed()), (ErrorCode::NONE, -1));
    stop(server);
}

#[test]
fn a_waiting_member_hears_of_its_replacement_and_of_a_stop() {
    let folder = tempfile::tempdir().unwrap();
    let server = start(folder.path(), 1);
    let mut slow = Member::new(&server);
    slow.join("range").unwrap();
    let [mut old, mut new] =
        [(); 2].map(|()| Member { instance_id: Some("host-1"), ..Member::new(&server) });
    let old_join = old.ask_to_join("range");
    slow.await_rebalance();
    let new_join = new.ask_to_join("range");
    assert_eq!(old.joined(old_join), Err(ErrorCode::FENCED_INSTANCE_ID));
    stop(server);
    assert_eq!(new.joined(new_join), Err(ErrorCode::COORDINATOR_NOT_AVAILABLE));
}
