//! Whose a group is. Joining an application's group takes records from it, and commits them away.

use std::collections::BTreeSet;

use linerate_client::{ClientError, Connection, Coordinator, Route, is_linerate_member};
use linerate_wire::ErrorCode;

use crate::committed::{committed_offsets, committed_topics};
use crate::describe::{Member, membership};
use crate::plan::GroupSettings;

/// A group as it was before the run joined it.
pub(crate) struct FoundGroup {
    pub(crate) name: String,
    /// It had no members and no commits but linerate's.
    pub(crate) is_own: bool,
    /// By slot.
    pub(crate) commits: Vec<Option<i64>>,
}

/// Fails unless the run may join the group of each subscription. The route needs no topics.
pub async fn check_groups(
    settings: &GroupSettings,
    subscriptions: usize,
    route: &Route,
) -> Result<(), ClientError> {
    for name in settings.names(subscriptions) {
        is_own(&mut Coordinator::of_group(&name), &name, settings, route).await?;
    }
    Ok(())
}

/// Each subscription's group. It fails as [`check_groups`] does.
pub(crate) async fn find(
    settings: &GroupSettings,
    subscriptions: usize,
    route: &Route,
) -> Result<Vec<FoundGroup>, ClientError> {
    let mut groups = Vec::new();
    for name in settings.names(subscriptions) {
        let mut coordinator = Coordinator::of_group(&name);
        let is_own = is_own(&mut coordinator, &name, settings, route).await?;
        let ask = async |to: &mut Connection| {
            committed_offsets(to, &name, route, 0..route.partition_count()).await
        };
        let mut commits = vec![None; route.partition_count()];
        for (slot, offset) in coordinator.ask(route, ask).await? {
            commits[slot] = Some(offset);
        }
        groups.push(FoundGroup { name, is_own, commits });
    }
    Ok(groups)
}

/// Fails on someone else's group, unless the settings allow that.
async fn is_own(
    coordinator: &mut Coordinator,
    group: &str,
    settings: &GroupSettings,
    route: &Route,
) -> Result<bool, ClientError> {
    let ask = async |to: &mut Connection| {
        if let Some(evidence) = foreign_member(to, group).await? {
            return Ok(Some(evidence));
        }
        let foreign = committed_topics(to, group).await?.into_iter().find(|(_, is_own)| !is_own);
        Ok(foreign.map(|(topic, _)| format!("has commits in `{topic}` that are not linerate's")))
    };
    match coordinator.ask(route, ask).await? {
        Some(evidence) if !settings.may_be_shared => Err(someone_else_s(group, &evidence)),
        evidence => Ok(evidence.is_none()),
    }
}

/// An application may also join after the run has.
pub(super) async fn check_members(
    coordinator: &mut Coordinator,
    group: &str,
    route: &Route,
) -> Result<(), ClientError> {
    match coordinator.ask(route, async |to| foreign_member(to, group).await).await? {
        Some(evidence) => Err(someone_else_s(group, &evidence)),
        None => Ok(()),
    }
}

async fn foreign_member(
    coordinator: &mut Connection,
    group: &str,
) -> Result<Option<String>, ClientError> {
    let members = membership(coordinator, group).await?.members;
    let foreign = members.iter().find(|member| !is_linerate_member(&member.client_id));
    Ok(foreign.map(|Member { client_id, host, .. }| {
        format!("has a member that is not linerate's ({client_id} on {host})")
    }))
}

fn someone_else_s(group: &str, evidence: &str) -> ClientError {
    let reason = format!(
        "{evidence}, so joining it would take records from an application; give --group another name, follow it with `linerate watch`, or add --shared-group"
    );
    refusal(group, reason)
}

/// The groups whose members or commits in a topic of the route are not linerate's, each with that
/// topic. Those that this user may not describe are left out, as most brokers do not list them.
pub async fn foreign_readers(route: &Route) -> Result<Vec<(String, String)>, ClientError> {
    let mut readers = Vec::new();
    for group in route.group_names().await? {
        let ask = async |to: &mut Connection| foreign_topics(to, &group).await;
        let topics = match Coordinator::of_group(&group).ask(route, ask).await {
            Err(ClientError::Refused { error: ErrorCode::GROUP_AUTHORIZATION_FAILED, .. }) => {
                continue;
            }
            topics => topics?,
        };
        let routed = topics.into_iter().filter(|topic| route.slot_of(topic, 0).is_some());
        readers.extend(routed.map(|topic| (group.clone(), topic)));
    }
    Ok(readers)
}

async fn foreign_topics(
    coordinator: &mut Connection,
    group: &str,
) -> Result<BTreeSet<String>, ClientError> {
    let mut members = membership(coordinator, group).await?.members;
    members.retain(|member| !is_linerate_member(&member.client_id));
    let assigned = members.into_iter().flat_map(|member| member.partitions).map(|(topic, _)| topic);
    let committed = committed_topics(coordinator, group).await?.into_iter();
    Ok(assigned.chain(committed.filter(|(_, is_own)| !is_own).map(|(topic, _)| topic)).collect())
}

impl FoundGroup {
    /// A run reads from the topics' ends, and its commits would take the group's backlog from it.
    pub(crate) fn check_nothing_is_skipped(&self, starts: &[i64]) -> Result<(), ClientError> {
        // A commit may stop short of a transaction's marker.
        let behind = (self.commits.iter().zip(starts))
            .filter_map(|(commit, start)| Some(start - (*commit)?))
            .filter(|offsets| *offsets > 1);
        match behind.sum::<i64>() {
            0 => Ok(()),
            records => Err(refusal(
                &self.name,
                format!(
                    "has {records} records to read, which joining it would skip; give --group another name, or follow it with --watch-group"
                ),
            )),
        }
    }
}

fn refusal(group: &str, reason: String) -> ClientError {
    ClientError::Denied { broker: format!("the group `{group}`"), reason }
}
