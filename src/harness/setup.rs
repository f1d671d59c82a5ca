//! What is checked and arranged before any load: the clients' I/O, cores, open files and Ctrl-C.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use anyhow::{Result, ensure};
use linerate_client::Clock;
use linerate_ingest::Server;
use linerate_ring::Io;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::cores::Cores;
use crate::scenario::Scenario;
use crate::{EXIT_BAD_VERDICT, limits};

/// For each client thread's rings, and the run's own files.
const DESCRIPTORS_PER_THREAD: u64 = 16;

pub(super) struct Setup {
    pub(super) clock: Clock,
    pub(super) began: Instant,
    pub(super) client_io: Io,
    pub(super) allowed_cores: usize,
    pub(super) server_cores: Cores,
    pub(super) client_cores: Cores,
    pub(super) generator_cores: Vec<usize>,
    pub(super) consumer_cores: Vec<usize>,
}

impl Setup {
    pub(super) fn new(scenario: &Scenario) -> Result<Self> {
        let client_io = linerate_client::use_io(scenario.io.wanted())?;
        let producers = scenario.load.as_ref().map_or(0, |load| load.producers);
        let consumers = scenario.consumers_in_all();
        let shards = scenario.server.as_ref().map_or(0, |server| server.shards);

        let allowed = Cores::allowed()?;
        let for_server = allowed.check(
            "--server-cores",
            scenario.server.as_ref().and_then(|server| server.server_cores.as_ref()),
        )?;
        let for_clients = allowed.check("--client-cores", scenario.client_cores.as_ref())?;
        let (server_cores, client_cores) = allowed.divide(shards as usize, for_server, for_clients);
        let (generator_cores, consumer_cores) =
            client_cores.for_clients(producers as usize, consumers as usize);

        let setup = Self {
            clock: Clock::start(),
            began: Instant::now(),
            client_io,
            allowed_cores: allowed.count(),
            server_cores,
            client_cores,
            generator_cores,
            consumer_cores,
        };
        // The server inherits the limit, and holds the other end of each connection.
        setup.reserve_files(scenario, shards.max(1))?;
        Ok(setup)
    }

    /// For a topic whose partitions have this many leaders.
    pub(super) fn reserve_files(&self, scenario: &Scenario, leaders: u64) -> Result<()> {
        let (producers, each) = scenario.load.as_ref().map_or((0, 0), |load| {
            (
                load.producers.div_ceil(scenario.share().count as u64),
                if load.is_spread() { leaders } else { 1 },
            )
        });
        let shards = scenario.server.as_ref().map_or(0, |server| server.shards);
        let threads = (self.generator_cores.len() + self.consumer_cores.len() + 1) as u64;
        let reserve = (threads * DESCRIPTORS_PER_THREAD)
            .max(2 * Server::descriptors_reserved(shards as usize) as u64);
        let consumers = scenario.consumers_in_all();
        let needed = producers * each + consumers * leaders + reserve;
        let limit = limits::raise_open_files(needed);
        let (clients, noun) = if producers * each >= consumers * leaders {
            (producers, "producers")
        } else {
            (consumers, "consumers")
        };
        ensure!(
            limit >= needed,
            "{clients} {noun} need {needed} open files, and the limit is {limit}; raise it with `ulimit -n {}`, or lower --{noun}",
            needed.next_power_of_two(),
        );
        Ok(())
    }
}

/// From now on a first Ctrl-C sets the flag, and a second ends the process at once.
pub fn catch_interrupts() -> Result<Arc<AtomicBool>> {
    // One flag serves all trials, so that a signal between two is not lost.
    static FLAG: OnceLock<Arc<AtomicBool>> = OnceLock::new();
    if let Some(is_interrupted) = FLAG.get() {
        return Ok(Arc::clone(is_interrupted));
    }
    let is_interrupted = Arc::clone(FLAG.get_or_init(Arc::default));
    signal_hook::flag::register_conditional_shutdown(
        SIGINT,
        EXIT_BAD_VERDICT.into(),
        Arc::clone(&is_interrupted),
    )?;
    // Catching SIGHUP would undo `nohup`.
    let ignored = procfs::process::Process::myself()
        .and_then(|this| this.status())
        .map_or(0, |status| status.sigign);
    let hang_up = (ignored >> (SIGHUP - 1) & 1 == 0).then_some(SIGHUP);
    for signal in [SIGINT, SIGTERM].into_iter().chain(hang_up) {
        signal_hook::flag::register(signal, Arc::clone(&is_interrupted))?;
    }
    Ok(is_interrupted)
}
