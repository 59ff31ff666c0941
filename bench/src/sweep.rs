//! Server time against the number of clients.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use bench_driver::{Metric, TICK};
use plotters::prelude::*;

use crate::plan::{Case, Library, name};
use crate::report::show;
use crate::results::Results;

const FONT: &str = "sans-serif";
/// By library; they stay apart for colour-blind readers.
const COLOURS: [RGBColor; 3] = [RGBColor(0, 114, 178), RGBColor(213, 94, 0), RGBColor(0, 158, 115)];

/// The numbers of clients to try.
pub fn points(most: Option<u32>) -> impl Iterator<Item = u32> {
    let most = most.unwrap_or(5_000);
    [10, 20, 50, 100, 200, 500, 1_000, 2_000, 5_000].into_iter().filter(move |&clients| clients < most).chain([most])
}

/// Draws a panel for each case, with a line for each library, on the same logarithmic axes.
pub fn plot(results: &Results, path: &Path) -> Result<()> {
    let mut panels = BTreeMap::<Case, BTreeMap<Library, Vec<(f64, f64)>>>::new();
    for measurement in &results.measurements {
        let run = &measurement.run;
        if let (Some(clients), Some(&time)) = (run.point, measurement.figures.get(&Metric::ServerTime)) {
            panels.entry(run.case).or_default().entry(run.library).or_default().push((clients.into(), time));
        }
    }
    ensure!(!panels.is_empty(), "no server time was measured, so there is nothing to plot");
    let tick = TICK.as_secs_f64();
    let all = || panels.values().flat_map(BTreeMap::values).flatten();
    let (fewest, most) = all().fold((f64::MAX, 0.0_f64), |(low, high), &(x, _)| (low.min(x), high.max(x)));
    let (quickest, slowest) = all().fold((tick, tick), |(low, high), &(_, y)| (low.min(y), high.max(y)));

    let page = SVGBackend::new(path, (480 * panels.len() as u32, 400)).into_drawing_area();
    page.fill(&WHITE)?;
    for (area, (&case, lines)) in page.split_evenly((1, panels.len())).iter().zip(&panels) {
        let mut chart = ChartBuilder::on(area)
            .caption(format!("{}: server time per tick", name(case)), (FONT, 18))
            .margin(16)
            .x_label_area_size(40)
            .y_label_area_size(60)
            .build_cartesian_2d((fewest / 1.2..most * 1.2).log_scale(), (quickest / 2.0..slowest * 2.0).log_scale())?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .label_style((FONT, 14))
            .x_desc("clients")
            .x_label_formatter(&|clients| format!("{clients:.0}"))
            .y_label_formatter(&|&time| {
                show(Metric::ServerTime, time * (1.0 + 1e-9)).replace(".00", "").replace(".0", "")
            })
            .draw()?;
        let limit = ("the whole tick".to_owned(), RGBColor(130, 130, 130), 0, vec![(fewest, tick), (most, tick)]);
        let lines = lines
            .iter()
            .map(|(&library, points)| (name(library), COLOURS[library as usize % COLOURS.len()], 3, points.clone()));
        for (label, colour, dot, points) in lines.chain([limit]) {
            let style = colour.filled().stroke_width(2);
            let series = chart.draw_series(LineSeries::new(points, style).point_size(dot))?;
            series.label(label).legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
        }
        let mut legend = chart.configure_series_labels();
        legend
            .position(SeriesLabelPosition::LowerRight)
            .background_style(WHITE.mix(0.7))
            .label_font((FONT, 14))
            .draw()?;
    }
    Ok(page.present()?)
}
