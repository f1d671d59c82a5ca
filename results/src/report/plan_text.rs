//! A plan in words, for the terminal and for its page.

use linerate_metrics::units::{byte_rate, figure, percent};

use crate::analysis::plan::{LINK_EFFICIENCY, Need, Plan};

impl Plan {
    pub(crate) const ROUNDING: &str = "then rounded up, and one more to lose";

    pub(crate) fn conclusion(&self) -> String {
        let Self { nodes, binding, partitions, .. } = self;
        format!("{nodes} nodes, bound by {binding}, with at least {partitions} partitions.")
    }

    pub(crate) fn about_consumers(&self) -> String {
        match (self.consumers_per_group, self.catch_up_seconds) {
            (Some(consumers), Some(seconds)) => format!(
                "Consumers in each group: {consumers}. After an hour's outage, with one node lost, they catch up in {} min.",
                figure(seconds / 60.0)
            ),
            (Some(consumers), None) => {
                format!(
                    "Consumers in each group: {consumers}. They would never catch up after an outage."
                )
            }
            (None, _) => {
                "Consumers are not planned, since the run or the load has none.".to_owned()
            }
        }
    }

    /// What was measured, and what was assumed.
    pub(crate) fn grounds(&self) -> [(&'static str, String); 2] {
        let (measured, assumed) = (&self.measured, &self.assumed);
        let from_the_run = format!(
            "{} of payload (nodes: {}, replicas: {}), {:.2} wire bytes for each byte, {} for each consumer",
            byte_rate(measured.bytes_per_second),
            measured.nodes,
            measured.replication,
            measured.wire_per_payload,
            measured.consumer_bytes_per_second.map_or("nothing".to_owned(), byte_rate),
        );
        let from_the_user = format!(
            "{} of payload and {} times that at the peak, kept {} days; {} of each link; load spread evenly",
            byte_rate(assumed.bytes_per_second),
            assumed.peak_factor,
            figure(assumed.keep_seconds / 86_400.0),
            percent(LINK_EFFICIENCY),
        );
        [("measured", from_the_run), ("assumed", from_the_user)]
    }
}

impl std::fmt::Display for Plan {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(out, "{}\n{}", self.conclusion(), self.about_consumers())?;
        self.caveats.iter().try_for_each(|caveat| writeln!(out, "warning: {caveat}"))?;
        writeln!(out, "\n  resource     nodes  arithmetic; {}", Self::ROUNDING)?;
        for Need { resource, nodes, arithmetic } in &self.needs {
            writeln!(out, "  {resource:<12}{nodes:>6}  {arithmetic}")?;
        }
        writeln!(out)?;
        self.grounds().iter().try_for_each(|(kind, text)| writeln!(out, "  {kind:<10}{text}"))
    }
}
