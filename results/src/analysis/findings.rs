//! What is found out about a run's consumers and groups once the run itself has been judged.

use crate::schema::{RunResult, Verdict};

#[derive(Default)]
pub(super) struct Findings {
    /// Sentences to go before the conclusion.
    pub(super) leads: Vec<String>,
    /// Sentences to go before the diagnosis.
    pub(super) summaries: Vec<String>,
    /// A consumer or a group was at its limit, or its state is unknown.
    pub(super) shows_trouble: bool,
}

impl Findings {
    pub(super) fn add(&mut self, other: Self) {
        self.leads.extend(other.leads);
        self.summaries.extend(other.summaries);
        self.shows_trouble |= other.shows_trouble;
    }

    /// Puts the findings before the conclusion and the diagnosis of `run`.
    pub(super) fn put_first(self, run: &mut RunResult) {
        let Self { mut leads, mut summaries, shows_trouble } = self;
        if run.verdict == Verdict::Pass {
            leads.push(std::mem::take(&mut run.conclusion));
            run.conclusion = leads.join(" ").trim().to_owned();
        }
        if let Some(diagnosis) = &mut run.diagnosis {
            // Beside a finding of trouble, "no bottleneck showed" would read as if all were well.
            if diagnosis.bottleneck.is_some() || !shows_trouble {
                summaries.push(std::mem::take(&mut diagnosis.summary));
            }
            diagnosis.summary = summaries.join(" ").trim().to_owned();
        }
    }
}
