//! The table of names: which metrics of an endpoint make which figure.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use linerate_results::ScrapedUnit;
use linerate_settings::toml_file;
use prometheus_parse::Labels;
use regex::Regex;
use rustc_hash::FxHashMap;
use serde::Deserialize;

const BUILT_IN: &str = include_str!("../../scrape-names.toml");
const FIGURES_MAX: usize = 48;

#[derive(Default)]
pub(super) struct Names {
    pub(super) figures: Vec<Figure>,
    /// By a metric's [`plain_name`].
    sources: FxHashMap<String, Vec<SourceIndex>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SourceIndex {
    pub(super) figure: usize,
    pub(super) source: usize,
}

pub(super) struct Figure {
    pub(super) name: String,
    pub(super) title: String,
    pub(super) unit: ScrapedUnit,
    /// The first that an endpoint has is used.
    pub(super) sources: Vec<Source>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Section {
    title: Option<String>,
    unit: Option<ScrapedUnit>,
    from: Vec<Source>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Source {
    pub(super) metric: String,
    #[serde(default)]
    labels: FxHashMap<String, Pattern>,
    /// It is a counter, whose rise in a second is wanted.
    #[serde(default)]
    pub(super) rate: bool,
    #[serde(default)]
    combine: Combine,
    scale: Option<f64>,
    /// It gives the idle share, and the busy one is wanted.
    #[serde(default)]
    idle: bool,
}

/// As in Prometheus, it must match all of a label, and one that is absent is empty.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Pattern(Regex);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let regex = Regex::new(&format!("^(?:{text})$"));
        regex.map(Self).map_err(|_| format!("`{text}` is not a regular expression"))
    }
}

/// How the series that match become one value.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Combine {
    #[default]
    Sum,
    Mean,
    Max,
}

impl Source {
    pub(super) fn matches(&self, labels: &Labels) -> bool {
        let mut wanted = self.labels.iter();
        wanted.all(|(name, pattern)| pattern.0.is_match(labels.get(name).unwrap_or_default()))
    }

    /// `values` has each series' value, or its rate.
    pub(super) fn value(&self, values: &[f64]) -> Option<f64> {
        let sum = values.iter().copied().reduce(|sum, more| sum + more)?;
        let combined = match self.combine {
            Combine::Sum => sum,
            Combine::Mean => sum / values.len() as f64,
            Combine::Max => values.iter().copied().fold(f64::MIN, f64::max),
        };
        let scaled = combined * self.scale.unwrap_or(1.0);
        Some(if self.idle { (1.0 - scaled).clamp(0.0, 1.0) } else { scaled })
    }
}

/// Exporters and their versions differ in letter case, in underscores and in a last `_total`.
fn plain_name(metric: &str, plain: &mut String) {
    let letters = metric.strip_suffix("_total").unwrap_or(metric).chars();
    plain.clear();
    plain.extend(letters.filter(|letter| *letter != '_').map(|letter| letter.to_ascii_lowercase()));
}

impl Names {
    /// The built-in table, with the user's `file` before it.
    pub(super) fn load(file: Option<&Path>) -> Result<Self> {
        let mut names = Self::default();
        names.extend(BUILT_IN).expect("the built-in table is valid");
        if let Some(path) = file {
            let text = toml_file::read(path)?;
            names.extend(&text).map_err(|error| anyhow!("{}: {error}", path.display()))?;
        }
        for (figure, Figure { sources, .. }) in names.figures.iter().enumerate() {
            for (source, Source { metric, .. }) in sources.iter().enumerate() {
                let mut plain = String::new();
                plain_name(metric, &mut plain);
                names.sources.entry(plain).or_default().push(SourceIndex { figure, source });
            }
        }
        Ok(names)
    }

    fn extend(&mut self, text: &str) -> Result<()> {
        for (name, section) in toml_file::table(text)? {
            let Section { title, unit, from } = section.try_into().map_err(|error: toml::de::Error| {
                anyhow!(
                    "in `{name}`: {}; write a section [{name}] with a line like from = [{{ metric = \"NAME\" }}]",
                    error.message()
                )
            })?;
            match self.figures.iter_mut().find(|known| known.name.eq_ignore_ascii_case(&name)) {
                Some(known) => {
                    ensure!(
                        unit.is_none_or(|unit| unit == known.unit),
                        "`{name}` is a built-in figure with another unit; leave `unit` out, and convert with `scale`"
                    );
                    known.title = title.unwrap_or_else(|| known.title.clone());
                    known.sources.splice(..0, from);
                }
                None => self.figures.push(Figure {
                    title: title.unwrap_or_else(|| name.clone()),
                    name,
                    unit: unit.unwrap_or_default(),
                    sources: from,
                }),
            }
            ensure!(
                self.figures.len() <= FIGURES_MAX,
                "it makes over {FIGURES_MAX} figures with the built-in ones; leave some out"
            );
        }
        Ok(())
    }

    /// The sources that read `metric`. `scratch` saves an allocation for each line of a page.
    pub(super) fn sources_of(&self, metric: &str, scratch: &mut String) -> &[SourceIndex] {
        plain_name(metric, scratch);
        self.sources.get(scratch).map_or(&[], Vec::as_slice)
    }

    pub(super) fn source(&self, index: SourceIndex) -> &Source {
        &self.figures[index.figure].sources[index.source]
    }
}
