//! The server that a run starts for itself. It is a process of its own, so that its CPU and
//! memory can be told from the clients'.

use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::thread;

use anyhow::{Result, anyhow};
use linerate_results::ServerFacts;

use super::scratch::Scratch;
use crate::cores::Cores;
use crate::quantity::Size;
use crate::scenario::OwnServer;
use crate::serve::READY;
use crate::tell;

pub(super) struct ChildServer {
    /// Its standard input stays open for as long as this process lives, however that ends.
    /// When it closes, the server stops and deletes its data.
    child: Child,
    pub(super) address: String,
    pub(super) facts: ServerFacts,
    /// The core of each shard.
    pub(super) cores: Vec<usize>,
    pub(super) retention: Size,
    data: Scratch,
}

impl ChildServer {
    pub(super) fn start(settings: &OwnServer, retention: Size, cores: &Cores) -> Result<Self> {
        let data = Scratch::make(settings.data_dir.as_deref(), retention)?;
        let mut data_flag = OsString::from("--data-dir=");
        data_flag.push(data.path());
        let child = Command::new(std::env::current_exe()?)
            .args(["serve", "--scratch", "--listen=127.0.0.1:0"])
            .args([
                format!("--shards={}", settings.shards),
                format!("--retention={retention}"),
                format!("--server-cores={cores}"),
            ])
            .arg(data_flag)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            // Ctrl-C must reach only the run, which needs the server while it winds down.
            .process_group(0)
            .spawn()
            .map_err(|error| {
                anyhow!("cannot start the server: {error}; check the limits in `ulimit -a`")
            })?;
        let cores = cores.deal(settings.shards as usize);
        let mut server = Self {
            child,
            address: String::new(),
            facts: ServerFacts::default(),
            cores,
            retention,
            data,
        };

        let mut output = BufReader::new(server.child.stdout.take().expect("it is piped"))
            .lines()
            .map_while(Result::ok);
        let mut errors = BufReader::new(server.child.stderr.take().expect("it is piped"))
            .lines()
            .map_while(Result::ok);
        let (Some(ready), Some(facts)) = (output.next(), output.next()) else {
            return Err(match errors.next() {
                Some(line) => anyhow!("{}", line.trim_start_matches("error: ")),
                None => anyhow!(
                    "the server ended at once ({}); look for the cause in `dmesg`",
                    server.child.wait()?
                ),
            });
        };
        server.address = ready.trim_start_matches(READY).to_owned();
        server.facts = serde_json::from_str(&facts)?;
        thread::spawn(move || errors.for_each(|line| tell("server", &line)));
        Ok(server)
    }

    pub(super) fn id(&self) -> u32 {
        self.child.id()
    }

    /// The number of the one that holds its data.
    pub(super) fn device(&self) -> Option<u64> {
        Some(rustix::fs::stat(self.data.path()).ok()?.st_dev)
    }

    /// How it ended, if it has.
    pub(super) fn death(&mut self) -> Option<String> {
        self.child.try_wait().ok().flatten().map(|status| format!("the server ended ({status})"))
    }
}

impl Drop for ChildServer {
    fn drop(&mut self) {
        // Its data is about to be deleted, so there is nothing to drain. Both fail only if it
        // has been waited for already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
