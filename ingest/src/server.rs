//! Starting and stopping: the data directory, the ports and the threads.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use linerate_ring::{Io, Ring};
use linerate_storage::{
    BlockingDisk, Directory, Files, GroupOffsets, Layout, RecoveredShard, Start, recover,
};
use rustix::process::{Resource, getrlimit};
use socket2::{Domain, Socket, Type};

use crate::cluster::Cluster;
use crate::config::Config;
use crate::control::{self, Controller};
use crate::error::ServerError;
use crate::metrics;
use crate::shard::{REQUEST_BUDGET_BYTES, Shard, ShardParts, epoch_ms};

/// The kernel lowers it to `net.core.somaxconn`.
const BACKLOG: i32 = 65_535;
/// The kernel closes a killed server's ports a moment after the process has gone.
const BIND_TIMEOUT: Duration = Duration::from_secs(1);
/// Descriptors that a shard needs apart from its connections and its open log files.
const SPARE_DESCRIPTORS: usize = 32;
const CONNECTIONS_PER_SHARD_MAX: usize = 1 << 17;

pub struct Server {
    address: SocketAddr,
    has_direct_io: bool,
    io: Io,
    fallback_cause: Option<String>,
    recovery_notes: Vec<String>,
    layout: Layout,
    cluster: Arc<Cluster>,
    shards: Vec<JoinHandle<Result<(), ServerError>>>,
    controller: JoinHandle<()>,
}

/// Lets another thread stop the server or read its metrics.
pub struct Handle(Arc<Cluster>);

impl Handle {
    /// Makes the server finish the requests that it has received, sync its log and exit.
    pub fn stop(&self) {
        self.0.stop();
    }

    /// In Prometheus's text format.
    pub fn metrics(&self) -> String {
        metrics::render(&self.0.counters)
    }
}

impl Server {
    /// Returns once the log is recovered and every shard is serving.
    pub fn start(config: Config) -> Result<Self, ServerError> {
        linerate_ring::keep_freed_memory(REQUEST_BUDGET_BYTES);
        let wanted = config.io;
        let shard_count = config.cores.len();
        let ring = Ring::new(wanted)?;
        let listeners = (0..shard_count)
            .map(|shard| {
                listen(
                    if config.takes_free_ports && shard > 0 {
                        SocketAddr::new(config.listen.ip(), 0)
                    } else {
                        config.listen
                    },
                    shard,
                )
            })
            .collect::<Result<Vec<_>, _>>()?;
        let (directory, catalog) = Directory::open(&config.data_dir)?;
        let mut offsets = GroupOffsets::load(&directory, &catalog)?;
        let layout = Layout::new(config.retention_bytes, shard_count, catalog.lanes())?
            .expiring_after(config.retention_time);
        check_file_size_limit(layout)?;
        let start = Start {
            layout,
            now_ms: epoch_ms(),
            boot: boot_id(),
            seed: RandomState::new().hash_one(()),
        };
        let mut disk = BlockingDisk { files: directory.files(&ring)?, ring };
        offsets.sync_loaded(&directory)?;
        let recovered_shards =
            recover(&mut disk, &catalog, start, |line| offsets.check_reaches(&directory, line))?;
        drop(disk);
        // A failed save is only reported: the server must start on a full disk, so that topics can
        // be deleted.
        if catalog.lacks_checksum() {
            directory.save(&catalog).unwrap_or_else(|error| (config.report)(&error));
        }
        let recovery_notes =
            recovered_shards.iter().flat_map(RecoveredShard::notes).map(str::to_owned).collect();

        let ports: Vec<u16> = listeners.iter().map(|(_, port)| *port).collect();
        let address = SocketAddr::new(config.listen.ip(), ports[0]);
        let descriptors =
            getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize);
        let connections_max = descriptors
            .saturating_sub(Self::descriptors_reserved(shard_count))
            .min(CONNECTIONS_PER_SHARD_MAX * shard_count);
        let cluster = Arc::new(Cluster::new(ports, catalog, connections_max, config.report)?);
        cluster.journal_line.store(offsets.synced_line(), Ordering::Relaxed);
        let directory = Arc::new(directory);
        let (jobs, job_queue) = crossbeam_channel::bounded(control::JOBS_MAX);
        let (started, starts) = crossbeam_channel::bounded(shard_count);
        let mut shards = Vec::new();
        let mut answer_queues = Vec::new();
        for (index, (recovered, (listener, _))) in
            recovered_shards.into_iter().zip(listeners).enumerate()
        {
            let (answer_queue, answers) = crossbeam_channel::bounded(control::ANSWERS_MAX);
            answer_queues.push(answer_queue);
            let cluster = Arc::clone(&cluster);
            let directory = Arc::clone(&directory);
            let jobs = jobs.clone();
            let parts = ShardParts {
                index,
                core: config.cores[index],
                listener,
                recovered,
                directory,
                cluster,
                jobs,
                answers,
            };
            let started = started.clone();
            shards.push(thread::Builder::new().name(format!("shard-{index}")).spawn(
                move || {
                    let ring = Ring::new(wanted)?;
                    let how = (ring.io(), ring.fallback_cause().map(ToString::to_string));
                    let shard = Shard::new(parts, ring)?;
                    let _ = started.send(how);
                    drop(started);
                    shard.run()
                },
            )?);
        }
        drop((started, jobs));

