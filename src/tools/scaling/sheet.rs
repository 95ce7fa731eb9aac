//! Finds the table in a file of timings: its separator, its header, and the two columns that matter.

use anyhow::{Result, bail};

use super::values::unit;
use crate::base::text::shorten;

/// In the order tried: a comma may be a decimal mark, and a space may be anything.
const SEPARATORS: [u8; 5] = *b"\t;|, ";
/// Names for the column of ranks, the surest first.
const RANK_WORDS: [&[&str]; 3] = [
    &["ranks", "rank", "nranks"],
    &["np", "procs", "nprocs", "nproc", "processes", "tasks", "ntasks"],
    &["cores", "ncores", "cpus", "ncpus", "alloccpus", "processors"],
];
const TIME_WORDS: [&str; 9] =
    ["time", "elapsed", "elapsedraw", "runtime", "wall", "walltime", "wallclock", "duration", "real"];
const FILLER_WORDS: [&str; 10] = ["mpi", "number", "num", "no", "of", "count", "total", "in", "run", "clock"];
/// These make a column a cost or a ratio, and not what a clock shows.
const DERIVED_WORDS: [&str; 10] = ["per", "cpu", "core", "node", "user", "sys", "ideal", "limit", "start", "end"];
const SUMMARY_WORDS: [&str; 7] = ["total", "totals", "subtotal", "sum", "average", "avg", "mean"];

pub struct Row {
    /// Counted from 1.
    pub line: usize,
    pub cells: Vec<String>,
}

pub struct Sheet {
    /// Those below the header, without comments and empty rows.
    pub rows: Vec<Row>,
    pub separator: u8,
    pub width: usize,
    pub ranks_column: usize,
    pub time_column: usize,
    /// The seconds in the unit that the header names.
    pub unit: Option<f64>,
}

impl Row {
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    fn is_comment(&self) -> bool {
        // A spreadsheet's errors, such as `#REF!`, start like comments.
        let first = self.cell(0);
        let is_error = first == "#N/A" || (first.ends_with(['!', '?']) && !first.contains(char::is_lowercase));
        first.starts_with('#') && !is_error
    }

    /// Such as a row of totals, whose numbers look like a run's.
    pub fn is_summary(&self) -> bool {
        let is_label = |cell: &String| words(cell).last().is_some_and(|word| SUMMARY_WORDS.contains(&word.as_str()));
        self.cells.iter().any(is_label)
    }

    pub fn has_number(&self, column: usize) -> bool {
        self.cell(column).starts_with(|c: char| c.is_ascii_digit())
    }
}

impl Sheet {
    pub fn find(text: &str) -> Result<Self> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let mut readings = SEPARATORS.map(|separator| (separator, rows(&text, separator)));
        for (separator, rows) in &mut readings {
            if let Some(header) = header_position(rows) {
                return Self::below_header(rows.split_off(header), *separator);
            }
        }
        for (separator, mut rows) in readings {
            rows.retain(|row| !row.is_comment());
            let is_pair = |row: &Row| row.cells.len() == 2 && row.cell(0).parse::<u64>().is_ok() && row.has_number(1);
            let Some(first) = rows.iter().position(is_pair) else { continue };
            // What stands above must be a title, and neither data nor a header that we do not understand.
            if rows[..first].iter().any(|row| row.has_number(0)) || (first > 0 && rows[first - 1].cells.len() == 2) {
                break;
            }
            return Ok(Self {
                rows: rows.split_off(first),
                separator,
                width: 2,
                ranks_column: 0,
                time_column: 1,
                unit: None,
            });
        }
        bail!(
            "needs a column of rank counts and a column of times, both filled in, under a header \
             such as `ranks,seconds`"
        )
    }

    /// `rows` starts with the header.
    fn below_header(mut rows: Vec<Row>, separator: u8) -> Result<Self> {
        let header = rows.remove(0);
        rows.retain(|row| !row.is_comment() && row.cells != header.cells);
        let only = |columns: Vec<usize>, name: &str| match columns[..] {
            [column] => Ok(column),
            _ => {
                let names: Vec<_> = columns.iter().map(|&at| format!("`{}`", shorten(header.cell(at), 40))).collect();
                bail!(
                    "line {}: {} could each be the {name}; keep or rename one",
                    header.line,
                    crate::base::text::list(&names)
                )
            }
        };
        let ranks_column = only(likeliest(&header, doubt_as_ranks), "ranks")?;
        let time_column = only(likeliest(&header, doubt_as_time), "time")?;
        // A unit in brackets overrules the name before it, and `h:mm` is read by its first part.
        let name = header.cell(time_column);
        let first_unit = |text: &str| words(text).iter().find_map(|word| unit(word));
        let unit = name.split_once(['(', '[']).and_then(|(_, inside)| first_unit(inside)).or_else(|| first_unit(name));
        Ok(Self { rows, separator, width: header.cells.len(), ranks_column, time_column, unit })
    }
}

