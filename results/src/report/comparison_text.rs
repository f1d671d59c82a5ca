//! A comparison for people, and for the tools around a CI job.

use askama::Template;
use linerate_metrics::units::{figure, percent, printable};
use serde_json::{Map, Value, json};

use crate::analysis::compare::{Comparison, Judgement, Row};
use crate::analysis::metric::median;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Terminal,
    Markdown,
    Junit,
    Bencher,
    /// For github-action-benchmark, which takes one direction in each file.
    Github {
        is_more_better: bool,
    },
}

#[derive(Template)]
#[template(path = "junit.xml")]
struct Junit<'a> {
    name: String,
    /// Each case's name, its XML element if it did not pass, and its message.
    cases: Vec<(&'a str, Option<&'static str>, String)>,
}

impl Judgement {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Better => "better",
            Self::Same => "same",
            Self::Worse => "worse",
            Self::Inconclusive => "inconclusive",
        }
    }
}

/// The change between two runs is the ratio of these means.
fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

impl Row {
    pub(crate) const HEADER: [&str; 5] = ["metric", "base", "new", "change (99% interval)", ""];

    pub(crate) fn cells(&self) -> [String; 5] {
        let [base, new] = [&self.base, &self.new]
            .map(|values| format!("{} {}", figure(geometric_mean(values)), self.metric.unit));
        let signed = |share: f64| format!("{:+.1}%", 100.0 * share);
        let interval =
            self.interval.map(|[low, high]| format!(" ({} to {})", signed(low), signed(high)));
        let change = signed(self.change) + &interval.unwrap_or_default();
        [self.metric.name.to_owned(), base, new, change, self.judgement.word().to_owned()]
    }

    /// The new run's lowest, median and highest.
    fn range(&self) -> [f64; 3] {
        [
            self.new[0],
            median(self.new.iter().copied()).expect("a row has values"),
            self.new[self.new.len() - 1],
        ]
    }
}

impl Comparison {
    pub fn render(&self, format: Format) -> String {
        let table =
            std::iter::once(Row::HEADER.map(str::to_owned)).chain(self.rows.iter().map(Row::cells));
        let notes = self.fault.iter().chain(&self.warnings).map(|note| printable(note));
        let word = self.judgement().word();
        let title = format!(
            "{}: {word}, at a threshold of {}",
            printable(&self.name),
            percent(self.threshold)
        );
        let lines = match format {
            Format::Terminal => {
                let rows = table.map(|[name, base, new, change, word]| {
                    format!("  {name:<15}{base:>13}{new:>13}  {change:<30} {word}")
                });
                Vec::from_iter([title].into_iter().chain(notes).chain([String::new()]).chain(rows))
            }
            Format::Markdown => {
                let mut rows =
                    Vec::from_iter(table.map(|cells| format!("| {} |", cells.join(" | "))));
                rows.insert(1, "|---|--:|--:|--:|---|".to_owned());
                let notes = notes.map(|note| format!("{}\n", escape_markdown(&note)));
                Vec::from_iter(
                    [format!("### {}\n", escape_markdown(&title))]
                        .into_iter()
                        .chain(notes)
                        .chain(rows),
                )
            }
            Format::Junit => vec![self.junit()],
            Format::Bencher => {
                let measures = Map::from_iter(self.rows.iter().map(|row| {
                    let [lower, value, upper] = row.range();
                    let slug = row.metric.name.to_lowercase().replace(' ', "-");
                    (slug, json!({"value": value, "lower_value": lower, "upper_value": upper}))
                }));
                vec![format!("{:#}", json!({self.name.as_str(): measures}))]
            }
            Format::Github { is_more_better } => {
                let rows =
                    self.rows.iter().filter(|row| row.metric.is_more_better == is_more_better);
                let entries = rows.map(|row| {
                    let [lower, value, upper] = row.range();
                    json!({
                        "name": format!("{}: {}", self.name, row.metric.name),
                        "unit": row.metric.unit,
                        "value": value,
                        "range": format!("± {}", figure((upper - lower) / 2.0)),
                        "extra": format!("{} trials", row.new.len()),
                    })
                });
                vec![format!("{:#}", Value::from_iter(entries))]
            }
        };
        lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
    }

    fn junit(&self) -> String {
        let records = (
            "the run",
            self.fault.as_ref().map(|_| "failure"),
            printable(self.fault.as_deref().unwrap_or("it passed")),
        );
        let metrics = self.rows.iter().map(|row| {
            let element = match row.judgement {
                Judgement::Worse => Some("failure"),
                Judgement::Inconclusive => Some("skipped"),
                Judgement::Better | Judgement::Same => None,
            };
            let [_, base, new, change, word] = row.cells();
            (row.metric.name, element, format!("{word}: from {base} to {new}, {change}"))
        });
        let suite = Junit {
            name: printable(&self.name),
            cases: [records].into_iter().chain(metrics).collect(),
        };
        suite.render().expect("writing to a string cannot fail")
    }
}

fn escape_markdown(text: &str) -> String {
    let escape =
        |letter: char| letter.is_ascii_punctuation().then_some('\\').into_iter().chain([letter]);
    text.chars().flat_map(escape).collect()
}
