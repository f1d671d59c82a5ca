//! Something of each of the two runs that are compared.

#[derive(Debug, Clone, Copy)]
pub(crate) struct Pair<T> {
    pub(crate) base: T,
    pub(crate) new: T,
}

impl<T> Pair<T> {
    pub(crate) fn map<U>(self, convert: impl Fn(T) -> U) -> Pair<U> {
        Pair { base: convert(self.base), new: convert(self.new) }
    }

    pub(crate) fn as_ref(&self) -> Pair<&T> {
        Pair { base: &self.base, new: &self.new }
    }

    /// The base comes first.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        [&self.base, &self.new].into_iter()
    }
}
