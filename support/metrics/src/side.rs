//! The two sides of a run, and a value for each.

use std::ops::{Index, IndexMut};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    Produce,
    Consume,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Produce, Self::Consume];
}

#[derive(Debug, Clone, Default)]
pub struct BySide<T> {
    pub produce: T,
    pub consume: T,
}

impl<T> BySide<T> {
    pub(crate) fn map<U>(self, convert: impl Fn(T) -> U) -> BySide<U> {
        BySide { produce: convert(self.produce), consume: convert(self.consume) }
    }
}

impl<T> Index<Side> for BySide<T> {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        match side {
            Side::Produce => &self.produce,
            Side::Consume => &self.consume,
        }
    }
}

impl<T> IndexMut<Side> for BySide<T> {
    fn index_mut(&mut self, side: Side) -> &mut T {
        match side {
            Side::Produce => &mut self.produce,
            Side::Consume => &mut self.consume,
        }
    }
}
