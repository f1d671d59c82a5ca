//! Which topics a watcher follows, as members take new ones on and topics grow or are deleted.

use std::collections::BTreeSet;
use std::sync::Arc;

use linerate_client::{ClientError, Route};

use crate::describe::{Key, Membership};

pub(super) struct Topics {
    pub(super) route: Arc<Route>,
    /// The user named them.
    pub(super) are_given: bool,
    /// Those that exist, and those that were deleted.
    names: BTreeSet<String>,
    /// All that members have been seen to have. A topic stays when its last member dies.
    assigned: BTreeSet<Key>,
    pub(super) deleted: Vec<String>,
}

impl Topics {
    /// Those of `route`, or if that has none, whatever the group reads.
    pub(super) fn new(route: Arc<Route>) -> Self {
        Self {
            are_given: !route.topics.is_empty(),
            names: route.topics.iter().map(|topic| topic.name.clone()).collect(),
            assigned: BTreeSet::new(),
            deleted: Vec::new(),
            route,
        }
    }

    /// Returns whether the members have been given a partition that they did not have before.
    pub(super) fn follow_members(&mut self, membership: &Membership) -> bool {
        let before = self.assigned.len();
        for key in membership.members.iter().flat_map(|member| &member.partitions) {
            if !self.assigned.contains(key) {
                self.assigned.insert(key.clone());
            }
        }
        let has_grown = self.assigned.len() > before;
        if has_grown && !self.are_given {
            self.names.extend(self.assigned.iter().map(|(topic, _)| topic.clone()));
        }
        has_grown
    }

    /// Only its commits show a topic whose members have all died.
    pub(super) fn follow_commits(&mut self, topics: impl Iterator<Item = String>) {
        self.names.extend(topics);
    }

    /// Makes the route anew if its topics have changed, or in any case if it `is_suspect`.
    pub(super) async fn update_route(&mut self, is_suspect: bool) -> Result<(), ClientError> {
        let names = Vec::from_iter(self.names.iter().map(String::as_str));
        let existing = self.route.existing_topics(&names).await?;
        let routed = self.route.topics.iter().map(|topic| (&*topic.name, topic.slots.len()));
        if is_suspect || BTreeSet::from_iter(routed) != BTreeSet::from_iter(existing.clone()) {
            let kept = Vec::from_iter(existing.iter().map(|(name, _)| (*name).to_owned()));
            self.route = Arc::new(self.route.to_topics(&kept).await?);
        }
        let is_gone = |name: &&String| self.route.slot_of(name, 0).is_none();
        self.deleted = self.names.iter().filter(is_gone).cloned().collect();
        Ok(())
    }
}
