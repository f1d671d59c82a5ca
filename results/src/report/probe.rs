//! The page of `probe`.

use linerate_metrics::units::byte_rate;
use linerate_metrics::{Ceilings, Probe};

use super::page::{Block, Headline, Page, Table};

pub(super) fn machine_notes(probe: &Probe) -> Option<Block> {
    let rows = probe.notes.iter().map(|note| [note.name.clone(), note.value.clone()]);
    Table::new("What can spoil a run", "", &[""; 0], rows).with_prose().block()
}

pub fn of_probe(probe: &Probe, host: &str) -> String {
    of_ceilings(&Ceilings::new(probe.clone(), None), host)
}

pub fn of_ceilings(ceilings: &Ceilings, host: &str) -> String {
    let probe = &ceilings.probe;
    let ingest = ceilings.ingest.map(|ingest| ("one core's ingest", ingest.bytes_per_second));
    let disk = probe.disk.iter().map(|disk| ("the disk", disk.write_bytes_per_second));
    let link = probe.link.iter().map(|link| ("one stream on the link", link.send_bytes_per_second));
    let lowest = disk.chain(link).chain(ingest).min_by(|a, b| a.1.total_cmp(&b.1));
    let page = Page {
        title: format!("The ceilings of {host}"),
        conclusions: lowest
            .iter()
            .map(|(name, rate)| {
                format!("For writing, the lowest is that of {name}, at {}.", byte_rate(*rate))
            })
            .collect(),
        byline:
            "The bare hardware, without Kafka's protocol. Rates count every byte that was moved"
                .to_owned(),
        warnings: probe.advice().collect(),
        headlines: ceilings
            .figures()
            .map(|(label, value, detail)| Headline::new(label, value, detail))
            .collect(),
        blocks: machine_notes(probe).into_iter().collect(),
        ..Page::default()
    };
    page.html()
}
