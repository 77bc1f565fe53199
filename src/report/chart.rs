//! The report's charts, drawn by plotters as SVG that stands alone when it is saved.

use anyhow::Result;
use maud::{Markup, PreEscaped, html};
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

const WIDTH: u32 = 940;
const LINE: u32 = 22;
/// plotters sizes text in its own way: this comes out as about 13 pixels, and a character as under `CHARACTER` wide.
const FONT: (&str, u32) = ("sans-serif", 16);
const CHARACTER: u32 = 8;
const GRID: RGBColor = RGBColor(226, 230, 234);
const INK: RGBColor = RGBColor(73, 82, 92);

/// Okabe and Ito's colours, which colour-blind readers can tell apart, and four more.
pub const COLOURS: [u32; 12] = [
    0x0072b2, 0xe69f00, 0x009e73, 0xd55e00, 0x56b4e9, 0xcc79a7, 0xf0e442, 0x999999, 0x332288, 0x882255, 0x999933,
    0x222222,
];

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

/// A name, and a value for each category.
pub type Series = (String, Vec<Option<f64>>);

fn colour(index: usize) -> RGBColor {
    let [_, red, green, blue] = COLOURS[index % COLOURS.len()].to_be_bytes();
    RGBColor(red, green, blue)
}

fn text(across: HPos, down: VPos) -> TextStyle<'static> {
    TextStyle::from(FONT).pos(Pos::new(across, down))
}

fn width_of(label: &str) -> u32 {
    CHARACTER * label.chars().count() as u32
}

/// A label cut to a width in pixels.
fn fit(label: &str, pixels: u32) -> String {
    let room = (pixels / CHARACTER).max(2) as usize;
    if label.chars().count() <= room {
        label.into()
    } else {
        label.chars().take(room - 1).chain(['\u{2026}']).collect()
    }
}

/// A number on an axis.
fn tick(value: &f64) -> String {
    let (size, suffix) =
        [(1e9, "G"), (1e6, "M"), (1e3, "k")].into_iter().find(|(size, _)| *value >= *size).unwrap_or((1.0, ""));
    format!("{}{suffix}", (value / size * 1e6).round() / 1e6)
}

/// Draws a chart under a legend, and adds a link that saves it as `NAME.svg`.
fn figure(name: &str, height: u32, legend: &[&str], draw: impl FnOnce(&Area) -> Result<()>) -> Result<Markup> {
    let (mut x, mut lines) = (WIDTH, 0);
    let place = |label: &&str| {
        let (label, width) = (fit(label, WIDTH / 2), width_of(label).min(WIDTH / 2) + 40);
        if x + width > WIDTH {
            (x, lines) = (0, lines + 1);
        }
        x += width;
        (label, (x - width) as i32, (lines * LINE - LINE / 2) as i32)
    };
    let keys: Vec<_> = legend.iter().map(place).collect();
    let mut svg = String::new();
    {
        let whole = SVGBackend::with_string(&mut svg, (WIDTH, height + lines * LINE)).into_drawing_area();
        for (index, (label, x, y)) in keys.into_iter().enumerate() {
            whole.draw(&Rectangle::new([(x, y - 6), (x + 12, y + 6)], colour(index).filled()))?;
            whole.draw_text(&label, &text(HPos::Left, VPos::Center), (x + 17, y))?;
        }
        draw(&whole.margin(lines * LINE + 8, 0, 0, 20))?;
        whole.present()?;
    }
    // XML has no way to write a control character.
    svg.retain(|c| c == '\n' || !c.is_control());
    let escape = |byte: u8| {
        if byte.is_ascii_alphanumeric() || b" -./=".contains(&byte) {
            (byte as char).into()
        } else {
            format!("%{byte:02x}")
        }
    };
    let address = format!("data:image/svg+xml,{}", svg.bytes().map(escape).collect::<String>());
    Ok(
        html! { figure { (PreEscaped(svg)) figcaption { a href=(address) download={ (name) ".svg" } { "Save as SVG" } } } },
    )
}

fn names(series: &[Series]) -> Vec<&str> {
    series.iter().map(|(name, _)| &**name).filter(|name| !name.is_empty()).collect()
}

/// A horizontal bar for each category, with the series end to end.
pub fn stacked_bars(name: &str, axis: &str, categories: &[String], series: &[Series]) -> Result<Markup> {
    let value = |series: &Series, category: usize| series.1[category].unwrap_or(0.0);
    let lengths = (0..categories.len()).map(|category| series.iter().map(|series| value(series, category)).sum());
    let longest = lengths.fold(f64::MIN_POSITIVE, f64::max);
    let margin = categories.iter().map(|label| width_of(label) + 12).max().unwrap_or(0).min(WIDTH / 2);
    figure(name, 56 + 26 * categories.len() as u32, &names(series), |area| {
        let mut builder = ChartBuilder::on(area);
        builder.x_label_area_size(44).margin_left(margin);
        let mut chart = builder.build_cartesian_2d(0.0..longest * 1.001, categories.len() as f64..0.0)?;
        let mut mesh = chart.configure_mesh();
        mesh.disable_y_mesh().max_light_lines(0).bold_line_style(GRID).axis_style(INK).label_style(FONT);
        mesh.x_desc(axis).x_label_formatter(&tick).draw()?;
        for (category, label) in categories.iter().enumerate() {
            let (y, mut x) = (category as f64, 0.0);
            let label = Text::new(fit(label, margin - 12), (-8, 0), text(HPos::Right, VPos::Center));
            chart.plotting_area().draw(&(EmptyElement::at((0.0, y + 0.5)) + label))?;
            for (index, length) in
                series.iter().map(|series| value(series, category)).enumerate().filter(|(_, length)| *length > 0.0)
            {
                chart
                    .plotting_area()
                    .draw(&Rectangle::new([(x, y + 0.15), (x + length, y + 0.85)], colour(index).filled()))?;
                x += length;
            }
        }
        Ok(())
    })
}

