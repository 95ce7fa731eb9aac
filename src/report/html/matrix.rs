//! A host-by-host heat map in SVG. Neighbouring cells of one colour are drawn as one shape, to keep it small.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use crate::base::text::shorten;
use crate::report::markup::escape;
use crate::rules::report::Report;

const LARGEST_SIDE: f64 = 760.0;
const LARGEST_CELL: f64 = 64.0;
const LABEL_HEIGHT: f64 = 15.0;
const LABEL_CHARACTERS: usize = 24;
/// Up to this many hosts, a cell has room for a few characters.
pub const MAX_WITH_TEXT: usize = 16;

pub struct Matrix<'a> {
    hosts: Vec<&'a str>,
    positions: HashMap<&'a str, usize>,
    classes: BTreeMap<(usize, usize), &'static str>,
    texts: BTreeMap<(usize, usize), String>,
}

impl<'a> Matrix<'a> {
    /// Over the listed hosts, and then those of `others` that are not among them.
    pub fn new(report: &'a Report, others: impl Iterator<Item = &'a String>) -> Self {
        let (mut hosts, mut positions) = (Vec::new(), HashMap::new());
        for host in report.hosts.iter().map(|host| &host.name).chain(others) {
            positions.entry(host.as_str()).or_insert_with(|| {
                hosts.push(host.as_str());
                hosts.len() - 1
            });
        }
        Self { hosts, positions, classes: BTreeMap::new(), texts: BTreeMap::new() }
    }

    pub fn set(&mut self, from: &str, to: &str, class: &'static str, text: &str) {
        let cell = (self.positions[from], self.positions[to]);
        self.classes.insert(cell, class);
        if self.hosts.len() <= MAX_WITH_TEXT {
            self.texts.insert(cell, escape(&shorten(text, 9)));
        }
    }

    /// Cells that were not set have the class `ground`, or are blank in the row and column of an `absent` host.
    pub fn render(&self, title: &str, ground: &str, absent: &[&str]) -> String {
        let hosts = self.hosts.len();
        let cell = (LARGEST_SIDE / hosts as f64).min(LARGEST_CELL);
        let longest = self.hosts.iter().map(|host| host.chars().count()).max().unwrap_or_default();
        let margin = 7.0 * longest.min(LABEL_CHARACTERS + 1) as f64 + 12.0;
        let side = margin + cell * hosts as f64 + 8.0;
        let mut out = format!(
            r#"<svg role="img" aria-label="{title}" width="{side:.0}" viewBox="-{margin} -{margin} {side:.0} {side:.0}">
<g transform="scale({cell:.4})"><path class="{ground}" d="M0 0h{hosts}v{hosts}H0z"/>"#
        );
        let blank = absent.iter().map(|host| self.positions[host]);
        let blank: String = blank.map(|at| format!("M0 {at}h{hosts}v1H0zM{at} 0h1v{hosts}h-1z")).collect();
        let diagonal: String = (0..hosts).map(|at| format!("M{at} {at}h1v1h-1z")).collect();
        let _ = write!(out, r#"<path class="none" d="{blank}{diagonal}"/>"#);
        for (class, shape) in self.shapes() {
            let _ = write!(out, r#"<path class="{class}" d="{shape}"/>"#);
        }
        if cell >= LABEL_HEIGHT {
            let rules: String = (1..hosts).map(|at| format!("M0 {at}h{hosts}M{at} 0v{hosts}")).collect();
            let _ = write!(out, r#"<path class="rules" d="{rules}"/>"#);
        }
        out += "</g>\n";
        let middle = |at: usize| (at as f64 + 0.5) * cell;
        for (at, host) in self.hosts.iter().enumerate().step_by((LABEL_HEIGHT / cell).ceil() as usize) {
            let (name, at) = (escape(&shorten(host, LABEL_CHARACTERS)), middle(at));
            let _ = write!(out, r#"<text class="from" x="-5" y="{at:.0}">{name}</text>"#);
            let _ = writeln!(out, r#"<text transform="rotate(-90)" x="5" y="{at:.0}">{name}</text>"#);
        }
        for (at @ &(row, column), text) in &self.texts {
            let (class, x, y) = (self.classes[at], middle(column), middle(row));
            let _ = writeln!(out, r#"<text class="value on-{class}" x="{x:.0}" y="{y:.0}">{text}</text>"#);
        }
        out + "</svg>\n"
    }

    fn shapes(&self) -> BTreeMap<&'static str, String> {
        let cells: Vec<_> = self.classes.iter().map(|(&(row, column), &class)| (row, column, class)).collect();
        let mut shapes = BTreeMap::<_, String>::new();
        for run in cells.chunk_by(|&(row, column, class), &next| next == (row, column + 1, class)) {
            let ((row, column, class), length) = (run[0], run.len());
            let _ = write!(shapes.entry(class).or_default(), "M{column} {row}h{length}v1h-{length}z");
        }
        shapes
    }
}
