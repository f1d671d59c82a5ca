//! Measures the bare machine's ceilings, on their own or before a run.

use std::fs::File;
use std::io;
use std::net::ToSocketAddrs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use linerate_client::raise_open_files;
use linerate_metrics::{DiskCeilings, IngestCeiling, LinkCeilings, Note};
use linerate_probe::{
    DISK_BYTES, INGEST_CONNECTIONS, Observer, measure_disk, measure_ingest, measure_link,
    measure_loopback,
};
use linerate_results::{Probe, is_memory_backed};
use linerate_settings::quantity::{Size, Span};

use crate::cores::Placement;
use crate::listener::Listener;
use crate::machine::file_system_of;
use crate::scenario::{Cores, Peer, Probing, Scenario};
use crate::scratch::Scratch;

/// How long each figure is measured for, unless another time is given.
pub const PROBE_LENGTH: &str = "1500ms";
/// Open files apart from the connections.
const SPARE_FILES: u64 = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ProbePart {
    Disk,
    Link,
    Ingest,
}

/// Measures the link to `peer` or else loopback, and the disk that holds `folder`.
pub fn probe(
    peer: Option<&Peer>,
    folder: Option<&Path>,
    only: Option<ProbePart>,
    length: Duration,
    listener: &'static dyn Listener,
) -> Result<Probe> {
    let observer = Observer::start();
    let wants = |part| only.is_none_or(|only| only == part);
    ensure!(
        peer.is_none() || only != Some(ProbePart::Ingest),
        "ingest is measured on this host alone; leave out either the host or --only"
    );
    let link = wants(ProbePart::Link).then(|| link(peer, length, listener)).transpose()?;
    let disk = wants(ProbePart::Disk).then(|| disk(folder, length, listener)).transpose()?;
    let ingest = wants(ProbePart::Ingest).then(|| ingest(folder, [None; 2], length, listener));
    let ingest = ingest.transpose()?;
    let device = (disk.is_some() || ingest.is_some()).then(|| device_of(folder)).flatten();
    Ok(ceilings(disk, link, ingest, observer.notes(&Cores::allowed()?.0, device)))
}

/// Only what the run itself will use: a cluster's disks are not this host's.
pub(crate) fn before(
    scenario: &Scenario,
    listener: &'static dyn Listener,
) -> Result<Option<Probe>> {
    let peer = match &scenario.general.probe {
        Probing::Off => return Ok(None),
        Probing::Here => None,
        Probing::To(peer) => Some(peer),
    };
    let is_local = |broker: &str| {
        broker.to_socket_addrs().is_ok_and(|mut found| found.all(|at| at.ip().is_loopback()))
    };
    ensure!(
        peer.is_some()
            || scenario.cluster.brokers.iter().flat_map(|list| list.split(',')).all(is_local),
        "loopback says nothing about the link to these brokers; run `linerate probe --listen` beside one, and give --probe=HOST"
    );
    ensure!(
        peer.is_none() || scenario.server.is_none(),
        "a run with its own server uses only loopback; give --probe without a host, or add --brokers"
    );
    let observer = Observer::start();
    let length = PROBE_LENGTH.parse::<Span>().expect("it is a time").0;
    let link = Some(link(peer, length, listener)?);
    let (disk, ingest) = match &scenario.server {
        Some(server) => {
            let folder = server.data_dir.as_deref();
            let cores = [server.server_cores.as_ref(), scenario.general.client_cores.as_ref()];
            (Some(disk(folder, length, listener)?), Some(ingest(folder, cores, length, listener)?))
        }
        None => (None, None),
    };
    let device = scenario.server.as_ref().and_then(|server| device_of(server.data_dir.as_deref()));
    let cores = scenario.general.client_cores.clone().map_or_else(Cores::allowed, Ok)?;
    Ok(Some(ceilings(disk, link, ingest, observer.notes(&cores.0, device))))
}

/// The number of the device that holds `folder`, which need not exist yet.
fn device_of(folder: Option<&Path>) -> Option<u64> {
    let folder = std::path::absolute(folder.unwrap_or(Path::new("."))).ok()?;
    Some(folder.ancestors().find_map(|folder| folder.metadata().ok())?.dev())
}

fn ceilings(
    disk: Option<DiskCeilings>,
    link: Option<LinkCeilings>,
    ingest: Option<(IngestCeiling, Vec<Note>)>,
    notes: Vec<Note>,
) -> Probe {
    let (ingest, caveats) = ingest.unzip();
    let notes = notes.into_iter().chain(caveats.into_iter().flatten()).collect();
    Probe { disk, link, notes, ingest }
}

fn link(
    peer: Option<&Peer>,
    length: Duration,
    listener: &'static dyn Listener,
) -> Result<LinkCeilings> {
    listener.tell("probing", &"the link");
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
fn empty_file(folder: Option<&Path>, listener: &'static dyn Listener) -> Result<(File, String)> {
    let scratch = Scratch::make(folder, Size(DISK_BYTES), listener)?;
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
    listener: &'static dyn Listener,
) -> Result<(IngestCeiling, Vec<Note>)> {
    listener.tell("probing", &"ingest");
    let allowed = Cores::allowed()?;
    let (server, clients) = allowed.divide(
        1,
        allowed.check("--server-cores", server)?,
        allowed.check("--client-cores", clients)?,
    );
    // Both ends are in this process.
    let files = raise_open_files(2 * INGEST_CONNECTIONS as u64 + SPARE_FILES);
    let connections = (files.saturating_sub(SPARE_FILES) / 2).clamp(1, INGEST_CONNECTIONS as u64);
    let (file, file_system) = empty_file(folder, listener)?;
    let receiver_core = server.for_threads(1)[0];
    let sender_core = clients.for_threads(1)[0];
    let ceiling = measure_ingest(file, connections as usize, receiver_core, sender_core, length).map_err(|error| {
        anyhow!("ingest over loopback onto {file_system} failed: {error}; choose a --data-dir on a local disk")
    })?;
    let caveats = [
        (
            receiver_core == sender_core,
            "both sides had one core",
            "Its ceiling needs two, and is too low.",
        ),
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

fn disk(
    folder: Option<&Path>,
    length: Duration,
    listener: &'static dyn Listener,
) -> Result<DiskCeilings> {
    listener.tell("probing", &"the disk");
    let (file, file_system) = empty_file(folder, listener)?;
    measure_disk(file, file_system.clone(), length).map_err(|error| {
        anyhow!("direct I/O failed on {file_system}: {error}; choose a --data-dir on a local disk")
    })
}
