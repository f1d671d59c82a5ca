//! How the leader of a classic group divides the partitions among the members.

use std::collections::{BTreeMap, BTreeSet};

/// A topic's name, and a partition of it.
pub(crate) type Key<'a> = (&'a str, i32);

pub(crate) struct Subscriber<'a> {
    pub(crate) topics: BTreeSet<&'a str>,
    pub(crate) owned: Vec<Key<'a>>,
    /// In which it got what it owns.
    pub(crate) generation: i32,
}

/// Each topic's partitions in equal ranges, the longer ones first. `members` are in order of their
/// ids, and `counts` has each topic's partitions.
pub(crate) fn range<'a>(
    members: &[Subscriber<'a>],
    counts: &BTreeMap<&'a str, usize>,
) -> Vec<Vec<Key<'a>>> {
    let mut assigned = vec![Vec::new(); members.len()];
    for (topic, count) in counts {
        let readers = Vec::from_iter(
            (0..members.len()).filter(|member| members[*member].topics.contains(topic)),
        );
        let mut partitions = (0..*count as i32).map(|index| (*topic, index));
        for (rank, member) in readers.iter().enumerate() {
            let length = count / readers.len() + usize::from(rank < count % readers.len());
            assigned[*member].extend(partitions.by_ref().take(length));
        }
    }
    assigned
}

/// An even division that moves as few partitions as it can. One that moves goes to nobody in this
/// round: its owner gives it up and joins again, and the next round assigns it.
pub(crate) fn cooperative_sticky<'a>(
    members: &[Subscriber<'a>],
    counts: &BTreeMap<&'a str, usize>,
) -> Vec<Vec<Key<'a>>> {
    let mut by_generation = Vec::from_iter(0..members.len());
    by_generation.sort_by_key(|member| members[*member].generation);
    // Where two claim a partition, the later generation's claim replaces the other.
    let owners = BTreeMap::from_iter(
        by_generation
            .iter()
            .flat_map(|member| members[*member].owned.iter().map(move |key| (*key, *member))),
    );
    let mut assigned = vec![Vec::new(); members.len()];
    let mut free = Vec::new();
    for key in
        counts.iter().flat_map(|(topic, count)| (0..*count as i32).map(|index| (*topic, index)))
    {
        match owners.get(&key).filter(|owner| members[**owner].topics.contains(key.0)) {
            Some(owner) => assigned[*owner].push(key),
            None => free.push(key),
        }
    }
    let mut by_load = BTreeSet::from_iter(assigned.iter().map(Vec::len).zip(0..));
    let lightest_for = |by_load: &BTreeSet<(usize, usize)>, key: Key<'_>| {
        by_load.iter().copied().find(|(_, member)| members[*member].topics.contains(key.0))
    };
    let reweigh = |by_load: &mut BTreeSet<_>, (load, member), new_load| {
        _ = by_load.remove(&(load, member)) && by_load.insert((new_load, member))
    };
    for key in free {
        if let Some(lightest @ (load, member)) = lightest_for(&by_load, key) {
            assigned[member].push(key);
            reweigh(&mut by_load, lightest, load + 1);
        }
    }
    // Each move narrows a gap of two or more, so this ends.
    loop {
        let least = by_load.first().map_or(0, |(load, _)| *load);
        let found = by_load.iter().rev().take_while(|(load, _)| *load > least + 1).find_map(
            |&(load, member)| {
                let mut keys = assigned[member].iter().enumerate().rev();
                keys.find_map(|(at, key)| {
                    Some((
                        (load, member),
                        at,
                        lightest_for(&by_load, *key).filter(|(lighter, _)| lighter + 1 < load)?,
                    ))
                })
            },
        );
        let Some((from, at, to)) = found else { break };
        let key = assigned[from.1].remove(at);
        assigned[to.1].push(key);
        reweigh(&mut by_load, from, from.0 - 1);
        reweigh(&mut by_load, to, to.0 + 1);
    }
    for (member, keys) in assigned.iter_mut().enumerate() {
        keys.retain(|key| owners.get(key).is_none_or(|owner| *owner == member));
        keys.sort_unstable();
    }
    assigned
}

#[cfg(test)]
mod tests {
    use super::*;

    fn subscriber<'a>(topics: &[&'a str], owned: &[Key<'a>]) -> Subscriber<'a> {
        Subscriber {
            topics: topics.iter().copied().collect(),
            owned: owned.to_vec(),
            generation: 1,
        }
    }

    #[test]
    fn ranges_are_those_of_java_s_assignor() {
        let members =
            [subscriber(&["a", "b"], &[]), subscriber(&["a"], &[]), subscriber(&["a", "b"], &[])];
        let assigned = range(&members, &[("a", 4), ("b", 3)].into());
        assert_eq!(
            assigned,
            [
                vec![("a", 0), ("a", 1), ("b", 0), ("b", 1)],
                vec![("a", 2)],
                vec![("a", 3), ("b", 2)]
            ]
        );
    }

    #[test]
    fn two_sticky_rounds_balance_any_group_and_never_give_a_partition_two_owners() {
        let counts = BTreeMap::from([("a", 13), ("b", 7)]);
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut members =
                Vec::from_iter((0..random.usize(1..25)).map(|_| subscriber(&["a", "b"], &[])));
            for key in counts
                .iter()
                .flat_map(|(topic, count)| (0..*count as i32).map(|index| (*topic, index)))
            {
                members
                    .get_mut(random.usize(..6))
                    .into_iter()
                    .for_each(|member| member.owned.push(key));
            }
            let least_kept: usize =
                members.iter().map(|member| member.owned.len().min(20 / members.len())).sum();
            let before = Vec::from_iter(members.iter().map(|member| member.owned.clone()));
            for _ in 0..2 {
                let assigned = cooperative_sticky(&members, &counts);
                for (number, keys) in assigned.iter().enumerate() {
                    let others = members.iter().enumerate().filter(|(other, _)| *other != number);
                    assert!(
                        others.flat_map(|(_, other)| &other.owned).all(|key| !keys.contains(key)),
                        "seed {seed}"
                    );
                }
                members.iter_mut().zip(assigned).for_each(|(member, keys)| member.owned = keys);
            }
            let loads = Vec::from_iter(members.iter().map(|member| member.owned.len()));
            assert!(
                loads.iter().sum::<usize>() == 20
                    && loads.iter().max().unwrap() - loads.iter().min().unwrap() <= 1,
                "seed {seed}"
            );
            let kept = members.iter().zip(&before).map(|(member, before)| {
                before.iter().filter(|key| member.owned.contains(key)).count()
            });
            assert!(kept.sum::<usize>() >= least_kept, "seed {seed}");
        }
    }
}