        let has_direct_io = directory.has_direct_io();
        let controller =
            Controller::new(directory, layout, Arc::clone(&cluster), config.advertised, offsets);
        let first_core = config.cores[0];
        let controller = thread::Builder::new().name("control".to_owned()).spawn(move || {
            // Its work counts against the server's cores. Shard 0 reports a failure to pin.
            core_affinity::set_for_current(core_affinity::CoreId { id: first_core });
            controller.run(&job_queue, &answer_queues);
        })?;
        let starts = Vec::from_iter(starts);
        let on_epoll = starts.iter().find(|(io, _)| *io == Io::Epoll);
        let (io, fallback_cause) = on_epoll.cloned().unwrap_or((Io::IoUring, None));
        let server = Self {
            address,
            has_direct_io,
            io,
            fallback_cause,
            recovery_notes,
            layout,
            cluster,
            shards,
            controller,
        };
        if starts.len() < shard_count {
            server.cluster.stop();
            return Err(server.wait().expect_err("a shard failed to start"));
        }
        Ok(server)
    }

    /// The open files that a server needs beyond one for each connection.
    pub fn descriptors_reserved(shards: usize) -> usize {
        shards * (Files::OPEN_MAX + SPARE_DESCRIPTORS)
    }

    /// The address of shard 0, from which clients learn the others.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn has_direct_io(&self) -> bool {
        self.has_direct_io
    }

    /// Epoll if any shard is on it, as when locked memory suffices for only some.
    pub fn io(&self) -> Io {
        self.io
    }

    /// Why it fell back to epoll, and how to fix that. `None` if it did not fall back.
    pub fn fallback_cause(&self) -> Option<&str> {
        self.fallback_cause.as_deref()
    }

    /// What recovery skipped or dropped, apart from damage that needs a repair.
    pub fn recovery_notes(&self) -> &[String] {
        &self.recovery_notes
    }

    pub fn cache_bytes(&self) -> u64 {
        self.layout.cache_bytes()
    }

    pub fn batch_bytes_max(&self) -> u64 {
        self.layout.batch_bytes_max() as u64
    }

    pub fn handle(&self) -> Handle {
        Handle(Arc::clone(&self.cluster))
    }

    /// Blocks until the server has been stopped and has drained.
    pub fn wait(self) -> Result<(), ServerError> {
        let endings: Vec<_> = self
            .shards
            .into_iter()
            .map(|shard| shard.join().expect("a panic ends the process"))
            .collect();
        self.controller.join().expect("a panic ends the process");
        endings.into_iter().collect()
    }
}

fn check_file_size_limit(layout: Layout) -> io::Result<()> {
    let needed = layout.segment_bytes();
    match getrlimit(Resource::Fsize).current {
        Some(limit) if limit < needed => Err(io::Error::other(format!(
            "a segment file takes {needed} bytes, and `ulimit -f` allows {limit}"
        ))),
        _ => Ok(()),
    }
}

fn listen(first: SocketAddr, shard: usize) -> Result<(Socket, u16), ServerError> {
    let mut address = first;
    let mut bind = || {
        if first.port() != 0 {
            let port = u16::try_from(usize::from(first.port()) + shard);
            address.set_port(port.map_err(|_| io::Error::other("the shards' ports pass 65535"))?);
        }
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        socket.set_reuse_address(true)?;
        // Accepted sockets inherit these.
        socket.set_tcp_nodelay(true)?;
        socket.set_keepalive(true)?;
        let deadline = Instant::now() + BIND_TIMEOUT;
        while let Err(error) = socket.bind(&address.into()) {
            if error.kind() != io::ErrorKind::AddrInUse || Instant::now() >= deadline {
                return Err(error);
            }
            thread::sleep(Duration::from_millis(5));
        }
        socket.listen(BACKLOG)?;
        let bound = socket.local_addr()?.as_socket().expect("a TCP socket has an IP address");
        Ok((socket, bound.port()))
    };
    bind().map_err(|cause| ServerError::Listen { address, cause })
}

/// Identifies this boot of the machine. If the kernel gives no id, every start counts as a new
/// boot, which is the safe assumption.
pub fn boot_id() -> u64 {
    let id = std::fs::read_to_string("/proc/sys/kernel/random/boot_id")
        .unwrap_or_default()
        .replace('-', "");
    u128::from_str_radix(id.trim(), 16)
        .map_or_else(|_| RandomState::new().hash_one(()), |id| id as u64)
}
