//! From lines and axes to what the template draws.

use std::ops::Range;

use super::axis::Axis;
use super::hover::hovers;
use super::line::{Colour, GREY, Line, PALETTE, RED, Stroke};
use crate::report::page::{Block, Chart, LegendEntry, Shape, TimeScale};

/// The width and the height of the SVG, in its own units.
const GRID: f64 = 100_000.0;
const BAR_WIDTH: f64 = 0.8;

/// In the SVG's units, from its top left corner.
struct Position {
    x: u32,
    y: u32,
}

/// A patch of a heat map.
pub(crate) struct Cell {
    pub(crate) x: Range<f64>,
    pub(crate) y: Range<f64>,
    pub(crate) opacity_percent: u8,
}

pub(crate) struct Plot {
    pub(crate) x: Axis,
    pub(crate) y: Axis,
    /// Ranges of the x axis to grey out.
    pub(crate) shaded: Vec<Range<f64>>,
    /// Ranges of it in which an injected fault lasted.
    pub(crate) outages: Vec<Range<f64>>,
    pub(crate) outage_label: &'static str,
    pub(crate) cells: Vec<Cell>,
    /// What the pointer shows over the cells, as lines that are not drawn.
    pub(crate) cell_values: Option<(Axis, Vec<Line>)>,
    pub(crate) lines: Vec<Line>,
}

impl Plot {
    pub(crate) fn new(x: Axis, y: Axis, lines: Vec<Line>) -> Self {
        Self {
            x,
            y,
            shaded: Vec::new(),
            outages: Vec::new(),
            outage_label: "an injected fault",
            cells: Vec::new(),
            cell_values: None,
            lines,
        }
    }

    /// `None` if it has nothing to show.
    pub(crate) fn block(mut self, title: &str, note: &str) -> Option<Block> {
        self.lines.retain(|line| !line.points.is_empty());
        let has_lines = self.lines.iter().any(|line| !line.is_level);
        if !has_lines && self.cells.is_empty() {
            return None;
        }
        let entry =
            |class, colour, label: &str| LegendEntry { class, colour, label: label.to_owned() };
        let lines =
            self.lines.iter().map(|line| entry(line.stroke.class(), line.colour, &line.label));
        let outage = self.outages.first().map(|_| entry("outage", RED, self.outage_label));
        let mut shapes = self.background();
        shapes.extend(self.lines.iter().flat_map(|line| self.shapes_of(line)));
        Some(Block::Chart(Box::new(Chart {
            title: title.to_owned(),
            note: note.to_owned(),
            x_title: self.x.title.clone(),
            y_title: self.y.title.clone(),
            x_ticks: self.x.ticks(),
            y_ticks: self.y.ticks(),
            time_scale: (self.x.is_time() && has_lines).then(|| TimeScale {
                seconds: self.x.range.end,
                y: self.y.range.clone(),
                unit: self.y.unit().unwrap_or_default(),
            }),
            shapes,
            legend: lines.chain(outage).collect(),
            hovers: match &self.cell_values {
                Some((y, lines)) => hovers(&self.x, y, lines),
                None => hovers(&self.x, &self.y, &self.lines),
            },
        })))
    }

    fn position(&self, (x, y): (f64, f64)) -> Position {
        let on_grid = |share: f64| (GRID * share).round() as u32;
        Position { x: on_grid(self.x.share(x)), y: on_grid(1.0 - self.y.share(y)) }
    }

    fn rectangle(&self, x: &Range<f64>, y: &Range<f64>) -> String {
        let Position { x: left, y: bottom } = self.position((x.start, y.start));
        let Position { x: right, y: top } = self.position((x.end, y.end));
        format!("M{left} {bottom}V{top}H{right}V{bottom}z")
    }

    fn background(&self) -> Vec<Shape> {
        let bands = |class, colour: Colour, ranges: &[Range<f64>]| {
            let wide = ranges.iter().filter(|range| !range.is_empty());
            Shape::new(class, colour, wide.map(|x| self.rectangle(x, &self.y.range)).collect())
        };
        let mut shapes =
            vec![bands("shaded", GREY, &self.shaded), bands("outage", RED, &self.outages)];
        let mut cells = Vec::from_iter(&self.cells);
        cells.sort_by_key(|cell| cell.opacity_percent);
        shapes.extend(cells.chunk_by(|a, b| a.opacity_percent == b.opacity_percent).map(|alike| {
            let path = alike.iter().map(|cell| self.rectangle(&cell.x, &cell.y)).collect();
            Shape {
                opacity_percent: alike[0].opacity_percent,
                ..Shape::new("bars", PALETTE[0], path)
            }
        }));
        shapes.retain(|shape| !shape.path.is_empty());
        shapes
    }

    fn shapes_of(&self, line: &Line) -> Vec<Shape> {
        let Line { colour, stroke, points, .. } = line;
        let position = |point: &(f64, f64)| {
            let Position { x, y } = self.position(*point);
            format!("{x} {y}")
        };
        // A segment without length is a dot, since its ends are round.
        let dot = |point| format!("M{}h0", position(point));
        let dots = |class| Shape::new(class, colour, points.iter().map(dot).collect());
        let path = |stretch: &[(f64, f64)]| {
            format!("M{}", Vec::from_iter(stretch.iter().map(position)).join("L"))
        };
        let joined = Shape {
            label: Some(line.label.clone()),
            is_level: line.is_level,
            ..Shape::new(stroke.class(), colour, line.stretches().map(path).collect())
        };
        match stroke {
            Stroke::Rings => vec![dots("rings"), dots("ring-centres"), dots("dots")],
            Stroke::Bars => {
                let bar = |&(at, height): &(f64, f64)| {
                    self.rectangle(&(at - BAR_WIDTH / 2.0..at + BAR_WIDTH / 2.0), &(0.0..height))
                };
                vec![Shape::new("bars", colour, points.iter().map(bar).collect())]
            }
            Stroke::Marked => vec![joined, dots("dots")],
            Stroke::Bold | Stroke::Thin | Stroke::Dashed => {
                let alone = line.stretches().filter(|stretch| stretch.len() == 1).flatten();
                let alone = Shape::new("dots", colour, alone.map(dot).collect());
                [joined, alone].into_iter().filter(|shape| !shape.path.is_empty()).collect()
            }
        }
    }
}
