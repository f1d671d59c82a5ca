//! The runtime on epoll: a thread takes turns between its tasks and its sockets.
//!
//! General-purpose runtimes round timers to a millisecond, which would show in every latency.

mod reactor;
mod stream;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;
use std::pin::pin;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Instant;

use async_task::{Runnable, Task};
use futures_lite::future;
use reactor::{Interrupter, Reactor};
use stream::Stream;

/// How many tasks are polled before the sockets and the timer are checked again.
const TASKS_PER_TURN: usize = 64;

thread_local! {
    static CURRENT: RefCell<Option<(Arc<RunQueue>, Rc<Reactor>)>> = const { RefCell::new(None) };
}

fn with_current<T>(read: impl FnOnce(&Arc<RunQueue>, &Rc<Reactor>) -> T) -> T {
    CURRENT.with_borrow(|current| {
        let (queue, reactor) = current.as_ref().expect("it is called inside `block_on`");
        read(queue, reactor)
    })
}

/// The tasks that have been woken. A waker may be used on any thread.
struct RunQueue {
    /// A task is in it at most once.
    tasks: Mutex<VecDeque<Runnable>>,
    is_main_woken: AtomicBool,
    interrupter: Interrupter,
}

impl RunQueue {
    fn tasks(&self) -> MutexGuard<'_, VecDeque<Runnable>> {
        self.tasks.lock().expect("nothing panics under the lock")
    }

    fn pop(&self) -> Option<Runnable> {
        self.tasks().pop_front()
    }

    fn is_empty(&self) -> bool {
        !self.is_main_woken.load(Ordering::SeqCst) && self.tasks().is_empty()
    }
}

impl Wake for RunQueue {
    fn wake(self: Arc<Self>) {
        self.is_main_woken.store(true, Ordering::SeqCst);
        self.interrupter.interrupt();
    }
}

pub(super) fn block_on<T>(future: impl Future<Output = T>) -> io::Result<T> {
    let reactor = Rc::new(Reactor::new()?);
    let queue = Arc::new(RunQueue {
        tasks: Mutex::default(),
        is_main_woken: AtomicBool::new(true),
        interrupter: reactor.interrupter(),
    });
    let outer = CURRENT.replace(Some((Arc::clone(&queue), Rc::clone(&reactor))));
    let outcome = run(future, &queue, &reactor);
    // A cancelled task is dropped from the queue, and may cancel others.
    while queue.pop().is_some() {}
    CURRENT.set(outer);
    outcome
}

fn run<T>(
    future: impl Future<Output = T>,
    queue: &Arc<RunQueue>,
    reactor: &Reactor,
) -> io::Result<T> {
    let mut future = pin!(future);
    let waker = Waker::from(Arc::clone(queue));
    loop {
        if queue.is_main_woken.swap(false, Ordering::SeqCst)
            && let Poll::Ready(outcome) = future.as_mut().poll(&mut Context::from_waker(&waker))
        {
            return Ok(outcome);
        }
        for task in (0..TASKS_PER_TURN).map_while(|_| queue.pop()) {
            task.run();
        }
        reactor.turn(|| queue.is_empty())?;
    }
}

pub(super) fn spawn<T: 'static>(future: impl Future<Output = T> + 'static) -> Task<T> {
    let queue = with_current(|queue, _| Arc::clone(queue));
    let (runnable, task) = async_task::spawn_local(future, move |runnable| {
        queue.tasks().push_back(runnable);
        queue.interrupter.interrupt();
    });
    runnable.schedule();
    task
}

pub(super) fn alarm(deadline: Instant) -> impl Future<Output = ()> + Unpin {
    future::poll_fn(move |context| {
        if Instant::now() >= deadline {
            return Poll::Ready(());
        }
        with_current(|_, reactor| reactor.set_alarm(deadline, context.waker().clone()));
        Poll::Pending
    })
}

pub(super) fn stream(socket: socket2::Socket) -> io::Result<Stream> {
    Stream::new(socket, with_current(|_, reactor| Rc::clone(reactor)))
}
