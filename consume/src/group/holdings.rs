//! What a group's member and its consumer tell each other. Both are tasks of one thread.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use crate::signal::Signal;

#[derive(Default)]
pub(crate) struct Holdings {
    /// The partitions that the consumer is to read, each with the offset to begin at.
    pub(crate) wanted: RefCell<BTreeMap<usize, i64>>,
    /// Those of them that it has, and those that it has yet to give back.
    pub(super) held: RefCell<BTreeSet<usize>>,
    pub(super) wanted_changed: Signal,
    pub(super) held_changed: Signal,
    /// The consumer has ended.
    pub(super) is_done: Cell<bool>,
    /// Why the member has given up.
    pub(crate) failure: RefCell<Option<String>>,
}
