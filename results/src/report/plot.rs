//! Charts as inline SVG, once for a screen and once for a phone. plotters escapes their text.

use std::ops::Range;

use plotters::prelude::*;

use super::axis::Axis;
use super::line::{Line, Stroke};
use super::page::{Block, Chart, Hover};

/// Okabe and Ito's palette, whose colours colour-blind readers can tell apart.
pub(super) const PALETTE: [RGBColor; 6] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    RGBColor(213, 94, 0),
];
pub(super) const GREY: RGBColor = RGBColor(128, 128, 128);
/// In pixels: top, right, bottom, left. The page's style sheet places the hovers by them.
const MARGINS: [u32; 4] = [10, 24, 48, 72];
/// The sizes for a screen and for a phone, each with the number of ticks that fit on its x axis.
const SIZES: [((u32, u32), usize); 2] = [((880, 280), 9), ((400, 260), 4)];
const HOVERS_MAX: f64 = 120.0;

/// A patch of a heat map.
pub(super) struct Cell {
    pub(super) corners: [(f64, f64); 2],
    pub(super) opacity: f64,
}

pub(super) struct Plot {
    pub(super) x: Axis,
    pub(super) y: Axis,
    /// Ranges of the x axis to grey out.
    pub(super) shaded: Vec<Range<f64>>,
    pub(super) cells: Vec<Cell>,
    pub(super) lines: Vec<Line>,
}

impl Plot {
    pub(super) fn new(x: Axis, y: Axis, lines: Vec<Line>) -> Self {
        Self { x, y, shaded: Vec::new(), cells: Vec::new(), lines }
    }

    /// `None` if it has nothing to show.
    pub(super) fn block(mut self, title: &str, note: &str) -> Option<Block> {
        self.lines.retain(|line| !line.points.is_empty());
        self.lines.iter().any(|line| !line.is_level).then(|| {
            Block::Chart(Chart {
                title: title.to_owned(),
                note: note.to_owned(),
                svgs: SIZES.map(|(size, room)| {
                    let mut svg = String::new();
                    self.draw(&mut svg, size, room).expect("drawing into a string cannot fail");
                    svg
                }),
                legend: self.lines.iter().map(|line| (line.css(), line.label.clone())).collect(),
                hovers: self.hovers(),
            })
        })
    }

    fn hovers(&self) -> Vec<Hover> {
        let Range { start, end } = self.x.range;
        let near = (end - start) / HOVERS_MAX;
        let varying = self.lines.iter().filter(|line| !line.is_level);
        let mut stops =
            Vec::from_iter(varying.flat_map(|line| &line.points).map(|(x, _)| x.clamp(start, end)));
        stops.sort_by(f64::total_cmp);
        stops.dedup_by(|later, kept| *later - *kept < near);
        let edges = Vec::from_iter(
            [start]
                .into_iter()
                .chain(stops.windows(2).map(|pair| pair[0].midpoint(pair[1])))
                .chain([end]),
        );
        let column = |(stop, edges): (&f64, &[f64])| {
            let value = |line: &Line| {
                let distance = |(x, _): &&(f64, f64)| (x - stop).abs();
                let nearest =
                    line.points.iter().min_by(|a, b| distance(a).total_cmp(&distance(b)))?;
                (line.is_level || distance(&nearest) < near).then(|| match line.stroke {
                    Stroke::Verticals => line.label.clone(),
                    _ => format!("{}: {}", line.label, self.y.value(nearest.1)),
                })
            };
            Hover {
                width_percent: 100.0 * (edges[1] - edges[0]) / (end - start),
                is_on_the_right: *stop > start.midpoint(end),
                heading: self.x.value(*stop),
                values: self.lines.iter().filter_map(value).collect(),
            }
        };
        stops.iter().zip(edges.windows(2)).map(column).collect()
    }

    fn draw(
        &self,
        svg: &mut String,
        size: (u32, u32),
        room: usize,
    ) -> Result<(), Box<dyn std::error::Error>> {
        let (Self { x, y, .. }, [top, right, bottom, left]) = (self, MARGINS);
        let area = SVGBackend::with_string(svg, size).into_drawing_area();
        let mut chart = ChartBuilder::on(&area)
            .margin_top(top)
            .margin_right(right)
            .x_label_area_size(bottom)
            .y_label_area_size(left)
            .build_cartesian_2d(x.range.clone(), y.range.clone())?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(GREY.mix(0.2))
            .axis_style(GREY)
            .label_style(("sans-serif", 16))
            .x_desc(&x.title)
            .y_desc(&y.title)
            .x_labels(x.ticks_max(room))
            .y_labels(y.ticks_max(8))
            .x_label_formatter(&|at| x.tick(*at))
            .y_label_formatter(&|at| y.tick(*at))
            .draw()?;
        let shade = |range: &Range<f64>| {
            Rectangle::new(
                [(range.start, y.range.start), (range.end, y.range.end)],
                GREY.mix(0.13).filled(),
            )
        };
        chart.draw_series(self.shaded.iter().filter(|range| !range.is_empty()).map(shade))?;
        chart.draw_series(
            self.cells
                .iter()
                .map(|cell| Rectangle::new(cell.corners, PALETTE[0].mix(cell.opacity).filled())),
        )?;
        for line in &self.lines {
            let (points, bold) = (line.points.iter().copied(), line.colour.stroke_width(2));
            match line.stroke {
                Stroke::Rings => {
                    chart.draw_series(points.map(|point| Circle::new(point, 8, bold)))?
                }
                Stroke::Verticals => chart.draw_series(points.map(|(at, _)| {
                    PathElement::new([(at, y.range.start), (at, y.range.end)], line.colour)
                }))?,
                Stroke::Bars => chart.draw_series(points.map(|(at, height)| {
                    Rectangle::new([(at - 0.4, 0.0), (at + 0.4, height)], bold.filled())
                }))?,
                _ if line.points.len() == 1 => {
                    chart.draw_series(points.map(|point| Circle::new(point, 3, bold.filled())))?
                }
                Stroke::Bold => chart.draw_series(LineSeries::new(points, bold))?,
                Stroke::Marked => {
                    chart.draw_series(LineSeries::new(points, bold.filled()).point_size(3))?
                }
                Stroke::Thin => chart.draw_series(LineSeries::new(points, line.colour))?,
                Stroke::Dashed => chart.draw_series(DashedLineSeries::new(points, 6, 5, bold))?,
            };
        }
        Ok(area.present()?)
    }
}
