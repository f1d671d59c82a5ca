//! One series of points in a chart, and how it is drawn.

use std::ops::Range;

use plotters::style::RGBColor;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stroke {
    Bold,
    Thin,
    Dashed,
    /// A line with its points marked.
    Marked,
    /// A large ring around each point.
    Rings,
    /// A line from the bottom to the top, at each point.
    Verticals,
    /// Bars, for an axis of names.
    Bars,
}

pub(super) struct Line {
    pub(super) label: String,
    pub(super) colour: RGBColor,
    pub(super) stroke: Stroke,
    pub(super) points: Vec<(f64, f64)>,
    /// A horizontal reference line across the whole chart.
    pub(super) is_level: bool,
}

impl Line {
    pub(super) fn new(
        label: impl Into<String>,
        colour: RGBColor,
        stroke: Stroke,
        points: impl Iterator<Item = (f64, f64)>,
    ) -> Self {
        let points = points.filter(|(x, y)| x.is_finite() && y.is_finite()).collect();
        Self { label: label.into(), colour, stroke, points, is_level: false }
    }

    pub(super) fn level(label: &str, colour: RGBColor, along: &Range<f64>, value: f64) -> Self {
        let ends = [along.start, along.end].map(|x| (x, value));
        Self { is_level: true, ..Self::new(label, colour, Stroke::Dashed, ends.into_iter()) }
    }

    pub(super) fn css(&self) -> String {
        let RGBColor(red, green, blue) = self.colour;
        let shape = match self.stroke {
            Stroke::Bold | Stroke::Marked => "border-top: 3px solid",
            Stroke::Thin => "border-top: 1px solid",
            Stroke::Dashed => "border-top: 2px dashed",
            Stroke::Rings => "width: .6rem; height: .6rem; border-radius: 50%; border: 2px solid",
            Stroke::Verticals => "width: 0; height: .8rem; border-left: 1px solid",
            Stroke::Bars => "border-top: .7rem solid",
        };
        format!("{shape} rgb({red} {green} {blue})")
    }
}
