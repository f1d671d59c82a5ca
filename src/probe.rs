//! `linerate probe`, and `--probe`.

use std::fs::File;
use std::io::{self, Write};
use std::net::{TcpListener, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use clap::Args;
use linerate_probe::{
    DISK_BYTES, INGEST_CONNECTIONS, Observer, answer, measure_disk, measure_ingest, measure_link,
    measure_loopback,
};
use linerate_results::{
    Ceilings, DiskCeilings, IngestCeiling, LinkCeilings, Note, Probe, is_memory_backed, report,
};

use crate::cores::Cores;
use crate::harness::{Scratch, file_system_of, host_name};
use crate::page::PageOut;
use crate::quantity::{Size, Span};
use crate::scenario::Scenario;
use crate::serve::READY;
use crate::{limits, tell};

const PORT: u16 = 9192;
const LENGTH: &str = "1500ms";
/// Open files apart from the connections.
const SPARE_FILES: u64 = 64;

#[derive(Args)]
pub struct ProbeArguments {
    /// Measure the link to a host that runs `probe --listen`, in place of loopback
    #[arg(value_name = "HOST[:PORT]")]
    peer: Option<Peer>,
    /// Answer other hosts' probes, from anyone who can reach it, until stopped [default: 0.0.0.0:9192]
    #[arg(long, value_name = "HOST:PORT", num_args = 0..=1, default_missing_value = "0.0.0.0")]
    #[arg(conflicts_with_all = ["peer", "data_dir", "only", "duration", "json", "out"])]
    listen: Option<Peer>,
    /// A folder on the disk to measure. It needs 512MiB, and leaves nothing there
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    #[arg(long, ignore_case = true)]
    only: Option<Part>,
    /// For each figure
    #[arg(long, value_name = "TIME", default_value = LENGTH, value_parser = length)]
    duration: Duration,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    page: PageOut,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Part {
    Disk,
    Link,
    Ingest,
}

fn length(text: &str) -> Result<Duration, &'static str> {
    let Span(length) = text.parse()?;
    let range = Duration::from_millis(10)..=Duration::from_secs(20);
    range.contains(&length).then_some(length).ok_or("give from 10ms to 20s")
}

/// With its port.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Peer(String);

impl FromStr for Peer {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match (text.trim(), text.trim().rsplit_once(':')) {
            ("", _) => Err("name a host"),
            (host, None) => Ok(Self(format!("{host}:{PORT}"))),
            (address, Some((_, port))) if port.parse::<u16>().is_ok() => {
                Ok(Self(address.to_owned()))
            }
            _ => Err("write it like host2, host2:9192 or [::1]:9192"),
        }
    }
}

/// The value of the `probe` key.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Probing {
    Off,
    Here,
    To(Peer),
}

impl FromStr for Probing {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim().to_lowercase().as_str() {
            "false" | "no" | "off" => Ok(Self::Off),
            "true" | "yes" | "on" => Ok(Self::Here),
            _ => text.parse().map(Self::To),
        }
    }
}

pub fn probe(arguments: &ProbeArguments) -> Result<()> {
    if let Some(address) = &arguments.listen {
        return listen(address);
    }
    let (observer, length) = (Observer::start(), arguments.duration);
    let wants = |part| arguments.only.is_none_or(|only| only == part);
    ensure!(
        arguments.peer.is_none() || arguments.only != Some(Part::Ingest),
        "ingest is measured on this host alone; leave out either the host or --only"
    );
    let link = wants(Part::Link).then(|| link(arguments.peer.as_ref(), length)).transpose()?;
    let disk =
        wants(Part::Disk).then(|| disk(arguments.data_dir.as_deref(), length)).transpose()?;
    let ingest =
        wants(Part::Ingest).then(|| ingest(arguments.data_dir.as_deref(), [None; 2], length));
    let ingest = ingest.transpose()?;
    let probe = ceilings(disk, link, ingest, &observer);
    let text = if arguments.json {
        serde_json::to_string_pretty(&probe)? + "\n"
    } else {
        probe.to_string()
    };
    io::stdout().write_all(text.as_bytes())?;
    arguments.page.write(|| report::of_ceilings(&probe, &host_name()))
}

/// Only what the run itself will use: a cluster's disks are not this host's.
pub fn before(scenario: &Scenario) -> Result<Option<Ceilings>> {
    let peer = match &scenario.probing {
        Probing::Off => return Ok(None),
        Probing::Here => None,
        Probing::To(peer) => Some(peer),
    };
    let is_local = |broker: &str| {
        broker.to_socket_addrs().is_ok_and(|mut found| found.all(|at| at.ip().is_loopback()))
    };
    ensure!(
        peer.is_some() || scenario.brokers.iter().flat_map(|list| list.split(',')).all(is_local),
        "loopback says nothing about the link to these brokers; run `linerate probe --listen` beside one, and give --probe=HOST"
    );
    ensure!(
        peer.is_none() || scenario.server.is_none(),
        "a run with its own server uses only loopback; give --probe without a host, or add --brokers"
    );
    let (observer, length) = (Observer::start(), length(LENGTH).expect("it is in range"));
    let link = Some(link(peer, length)?);
    let (disk, ingest) = match &scenario.server {
        Some(server) => {
            let folder = server.data_dir.as_deref();
            let cores = [server.server_cores.as_ref(), scenario.client_cores.as_ref()];
            (Some(disk(folder, length)?), Some(ingest(folder, cores, length)?))
        }
        None => (None, None),
    };
    Ok(Some(ceilings(disk, link, ingest, &observer)))
}

