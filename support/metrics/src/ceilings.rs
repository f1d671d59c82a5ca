//! What `linerate probe` finds.

use serde::{Deserialize, Serialize};

use crate::units::{byte_rate, duration, figure, plural, printable};

/// 10GbE, in bytes of record batches a second.
pub const LINE_RATE: f64 = 1.25e9;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Probe {
    pub disk: Option<DiskCeilings>,
    pub link: Option<LinkCeilings>,
    pub notes: Vec<Note>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct DiskCeilings {
    pub file_system: String,
    pub write_bytes_per_second: f64,
    pub synced_write_bytes_per_second: f64,
    pub read_bytes_per_second: f64,
    /// The latency of one small write and its sync.
    pub sync_p50_us: u64,
    pub sync_p99_us: u64,
}

/// What one TCP stream achieves.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct LinkCeilings {
    /// `None` for loopback.
    pub peer: Option<String>,
    pub send_bytes_per_second: f64,
    pub receive_bytes_per_second: f64,
    pub round_trip_us: u64,
}

/// The rate at which one core can receive over loopback and write to disk, with no protocol and no
/// index.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct IngestCeiling {
    pub bytes_per_second: f64,
    pub connections: usize,
    pub batch_bytes: usize,
}

/// Everything that a probe finds. New fields go here, because callers build a [`Probe`] with a
/// struct literal.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Ceilings {
    #[serde(flatten)]
    pub probe: Probe,
    pub ingest: Option<IngestCeiling>,
}

/// A ceiling's name, its value, and a remark.
pub type Figure = (&'static str, String, String);

impl IngestCeiling {
    pub fn new(bytes_per_second: f64, connections: usize, batch_bytes: usize) -> Self {
        Self { bytes_per_second, connections, batch_bytes }
    }

    pub fn figure(&self) -> Figure {
        let connections = plural(self.connections as u64, "loopback connection");
        let kibibytes = self.batch_bytes >> 10;
        let remark = format!("one core, {connections}, {kibibytes} KiB batches");
        ("ingest", byte_rate(self.bytes_per_second), remark)
    }
}

impl Ceilings {
    pub fn new(probe: Probe, ingest: Option<IngestCeiling>) -> Self {
        Self { probe, ingest }
    }

    pub fn figures(&self) -> impl Iterator<Item = Figure> {
        self.probe.figures().into_iter().chain(self.ingest.iter().map(IngestCeiling::figure))
    }
}

/// A setting or condition of the machine that can spoil a run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Note {
    pub name: String,
    pub value: String,
    /// What to do about it, if this value would spoil a run.
    pub advice: Option<String>,
}

impl Probe {
    pub fn figures(&self) -> Vec<Figure> {
        let of_disk = self.disk.iter().flat_map(|disk| {
            let on = || format!("direct I/O on {}", disk.file_system);
            [
                ("disk write", byte_rate(disk.write_bytes_per_second), on()),
                (
                    "synced write",
                    byte_rate(disk.synced_write_bytes_per_second),
                    "with a sync every 32 MiB".to_owned(),
                ),
                ("disk read", byte_rate(disk.read_bytes_per_second), on()),
                (
                    "one sync",
                    duration(disk.sync_p50_us),
                    format!("p50; p99 is {}", duration(disk.sync_p99_us)),
                ),
            ]
        });
        let of_link = self.link.iter().flat_map(|link| {
            let peer = link.peer.as_deref().unwrap_or("loopback");
            let stream = |name, rate: f64, way| {
                (
                    name,
                    byte_rate(rate),
                    format!("{} Gbit/s, one stream {way} {peer}", figure(rate * 8e-9)),
                )
            };
            [
                stream("link out", link.send_bytes_per_second, "to"),
                stream("link in", link.receive_bytes_per_second, "from"),
                ("round trip", duration(link.round_trip_us), "p50".to_owned()),
            ]
        });
        of_disk.chain(of_link).collect()
    }

    pub fn advice(&self) -> impl Iterator<Item = String> {
        self.notes.iter().filter_map(|Note { name, value, advice }| {
            Some(format!("{name}: {value}. {}", advice.as_ref()?))
        })
    }
}

impl std::fmt::Display for Probe {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        Ceilings::new(self.clone(), None).fmt(out)
    }
}

impl std::fmt::Display for Ceilings {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.probe
            .advice()
            .try_for_each(|advice| writeln!(out, "warning: {}", printable(&advice)))?;
        for (name, value, remark) in self.figures() {
            writeln!(out, "  {name:<16}{value:>12}  {}", printable(&remark))?;
        }
        writeln!(out)?;
        self.probe
            .notes
            .iter()
            .try_for_each(|note| writeln!(out, "  {:<16}{}", note.name, printable(&note.value)))
    }
}
