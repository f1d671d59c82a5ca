//! What a probe found of the bare machine.

use linerate_metrics::{DiskCeilings, IngestCeiling, LinkCeilings, Note};
use serde::{Deserialize, Serialize, Serializer};

/// 10GbE, in bytes of record batches a second.
pub const LINE_RATE: f64 = 1.25e9;

/// What `linerate probe --json` prints.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Probe {
    pub disk: Option<DiskCeilings>,
    pub link: Option<LinkCeilings>,
    pub notes: Vec<Note>,
    /// `None` inside a run's result, which has this figure under its own key `ingest_ceiling`.
    pub ingest: Option<IngestCeiling>,
}

/// Writes a probe as a run's result has it, without the key `ingest`.
pub(super) fn without_ingest<S: Serializer>(
    probe: &Option<Probe>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Stored<'a> {
        disk: &'a Option<DiskCeilings>,
        link: &'a Option<LinkCeilings>,
        notes: &'a [Note],
    }
    let stored =
        probe.as_ref().map(|Probe { disk, link, notes, ingest: _ }| Stored { disk, link, notes });
    stored.serialize(serializer)
}
