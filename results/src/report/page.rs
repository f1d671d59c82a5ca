//! What every page is made of. The template escapes all text.

use std::ops::Range;

use askama::Template;

use crate::schema::Verdict;

const ZOOM_SCRIPT: &str = include_str!("../../templates/zoom.js");

pub(super) type Facts = Vec<(String, String)>;

#[derive(Default, Template)]
#[template(path = "page.html")]
pub(super) struct Page {
    pub(super) title: String,
    /// A word before the title, and the verdict whose colour it has.
    pub(super) badge: Option<(&'static str, Verdict)>,
    pub(super) conclusions: Vec<String>,
    pub(super) byline: String,
    pub(super) faults: Vec<String>,
    pub(super) warnings: Vec<String>,
    pub(super) headlines: Vec<Headline>,
    pub(super) blocks: Vec<Block>,
}

pub(super) struct Headline {
    label: String,
    value: String,
    detail: String,
}

impl Headline {
    pub(super) fn new(label: impl Into<String>, value: String, detail: impl Into<String>) -> Self {
        Self { label: label.into(), value, detail: detail.into() }
    }

    /// Says which run it belongs to, on a page that is about several.
    pub(super) fn of_run(self, run: &str) -> Self {
        Self { label: format!("With {run}: {}", self.label), ..self }
    }
}

pub(crate) enum Block {
    Heading(String),
    Chart(Box<Chart>),
    Table(Table),
    /// Short lists, side by side where there is room.
    Facts(Vec<(&'static str, Facts)>),
    /// Sentences under a title.
    List(String, Vec<String>),
    Command(&'static str, String),
}

pub(crate) struct Chart {
    pub(super) title: String,
    pub(super) note: String,
    pub(super) x_title: String,
    pub(super) y_title: String,
    pub(super) x_ticks: Vec<Tick>,
    pub(super) y_ticks: Vec<Tick>,
    pub(super) time_scale: Option<TimeScale>,
    pub(super) shapes: Vec<Shape>,
    pub(super) legend: Vec<LegendEntry>,
    pub(super) hovers: Vec<Hover>,
}

impl Chart {
    /// Whether a phone has room for only every other label of the x axis.
    fn has_long_labels(&self) -> bool {
        const LETTERS_ON_A_PHONE: usize = 36;
        let ticks = &self.x_ticks;
        ticks.iter().any(|tick| tick.label.chars().count() * ticks.len() > LETTERS_ON_A_PHONE)
    }
}

pub(crate) struct Tick {
    pub(super) percent: f64,
    pub(super) label: String,
}

/// What the script needs to read a chart over time back from its shapes.
pub(super) struct TimeScale {
    pub(super) seconds: f64,
    pub(super) y: Range<f64>,
    /// Empty for latencies, whose axis is in powers of ten of a microsecond.
    pub(super) unit: &'static str,
}

/// An SVG path.
pub(super) struct Shape {
    pub(super) class: &'static str,
    pub(super) colour: &'static str,
    pub(super) path: String,
    pub(super) opacity_percent: u8,
    /// Only a line has one.
    pub(super) label: Option<String>,
    pub(super) is_level: bool,
}

impl Shape {
    pub(super) fn new(class: &'static str, colour: &'static str, path: String) -> Self {
        Self { class, colour, path, opacity_percent: 100, label: None, is_level: false }
    }
}

pub(super) struct LegendEntry {
    pub(super) class: &'static str,
    pub(super) colour: &'static str,
    pub(super) label: String,
}

/// A column of the plot that shows its values when it is pointed at.
pub(super) struct Hover {
    pub(super) width_percent: f64,
    pub(super) is_on_the_right: bool,
    pub(super) heading: String,
    pub(super) values: Vec<String>,
}

pub(crate) struct Table {
    title: String,
    note: String,
    header: Vec<String>,
    rows: Vec<Vec<String>>,
    /// For each row, the relative path to which its first cell leads.
    links: Vec<Option<String>>,
    /// The last column holds sentences, not figures.
    has_prose: bool,
}

impl Table {
    pub(super) fn new<R: Into<Vec<String>>>(
        title: &str,
        note: &str,
        header: &[impl ToString],
        rows: impl IntoIterator<Item = R>,
    ) -> Self {
        Self {
            title: title.to_owned(),
            note: note.to_owned(),
            header: header.iter().map(ToString::to_string).collect(),
            rows: rows.into_iter().map(Into::into).collect(),
            links: Vec::new(),
            has_prose: false,
        }
    }

    pub(super) fn with_prose(self) -> Self {
        Self { has_prose: true, ..self }
    }

    pub(super) fn with_links(self, links: impl Iterator<Item = Option<String>>) -> Self {
        Self { links: links.collect(), ..self }
    }

    fn link(&self, row: &usize) -> Option<&String> {
        self.links.get(*row)?.as_ref()
    }

    pub(super) fn block(self) -> Option<Block> {
        (!self.rows.is_empty()).then_some(Block::Table(self))
    }
}

impl Page {
    /// The script, if the page has a chart over time.
    fn script(&self) -> Option<&'static str> {
        let is_over_time =
            |block: &Block| matches!(block, Block::Chart(chart) if chart.time_scale.is_some());
        self.blocks.iter().any(is_over_time).then_some(ZOOM_SCRIPT)
    }

    pub(super) fn html(&self) -> String {
        self.render().expect("writing to a string cannot fail")
    }
}

/// Rows without a value are left out.
pub(super) fn facts<const N: usize>(rows: [(&str, Option<String>); N]) -> Facts {
    rows.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
}

/// A cell for what may not have been measured.
pub(super) fn or_dash(text: Option<String>) -> String {
    text.unwrap_or_else(|| "–".to_owned())
}