fn ceilings(
    disk: Option<DiskCeilings>,
    link: Option<LinkCeilings>,
    ingest: Option<(IngestCeiling, Vec<Note>)>,
    observer: &Observer,
) -> Ceilings {
    let (ingest, caveats) = ingest.unzip();
    let notes = observer.notes().into_iter().chain(caveats.into_iter().flatten()).collect();
    Ceilings::new(Probe { disk, link, notes }, ingest)
}

fn link(peer: Option<&Peer>, length: Duration) -> Result<LinkCeilings> {
    tell("probing", &"the link");
    let Some(Peer(peer)) = peer else {
        return measure_loopback(length)
            .map_err(|error| anyhow!("cannot use loopback: {error}; try `ip link set lo up`"));
    };
    let mut measured = Err(io::ErrorKind::NotFound.into());
    let addresses = peer.to_socket_addrs();
    for address in
        addresses.map_err(|error| anyhow!("cannot find {peer}: {error}; check its name"))?
    {
        measured = measured.or_else(|_| measure_link(address, length));
    }
    let measured = measured.map_err(|error| {
        anyhow!(
            "cannot probe {peer}: {error}; run `linerate probe --listen` there, and open its port"
        )
    })?;
    Ok(LinkCeilings { peer: Some(peer.clone()), ..measured })
}

/// With the name of its file system.
fn empty_file(folder: Option<&Path>) -> Result<(File, String)> {
    let scratch = Scratch::make(folder, Size(DISK_BYTES))?;
    let file_system = file_system_of(scratch.path());
    ensure!(
        !is_memory_backed(&file_system),
        "{file_system} is memory; choose a --data-dir on a disk"
    );
    // It has no name and outlives its folder, so not even a kill leaves anything behind.
    Ok((tempfile::tempfile_in(scratch.path())?, file_system))
}

/// On the first of the cores that a run would give its server, and its clients. The notes say
/// where it could not be measured as it should be.
fn ingest(
    folder: Option<&Path>,
    [server, clients]: [Option<&Cores>; 2],
    length: Duration,
) -> Result<(IngestCeiling, Vec<Note>)> {
    tell("probing", &"ingest");
    let allowed = Cores::allowed()?;
    let (server, clients) = allowed.divide(
        1,
        allowed.check("--server-cores", server)?,
        allowed.check("--client-cores", clients)?,
    );
    // Both ends are in this process.
    let files = limits::raise_open_files(2 * INGEST_CONNECTIONS as u64 + SPARE_FILES);
    let connections = (files.saturating_sub(SPARE_FILES) / 2).clamp(1, INGEST_CONNECTIONS as u64);
    let (file, file_system) = empty_file(folder)?;
    let cores = [server, clients].map(|cores| cores.deal(1)[0]);
    let ceiling = measure_ingest(file, connections as usize, cores, length).map_err(|error| {
        anyhow!("ingest over loopback onto {file_system} failed: {error}; choose a --data-dir on a local disk")
    })?;
    let caveats = [
        (cores[0] == cores[1], "both sides had one core", "Its ceiling needs two, and is too low."),
        (
            connections < INGEST_CONNECTIONS as u64,
            "too few open files",
            "Its ceiling may be far off; raise `ulimit -n` to 8192.",
        ),
    ];
    let note = |(is_so, value, advice): (bool, &str, &str)| {
        is_so.then(|| Note {
            name: "ingest probe".to_owned(),
            value: value.to_owned(),
            advice: Some(advice.to_owned()),
        })
    };
    Ok((ceiling, caveats.into_iter().filter_map(note).collect()))
}

fn disk(folder: Option<&Path>, length: Duration) -> Result<DiskCeilings> {
    tell("probing", &"the disk");
    let (file, file_system) = empty_file(folder)?;
    measure_disk(file, file_system.clone(), length).map_err(|error| {
        anyhow!("direct I/O failed on {file_system}: {error}; choose a --data-dir on a local disk")
    })
}

fn listen(Peer(address): &Peer) -> Result<()> {
    let listener = TcpListener::bind(address)
        .map_err(|error| anyhow!("cannot listen on {address}: {error}; choose another --listen"))?;
    writeln!(io::stdout(), "{READY}{}", listener.local_addr()?)?;
    // One at a time, since two would share the link.
    loop {
        let Ok((stream, from)) = listener.accept() else { continue };
        if let Err(error) = answer(stream) {
            tell("warning", &format_args!("{from}: {error}"));
        }
    }
}