/// A group of upright bars for each category, and a line at 1.
pub fn ratios(name: &str, axis: &str, categories: &[String], series: &[Series]) -> Result<Markup> {
    let tallest = series.iter().flat_map(|(_, values)| values).flatten().copied().fold(1.0, f64::max);
    let (count, step) = (categories.len() as f64, 0.8 / series.len() as f64);
    figure(name, 320, &names(series), |area| {
        let mut chart = ChartBuilder::on(area)
            .y_label_area_size(60)
            .margin_bottom(28)
            .build_cartesian_2d(0.0..count, 0.0..tallest * 1.08)?;
        let mut mesh = chart.configure_mesh();
        mesh.disable_x_mesh().max_light_lines(0).bold_line_style(GRID).axis_style(INK).label_style(FONT);
        mesh.y_desc(axis).y_label_formatter(&tick).draw()?;
        for (category, label) in categories.iter().enumerate() {
            let label = Text::new(fit(label, (WIDTH - 80) / count as u32), (0, 8), text(HPos::Center, VPos::Top));
            chart.plotting_area().draw(&(EmptyElement::at((category as f64 + 0.5, 0.0)) + label))?;
            chart.draw_series(series.iter().enumerate().filter_map(|(index, (_, values))| {
                let x = category as f64 + 0.1 + step * index as f64;
                Some(Rectangle::new([(x, 0.0), (x + 0.9 * step, values[category]?)], colour(index).filled()))
            }))?;
        }
        chart.draw_series(LineSeries::new([(0.0, 1.0), (count, 1.0)], INK))?;
        Ok(())
    })
}

/// Named points on logarithmic axes, under a roof that rises with `slope` until it reaches `peak`.
pub fn roofline(axes: [&str; 2], slope: f64, peak: f64, points: &[(&str, f64, f64)]) -> Result<Markup> {
    let ridge = peak / slope;
    let (left, right) = points
        .iter()
        .fold((ridge / 10.0, ridge * 10.0), |(low, high), &(_, x, _)| (low.min(x / 2.0), high.max(x * 2.0)));
    let floor = points.iter().fold(left * slope, |low, &(.., y)| low.min(y / 2.0));
    figure("roofline", 340, &points.iter().map(|point| point.0).collect::<Vec<_>>(), |area| {
        let mut builder = ChartBuilder::on(area);
        builder.x_label_area_size(44).y_label_area_size(70);
        let mut chart = builder.build_cartesian_2d((left..right).log_scale(), (floor..peak * 2.0).log_scale())?;
        let mut mesh = chart.configure_mesh();
        mesh.max_light_lines(0).bold_line_style(GRID).axis_style(INK).label_style(FONT);
        mesh.x_desc(axes[0]).y_desc(axes[1]).x_label_formatter(&tick).y_label_formatter(&tick).draw()?;
        chart
            .draw_series(LineSeries::new([(left, left * slope), (ridge, peak), (right, peak)], INK.stroke_width(2)))?;
        chart.draw_series(
            points.iter().enumerate().map(|(index, &(_, x, y))| Circle::new((x, y), 6, colour(index).filled())),
        )?;
        Ok(())
    })
}

/// A stretch of the x axis with one value.
pub struct Span {
    pub from: f64,
    pub to: f64,
    pub value: f64,
    /// An index into the legend.
    pub series: usize,
}

/// The area under a value that changes in steps.
pub fn steps(name: &str, axes: [&str; 2], legend: &[&str], spans: &[Span]) -> Result<Markup> {
    let (end, top) = spans.iter().fold((1.0, 1.0), |(end, top), span| (span.to.max(end), span.value.max(top)));
    figure(name, 260, legend, |area| {
        let mut chart = ChartBuilder::on(area)
            .x_label_area_size(44)
            .y_label_area_size(70)
            .build_cartesian_2d(0.0..end, 0.0..top * 1.05)?;
        let mut mesh = chart.configure_mesh();
        mesh.disable_x_mesh().max_light_lines(0).bold_line_style(GRID).axis_style(INK).label_style(FONT);
        mesh.x_desc(axes[0]).y_desc(axes[1]).x_label_formatter(&tick).y_label_formatter(&tick).draw()?;
        chart.draw_series(
            spans
                .iter()
                .map(|span| Rectangle::new([(span.from, 0.0), (span.to, span.value)], colour(span.series).filled())),
        )?;
        Ok(())
    })
}
