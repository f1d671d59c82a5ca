//! The page of `plan`.

use linerate_metrics::units::byte_rate;

use super::text::{FILL_HEADER, ROUNDING, gigabits};
use crate::analysis::plan::{Plan, terabytes};
use crate::report::chart::{Axis, Line, PALETTE, Plot, Stroke};
use crate::report::page::{Block, Headline, Page, Table};

pub fn of_plan(plan: &Plan, run_name: &str) -> String {
    let needs = plan.needs.iter().map(|need| plan.need_cells(need));
    let fills = plan.by_fill.iter().map(|fill| plan.fill_cells(fill));
    let grounds = plan.grounds().into_iter().map(|(kind, text)| [kind.to_owned(), text]);
    let note = format!("What is needed, over what each node gives after headroom; {ROUNDING}.");
    let blocks = [
        nodes_chart(plan),
        Table::new("Arithmetic", &note, &["resource", "nodes", ""], needs).with_prose().block(),
        Table::new(
            "How the answer moves with batch fill",
            "Fuller batches share one header, and compress better.",
            &FILL_HEADER,
            fills,
        )
        .block(),
        Table::new("Grounds", "", &[""; 0], grounds).with_prose().block(),
    ];
    let at_most = if plan.is_most_needed() { "at most, " } else { "" };
    let page = Page {
        title: format!("Capacity for {} of payload", byte_rate(plan.assumed.bytes_per_second)),
        conclusions: plan.conclusions(),
        byline: format!("From the run {run_name}"),
        warnings: plan.caveats.iter().map(ToString::to_string).collect(),
        headlines: vec![
            Headline::new("Nodes", plan.nodes.to_string(), format!("{at_most}with one to lose")),
            Headline::new(
                "Disk in each",
                terabytes(plan.assumed.disk_bytes),
                format!("it needs {}", terabytes(plan.node_disk_bytes)),
            ),
            Headline::new(
                "Link of each",
                gigabits(plan.assumed.nic_bytes_per_second),
                format!("it needs {}", gigabits(plan.node_link_bytes_per_second)),
            ),
            Headline::new("Stored", terabytes(plan.stored_bytes), "all replicas, before headroom"),
        ],
        blocks: blocks.into_iter().flatten().collect(),
        ..Page::default()
    };
    page.html()
}

fn nodes_chart(plan: &Plan) -> Option<Block> {
    let counted = || plan.needs.iter().filter(|need| need.counts(plan.broker_speed));
    let bars = counted().enumerate().map(|(number, need)| (number as f64, need.nodes as f64));
    let lines = vec![Line::new("needed", PALETTE[0], Stroke::Bars, bars)];
    let resources =
        Axis::names("resource", counted().map(|need| need.resource.to_owned()).collect());
    Plot::new(resources, Axis::of_values("nodes", &lines), lines)
        .block("Nodes for each resource", "The highest decides.")
}