/// The rows that are not empty, each without its empty cells at the end.
fn rows(text: &str, separator: u8) -> Vec<Row> {
    let mut rows: Vec<Row> = if separator == b' ' {
        text.lines().zip(1..).map(|(text, line)| Row { line, cells: split_at_spaces(text) }).collect()
    } else {
        let mut reader = csv::ReaderBuilder::new();
        let mut reader = reader.delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes());
        let row = |record: csv::StringRecord| {
            // A record's position lies before the empty lines that lead up to it.
            let (line, byte) = record.position().map_or((0, 0), |at| (at.line() as usize, at.byte() as usize));
            let line = line + text.as_bytes()[byte..].iter().take_while(|&&byte| byte == b'\n').count();
            Row { line, cells: record.iter().map(|cell| cell.trim().trim_matches('"').to_owned()).collect() }
        };
        // Valid text in memory, read with rows of any length, cannot fail.
        reader.records().flatten().map(row).collect()
    };
    for row in &mut rows {
        while row.cells.pop_if(|cell| cell.is_empty()).is_some() {}
    }
    // A rule or a fence counts as empty.
    rows.retain(|row| row.cells.iter().any(|cell| !cell.chars().all(|c| "-=:+` ".contains(c))));
    rows
}

/// Keeps `10 h`, `time (s)` and `# ranks` in one cell each.
fn split_at_spaces(line: &str) -> Vec<String> {
    let mut cells: Vec<String> = Vec::new();
    for word in line.split_whitespace() {
        let is_unit_of = |last: &str| last.ends_with(|c: char| c.is_ascii_digit()) && unit(word).is_some();
        match cells.last_mut() {
            Some(last) if last == "#" || word.starts_with(['(', '[']) || is_unit_of(last) => {
                *last += &format!(" {word}")
            }
            _ => cells.push(word.trim_matches('"').to_owned()),
        }
    }
    cells
}

/// A header names both columns and has numbers below it, which a title that speaks of ranks and time has not.
fn header_position(rows: &[Row]) -> Option<usize> {
    let columns = |row| likeliest(row, doubt_as_ranks).pop().zip(likeliest(row, doubt_as_time).pop());
    let mut header = None;
    for (position, row) in rows.iter().enumerate() {
        match (columns(row), header) {
            (_, Some((position, (ranks, time))))
                if row.has_number(ranks) && row.has_number(time) && !row.is_comment() =>
            {
                return Some(position);
            }
            (Some((ranks, time)), _) if ranks != time => header = Some((position, (ranks, time))),
            _ => {}
        }
    }
    None
}

fn words(cell: &str) -> Vec<String> {
    cell.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// The columns with the least doubt.
fn likeliest(header: &Row, doubt: fn(&[String]) -> Option<usize>) -> Vec<usize> {
    let doubts: Vec<_> = header.cells.iter().map(|cell| doubt(&words(cell))).collect();
    let least = doubts.iter().flatten().min().copied();
    (0..doubts.len()).filter(|&column| least.is_some() && doubts[column] == least).collect()
}

fn doubt_as_ranks(words: &[String]) -> Option<usize> {
    let sureness = |word: &String| RANK_WORDS.iter().position(|names| names.contains(&word.as_str()));
    let is_known = |word: &String| sureness(word).is_some() || FILLER_WORDS.contains(&word.as_str());
    match words {
        [letter] if letter == "n" || letter == "p" => Some(RANK_WORDS.len()),
        _ if words.iter().any(|word| word == "per" || word == "node") => None,
        _ => Some(words.iter().filter_map(sureness).min()? + if words.iter().all(is_known) { 0 } else { 10 }),
    }
}

fn doubt_as_time(words: &[String]) -> Option<usize> {
    let is_time = |word: &String| TIME_WORDS.contains(&word.as_str()) || unit(word).is_some();
    let is_known = |word: &String| is_time(word) || FILLER_WORDS.contains(&word.as_str());
    match words {
        [only] if only == "seconds" => Some(0),
        [letter] if letter.len() == 1 => matches!(letter.as_str(), "t" | "s" | "h").then_some(3),
        _ if !words.iter().any(is_time) || words.iter().any(|word| DERIVED_WORDS.contains(&word.as_str())) => None,
        _ => Some(if words.iter().all(is_known) { 1 } else { 2 }),
    }
}
