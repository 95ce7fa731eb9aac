//! Efficiency against ranks, drawn in characters.

use std::fmt::Write;

use super::Study;

/// One for every tenth, below the top row.
const ROWS: usize = 10;
const MARGIN: usize = " 100% |".len();

pub fn efficiency(study: &Study, width: Option<usize>) -> String {
    let last_column = width.unwrap_or(80).min(72) - MARGIN - 10;
    let first = study.points[0].ranks as f64;
    let span = study.max_ranks.max(study.largest().ranks) as f64 / first;
    let top = study.points.iter().map(|point| (point.efficiency - 0.05).ceil()).fold(1.0, f64::max);
    let row_of = |efficiency: f64| ((efficiency / top * ROWS as f64).round() as usize).min(ROWS);
    let column_of = |ranks: u64| ((ranks as f64 / first).log(span) * last_column as f64).round() as usize;

    let mut grid = vec![vec![' '; last_column + 1]; ROWS + 1];
    grid[row_of(study.min_efficiency)].fill('-');
    for column in 0..=last_column {
        let ranks = (first * span.powf(column as f64 / last_column as f64)).round() as u64;
        if let Some(efficiency) = study.expected_efficiency(ranks) {
            grid[row_of(efficiency)][column_of(ranks)] = '·';
        }
    }
    for point in &study.points {
        grid[row_of(point.efficiency)][column_of(point.ranks)] = '●';
    }

    let fitted = if study.fit.is_some() { "  · fitted" } else { "" };
    let mut out = format!(" efficiency: ● timed{fitted}  - minimum\n");
    for (row, marks) in grid.iter().enumerate().rev() {
        let percent = top * 100.0 * row as f64 / ROWS as f64;
        let _ = writeln!(out, "{percent:4.0}% |{}", marks.iter().collect::<String>().trim_end());
    }
    let mut labels = String::new();
    for ranks in study.points.iter().map(|point| point.ranks).chain([study.max_ranks]) {
        if let Some(gap) = column_of(ranks).checked_sub(labels.len()) {
            let _ = write!(labels, "{:gap$}{ranks} ", "");
        }
    }
    let _ = writeln!(out, " ranks {}", labels.trim_end());
    out
}
