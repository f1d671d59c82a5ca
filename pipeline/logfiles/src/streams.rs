//! A container's two streams, whose lines share one log.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct ByStream<T> {
    pub stdout: T,
    pub stderr: T,
}

impl<T> ByStream<T> {
    pub(crate) fn map<U>(self, mut convert: impl FnMut(T) -> U) -> ByStream<U> {
        ByStream { stdout: convert(self.stdout), stderr: convert(self.stderr) }
    }

    pub fn of(&mut self, is_stderr: bool) -> &mut T {
        if is_stderr { &mut self.stderr } else { &mut self.stdout }
    }
}
