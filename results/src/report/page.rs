//! What every page is made of. The template escapes all text.

use askama::Template;

use crate::schema::Verdict;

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
    pub(super) label: String,
    pub(super) value: String,
    pub(super) detail: String,
}

pub(super) enum Block {
    Heading(String),
    Chart(Chart),
    Table(Table),
    /// Short lists, side by side where there is room.
    Facts(Vec<(&'static str, Facts)>),
    Command(&'static str, String),
}

pub(super) struct Chart {
    pub(super) title: String,
    pub(super) note: String,
    pub(super) svgs: [String; 2],
    /// Each line's style and label.
    pub(super) legend: Vec<(String, String)>,
    pub(super) hovers: Vec<Hover>,
}

/// A column of the plot that shows its values when it is pointed at.
pub(super) struct Hover {
    pub(super) width_percent: f64,
    pub(super) is_on_the_right: bool,
    pub(super) heading: String,
    pub(super) values: Vec<String>,
}

pub(super) struct Table {
    title: String,
    note: String,
    header: Vec<String>,
    rows: Vec<Vec<String>>,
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
            has_prose: false,
        }
    }

    pub(super) fn with_prose(self) -> Self {
        Self { has_prose: true, ..self }
    }

    pub(super) fn block(self) -> Option<Block> {
        (!self.rows.is_empty()).then_some(Block::Table(self))
    }
}

impl Page {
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

/// A scenario's value as it would be typed.
pub(super) fn typed(value: &serde_json::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
