//! Pinned threads that first get ready and then all start together, so that connecting lies
//! outside what is measured.

use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, TryRecvError};

use crate::error::ClientError;
use crate::runtime::block_on;
use crate::timers::sleep;

/// In place of a core, for a thread that is not to be pinned.
pub const ANY_CORE: usize = usize::MAX;

/// `S` is what a worker is given at the start, and `T` what it ends with.
pub struct Workers<S, T> {
    threads: Vec<JoinHandle<Result<T, ClientError>>>,
    starts: Vec<Sender<S>>,
}

pub struct Gate<S> {
    ready: Sender<()>,
    start: Receiver<S>,
}

impl<S> Gate<S> {
    /// Like [`Self::pass`], but the thread's other tasks go on meanwhile.
    pub async fn pass_without_blocking(self) -> Result<S, ClientError> {
        let _ = self.ready.try_send(());
        loop {
            match self.start.try_recv() {
                Ok(start) => return Ok(start),
                Err(TryRecvError::Empty) => sleep(Duration::from_millis(1)).await,
                Err(TryRecvError::Disconnected) => return Err(called_off()),
            }
        }
    }

    /// Blocks the thread until the start. Fails if the run is called off.
    pub fn pass(self) -> Result<S, ClientError> {
        let _ = self.ready.send(());
        drop(self.ready);
        self.start.recv().map_err(|_| called_off())
    }
}

fn called_off() -> ClientError {
    ClientError::Runtime("the run was called off".to_owned())
}

impl<S: Send + 'static, T: Send + 'static> Workers<S, T> {
    /// Runs `work` on a thread `name-N` for each core, and returns when all are at their gates.
    pub fn spawn<W>(name: &str, cores: &[usize], work: W) -> Result<Self, ClientError>
    where
        W: AsyncFnOnce(usize, Gate<S>) -> Result<T, ClientError> + Clone + Send + 'static,
    {
        let mut workers = Self { threads: Vec::new(), starts: Vec::new() };
        let mut readiness = Vec::new();
        for (index, &core) in cores.iter().enumerate() {
            let (ready, is_ready) = crossbeam_channel::bounded(1);
            let (starter, start) = crossbeam_channel::bounded(1);
            let work = work.clone();
            let thread = thread::Builder::new().name(format!("{name}-{index}")).spawn(move || {
                if core != ANY_CORE
                    && !core_affinity::set_for_current(core_affinity::CoreId { id: core })
                {
                    return Err(ClientError::Runtime(format!("core {core} is not available")));
                }
                block_on(work(index, Gate { ready, start }))
            });
            workers.threads.push(thread.map_err(|error| ClientError::Runtime(error.to_string()))?);
            workers.starts.push(starter);
            readiness.push(is_ready);
        }
        match readiness.iter().position(|is_ready| is_ready.recv().is_err()) {
            None => Ok(workers),
            Some(failed) => Err(finish(workers.threads.swap_remove(failed))
                .err()
                .expect("it never reached its gate")),
        }
    }

    pub fn start(&mut self, mut start: impl FnMut() -> S) {
        for starter in self.starts.drain(..) {
            // If the worker has already exited, `join` returns its error.
            let _ = starter.send(start());
        }
    }

    pub fn is_finished(&self) -> bool {
        self.threads.iter().all(JoinHandle::is_finished)
    }

    pub fn join(self) -> Result<Vec<T>, ClientError> {
        self.threads.into_iter().map(finish).collect()
    }
}

fn finish<T>(thread: JoinHandle<T>) -> T {
    thread.join().expect("a panic ends the process")
}
