//! The server that a run starts for itself. It is a process of its own, so that its CPU and
//! memory can be told from the clients'.

use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use linerate_results::ServerFacts;
use linerate_ring::Io;
use linerate_settings::quantity::Size;
use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};

use crate::cores::Placement;
use crate::listener::Listener;
use crate::scenario::{Cores, OwnServer};
use crate::scratch::Scratch;

/// Starts the line that says where a server is ready.
pub const READY: &str = "listening on ";

/// What a run's own server tells it, as JSON on the line after that.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Started {
    pub storage: ServerFacts,
    pub io: String,
    /// Why it is on epoll, if that was not asked for.
    pub fallback: Option<String>,
}

/// Claiming its memory can take a server this long on a busy host.
const START_TIMEOUT_MIN: Duration = Duration::from_secs(5);

pub(crate) struct ChildServer {
    /// Its standard input stays open for as long as this process lives, however that ends.
    /// When it closes, the server stops and deletes its data.
    child: Child,
    flags: Vec<OsString>,
    allowed: Cores,
    start_timeout: Duration,
    pub(crate) address: String,
    pub(crate) facts: Started,
    /// The core of each shard.
    pub(crate) cores: Vec<usize>,
    pub(crate) retention: Size,
    data: Scratch,
    listener: &'static dyn Listener,
}

impl ChildServer {
    /// How far unpaced producers may get ahead. Further behind than the cache reaches, consumers
    /// would read from the disk.
    pub(crate) fn lead_bytes(&self) -> u64 {
        (self.retention.0 / 4).min(self.facts.storage.cache_bytes / 2) / self.cores.len() as u64
    }

    pub(crate) fn start(
        settings: &OwnServer,
        retention: Size,
        cores: &Cores,
        io: Option<Io>,
        timeout: Duration,
        listener: &'static dyn Listener,
    ) -> Result<Self> {
        let data = Scratch::make(settings.data_dir.as_deref(), retention, listener)?;
        let mut data_flag = OsString::from("--data-dir=");
        data_flag.push(data.path());
        let mut flags = vec![
            format!("--shards={}", settings.shards).into(),
            format!("--retention={retention}").into(),
            format!("--server-cores={cores}").into(),
            data_flag,
        ];
        flags.extend(io.map(|io| format!("--io={io}").into()));
        let mut server = Self {
            child: spawn(&flags, "127.0.0.1:0")?,
            flags,
            allowed: cores.clone(),
            start_timeout: timeout.max(START_TIMEOUT_MIN),
            address: String::new(),
            facts: Started::default(),
            cores: cores.for_threads(settings.shards as usize),
            retention,
            data,
            listener,
        };
        server.await_ready().map(|()| server)
    }

    pub(crate) fn folder(&self) -> &Path {
        self.data.path()
    }

    fn await_ready(&mut self) -> Result<()> {
        let output = BufReader::new(self.child.stdout.take().expect("it is piped"))
            .lines()
            .map_while(Result::ok);
        let mut errors = BufReader::new(self.child.stderr.take().expect("it is piped"))
            .lines()
            .map_while(Result::ok);
        let (send_lines, lines) = mpsc::sync_channel(1);
        thread::spawn(move || send_lines.send(Vec::from_iter(output.take(2))));
        let Ok(lines) = lines.recv_timeout(self.start_timeout) else {
            self.child.kill()?;
            bail!(
                "the server was not ready within {:?}; check the disk, or raise --timeout",
                self.start_timeout
            );
        };
        let [ready, facts] = &lines[..] else {
            return Err(match errors.next() {
                Some(line) => anyhow!("{}", line.trim_start_matches("error: ")),
                None => anyhow!(
                    "the server ended at once ({}); look for the cause in `dmesg`",
                    self.child.wait()?
                ),
            });
        };
        self.address = ready.trim_start_matches(READY).to_owned();
        self.facts = serde_json::from_str(facts)?;
        let listener = self.listener;
        thread::spawn(move || errors.for_each(|line| listener.tell("server", &line)));
        Ok(())
    }

    pub(crate) fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.child), signal)?)
    }

    pub(crate) fn kill_and_restart(&mut self) -> Result<()> {
        self.child.kill()?;
        self.child.wait()?;
        // By now this thread is confined to the clients' cores, which a child would inherit.
        let Self { flags, address, allowed, .. } = &*self;
        self.child = thread::scope(|scope| {
            let on_its_cores =
                scope.spawn(|| allowed.confine().and_then(|()| spawn(flags, address)));
            on_its_cores.join().expect("a panic ends the process")
        })?;
        self.await_ready()
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    /// The number of the device that holds its data.
    pub(crate) fn device(&self) -> Option<u64> {
        Some(rustix::fs::stat(self.data.path()).ok()?.st_dev)
    }

    /// How it ended, if it has.
    pub(crate) fn exit_reason(&mut self) -> Option<String> {
        self.child.try_wait().ok().flatten().map(|status| format!("the server ended ({status})"))
    }
}

fn spawn(flags: &[OsString], address: &str) -> Result<Child> {
    Command::new(std::env::current_exe()?)
        .args(["serve", "--scratch", "--listen", address])
        .args(flags)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        // Ctrl-C must reach only the run, which needs the server while it winds down.
        .process_group(0)
        .spawn()
        .map_err(|error| {
            anyhow!("cannot start the server: {error}; check the limits in `ulimit -a`")
        })
}

impl Drop for ChildServer {
    fn drop(&mut self) {
        // Its data is about to be deleted, so there is nothing to drain. Both fail only if it
        // has been waited for already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
