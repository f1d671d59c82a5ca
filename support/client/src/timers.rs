//! One queue of deadlines for each thread, on a single runtime timer. With a timer for each
//! task, glommio scans them all on every turn and rounds them to a millisecond.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};
use std::time::{Duration, Instant};

use futures_lite::{FutureExt, future};

#[derive(Default)]
struct Deadlines {
    /// One entry for each sleeping task.
    waiting: BTreeMap<(Instant, u64), Waker>,
    next_id: u64,
    driver: Option<Waker>,
    /// The deadline that the driver's timer is set to.
    armed: Option<Instant>,
}

thread_local! {
    static DEADLINES: RefCell<Deadlines> = RefCell::default();
}

/// Wakes sleepers for as long as it runs.
pub(crate) async fn drive<A: Future<Output = ()> + Unpin>(alarm: fn(Instant) -> A) {
    let mut timer = None;
    future::poll_fn(|context| {
        loop {
            let now = Instant::now();
            let earliest = DEADLINES.with_borrow_mut(|deadlines| {
                while let Some(due) =
                    deadlines.waiting.first_entry().filter(|first| first.key().0 <= now)
                {
                    due.remove().wake();
                }
                deadlines.driver.get_or_insert_with(|| context.waker().clone());
                deadlines.armed =
                    deadlines.waiting.first_key_value().map(|((earliest, _), _)| *earliest);
                deadlines.armed
            });
            timer = earliest.map(alarm);
            if timer.as_mut().is_none_or(|timer| timer.poll(context).is_pending()) {
                return Poll::Pending;
            }
        }
    })
    .await
}

pub(crate) fn reset() {
    DEADLINES.take();
}

struct Sleep {
    deadline: Instant,
    id: Option<u64>,
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let deadline = self.deadline;
        if Instant::now() >= deadline {
            return Poll::Ready(());
        }
        // A future stays with one task, so the first waker stays good.
        self.id.get_or_insert_with(|| {
            DEADLINES.with_borrow_mut(|deadlines| {
                deadlines.next_id += 1;
                deadlines.waiting.insert((deadline, deadlines.next_id), context.waker().clone());
                if deadlines.armed.is_none_or(|armed| deadline < armed) {
                    deadlines.armed = Some(deadline);
                    if let Some(waker) = &deadlines.driver {
                        waker.wake_by_ref();
                    }
                }
                deadlines.next_id
            })
        });
        Poll::Pending
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        if let Some(id) = self.id {
            DEADLINES.with_borrow_mut(|deadlines| deadlines.waiting.remove(&(self.deadline, id)));
        }
    }
}

pub fn sleep_until(deadline: Instant) -> impl Future<Output = ()> {
    Sleep { deadline, id: None }
}

pub fn sleep(duration: Duration) -> impl Future<Output = ()> {
    sleep_until(Instant::now() + duration)
}

/// `None` if `future` has not finished by `deadline`.
pub async fn timeout<T>(deadline: Instant, future: impl Future<Output = T>) -> Option<T> {
    let expiry = async {
        sleep_until(deadline).await;
        None
    };
    async { Some(future.await) }.or(expiry).await
}

/// The timer of a task that waits again and again. It stays set between waits, so a later deadline
/// costs nothing until the earlier one has passed. The task may thus be woken for no reason.
#[derive(Default)]
pub struct Alarm(Option<Sleep>);

impl Alarm {
    /// As [`timeout`].
    pub async fn timeout<T>(
        &mut self,
        deadline: Instant,
        future: impl Future<Output = T>,
    ) -> Option<T> {
        let expiry = future::poll_fn(|context| self.poll_until(deadline, context).map(|()| None));
        async { Some(future.await) }.or(expiry).await
    }

    fn poll_until(&mut self, deadline: Instant, context: &mut Context<'_>) -> Poll<()> {
        loop {
            self.0.take_if(|set| set.deadline > deadline);
            ready!(self.0.get_or_insert(Sleep { deadline, id: None }).poll(context));
            if self.0.take().is_some_and(|passed| passed.deadline == deadline) {
                return Poll::Ready(());
            }
        }
    }
}

#[cfg(test)]
pub(crate) fn sleepers() -> usize {
    DEADLINES.with_borrow(|deadlines| deadlines.waiting.len())
}
