//! Lets one task of a thread wake another.

use std::cell::Cell;
use std::task::{Poll, Waker};

use futures_lite::future;

/// It has one waiter at a time. A notice that comes before the wait is kept.
#[derive(Default)]
pub(crate) struct Signal {
    is_set: Cell<bool>,
    waiter: Cell<Option<Waker>>,
}

impl Signal {
    pub(crate) fn notify(&self) {
        self.is_set.set(true);
        if let Some(waker) = self.waiter.take() {
            waker.wake();
        }
    }

    pub(crate) async fn wait(&self) {
        future::poll_fn(|context| {
            self.waiter.set(Some(context.waker().clone()));
            if self.is_set.take() { Poll::Ready(()) } else { Poll::Pending }
        })
        .await
    }
}
