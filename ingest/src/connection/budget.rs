use std::cell::Cell;
use std::rc::Rc;

/// A limit on the bytes that a shard's connections hold between them.
#[derive(Clone)]
pub(crate) struct Budget {
    used: Rc<Cell<usize>>,
    limit: usize,
}

impl Budget {
    pub(crate) fn new(limit: usize) -> Self {
        Self { used: Rc::default(), limit }
    }

    pub(crate) fn has_room(&self) -> bool {
        self.used.get() < self.limit
    }

    /// Half as much again is kept for work that is small, or sure to end soon.
    pub(crate) fn has_reserve(&self) -> bool {
        self.used.get() < self.with_reserve()
    }

    fn with_reserve(&self) -> usize {
        self.limit + self.limit / 2
    }

    pub(crate) fn open_account(&self) -> Account {
        Account { budget: self.clone(), bytes: 0 }
    }
}

/// One connection's part of a budget, given back when it is dropped.
pub(crate) struct Account {
    budget: Budget,
    bytes: usize,
}

impl Account {
    pub(crate) fn set(&mut self, bytes: usize) {
        self.budget.used.set(self.budget.used.get() - self.bytes + bytes);
        self.bytes = bytes;
    }

    pub(crate) fn try_set(&mut self, bytes: usize, may_use_reserve: bool) -> bool {
        let limit = if may_use_reserve { self.budget.with_reserve() } else { self.budget.limit };
        let fits = bytes <= self.bytes || self.budget.used.get() - self.bytes + bytes <= limit;
        if fits {
            self.set(bytes);
        }
        fits
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.set(0);
    }
}
