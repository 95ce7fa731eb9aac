//! A file of timings, as a person or a spreadsheet saved it.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

use super::sheet::{Row, Sheet};
use super::values::Notation;
use super::{DecimalMark, Timing};
use crate::base::text;
use crate::base::text::shorten;

const LARGEST_FILE: u64 = 1 << 20;
const NOT_MEASURED: [&str; 6] = ["", "-", "na", "n/a", "#n/a", "nan"];

/// The timings, of which there is at least one, and notes on the rows left out.
pub fn read(path: &Path, mark: Option<DecimalMark>) -> Result<(Vec<Timing>, Vec<String>)> {
    let text = text::read(path, LARGEST_FILE)?;
    Sheet::find(&text).and_then(|sheet| timings(&sheet, mark)).with_context(|| path.display().to_string())
}

fn timings(sheet: &Sheet, mark: Option<DecimalMark>) -> Result<(Vec<Timing>, Vec<String>)> {
    // Where every row is an average, averages are the data.
    let is_run = |row: &Row| row.has_number(sheet.ranks_column);
    let last_run = sheet.rows.iter().rposition(|row| is_run(row) && !row.is_summary());
    let end = last_run.or_else(|| sheet.rows.iter().rposition(is_run)).map_or(0, |last| last + 1);
    let (body, footer) = sheet.rows.split_at(end);
    let is_measured = |row: &&Row| !NOT_MEASURED.contains(&row.cell(sheet.time_column).to_lowercase().as_str());
    let (measured, blank): (Vec<_>, Vec<_>) = body.iter().partition(is_measured);
    let times: Vec<_> = measured.iter().map(|row| row.cell(sheet.time_column)).collect();
    let notation = Notation::of(&times, sheet.unit, sheet.separator == b';', mark);
    let read = |row: &&Row| timing(sheet, row, &notation).with_context(|| format!("line {}", row.line));
    let timings = measured.iter().map(read).collect::<Result<Vec<_>>>()?;
    ensure!(!timings.is_empty(), "found no timings");
    let notes = [left_out(blank, "for lack of a time"), left_out(footer, "as totals or remarks")];
    Ok((timings, notes.into_iter().flatten().collect()))
}

fn timing(sheet: &Sheet, row: &Row, notation: &Notation) -> Result<Timing> {
    // A number that the separator cut in two would otherwise lose its end.
    ensure!(
        row.cells.len() <= sheet.width || !b", ".contains(&sheet.separator) || !row.has_number(sheet.time_column + 1),
        "more cells than columns; where numbers hold commas or spaces, separate the cells with `;`"
    );
    let about = |cell: &str, error| anyhow!("`{}` {error}", shorten(cell, 40));
    let (ranks, time) = (row.cell(sheet.ranks_column), row.cell(sheet.time_column));
    ensure!(!ranks.is_empty(), "the time `{}` has no rank count", shorten(time, 40));
    Ok(Timing {
        ranks: notation.ranks(ranks).map_err(|error| about(ranks, error))?,
        seconds: notation.seconds(time).map_err(|error| about(time, error))?,
    })
}

fn left_out<'a>(rows: impl IntoIterator<Item = &'a Row>, why: &str) -> Option<String> {
    let lines: Vec<_> = rows.into_iter().map(|row| row.line.to_string()).collect();
    let noun = if lines.len() == 1 { "line" } else { "lines" };
    (!lines.is_empty()).then(|| format!("left out {why}: {noun} {}", shorten(&text::list(&lines), 200)))
}
