//! Line charts as inline SVG. No user's text goes into one: labels are numbers with units.

use std::ops::Range;

use plotters::prelude::*;

const SIZE: (u32, u32) = (880, 280);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stroke {
    Bold,
    Thin,
    Dashed,
}

pub(super) struct Line {
    pub(super) label: String,
    pub(super) colour: RGBColor,
    pub(super) stroke: Stroke,
    pub(super) points: Vec<(f64, f64)>,
}

impl Line {
    pub(super) fn css(&self) -> String {
        let RGBColor(red, green, blue) = self.colour;
        let stroke = match self.stroke {
            Stroke::Bold => "3px solid",
            Stroke::Thin => "1px solid",
            Stroke::Dashed => "2px dashed",
        };
        format!("border-top: {stroke} rgb({red} {green} {blue})")
    }
}

pub(super) struct Axis {
    pub(super) title: &'static str,
    pub(super) range: Range<f64>,
    pub(super) ticks_max: usize,
    pub(super) label: fn(&f64) -> String,
}

/// `shaded` are stretches of the x axis to grey out.
pub(super) fn draw(x: &Axis, y: &Axis, shaded: &[Range<f64>], lines: &[Line]) -> String {
    let mut svg = String::new();
    draw_into(&mut svg, x, y, shaded, lines).expect("drawing into a string cannot fail");
    svg
}

fn draw_into(
    svg: &mut String,
    x: &Axis,
    y: &Axis,
    shaded: &[Range<f64>],
    lines: &[Line],
) -> Result<(), Box<dyn std::error::Error>> {
    let grey = RGBColor(128, 128, 128);
    let area = SVGBackend::with_string(svg, SIZE).into_drawing_area();
    let mut chart = ChartBuilder::on(&area)
        .margin(10)
        .margin_right(30)
        .x_label_area_size(44)
        .y_label_area_size(96)
        .build_cartesian_2d(x.range.clone(), y.range.clone())?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(grey.mix(0.2))
        .axis_style(grey)
        .label_style(("sans-serif", 15))
        .x_desc(x.title)
        .y_desc(y.title)
        .x_labels(x.ticks_max)
        .y_labels(y.ticks_max)
        .x_label_formatter(&x.label)
        .y_label_formatter(&y.label)
        .draw()?;
    let shade = |stretch: &Range<f64>| {
        Rectangle::new(
            [(stretch.start, y.range.start), (stretch.end, y.range.end)],
            grey.mix(0.13).filled(),
        )
    };
    chart.draw_series(shaded.iter().filter(|stretch| !stretch.is_empty()).map(shade))?;
    for line in lines {
        let (points, bold) = (line.points.iter().copied(), line.colour.stroke_width(2));
        match line.stroke {
            _ if line.points.len() == 1 => {
                chart.draw_series(points.map(|point| Circle::new(point, 3, bold.filled())))?
            }
            Stroke::Bold => chart.draw_series(LineSeries::new(points, bold))?,
            Stroke::Thin => chart.draw_series(LineSeries::new(points, line.colour))?,
            Stroke::Dashed => chart.draw_series(DashedLineSeries::new(points, 6, 5, bold))?,
        };
    }
    Ok(area.present()?)
}
