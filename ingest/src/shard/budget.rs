use std::cell::Cell;
use std::rc::Rc;

/// A limit on the bytes that a shard's connections hold between them.
#[derive(Clone)]
pub(super) struct Budget {
    used: Rc<Cell<usize>>,
    limit: usize,
}

impl Budget {
    pub(super) fn new(limit: usize) -> Self {
        Self { used: Rc::default(), limit }
    }

    pub(super) fn has_room(&self) -> bool {
        self.used.get() < self.limit
    }

    pub(super) fn open_account(&self) -> Account {
        Account { budget: self.clone(), bytes: 0 }
    }
}

/// One connection's part of a budget, given back when it is dropped.
pub(super) struct Account {
    budget: Budget,
    bytes: usize,
}

impl Account {
    pub(super) fn set(&mut self, bytes: usize) {
        self.budget.used.set(self.budget.used.get() - self.bytes + bytes);
        self.bytes = bytes;
    }

    pub(super) fn try_set(&mut self, bytes: usize) -> bool {
        let fits = self.budget.used.get() - self.bytes + bytes <= self.budget.limit;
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
