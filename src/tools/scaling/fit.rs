//! T(p) = serial + parallel / p + overhead · growth(p), fitted by least squares of the relative error.

use serde::Serialize;

use super::{Limit, Point};

/// Timings are rarely more repeatable than this, so a curve this close needs no further term.
const NOISE: f64 = 0.02;

/// How the cost of working together grows with the ranks. On one rank there is none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Growth {
    Constant,
    Logarithmic,
    Linear,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Fit {
    pub serial_seconds: f64,
    pub parallel_seconds: f64,
    /// The serial share of the time on one rank.
    pub serial_fraction: f64,
    pub overhead_seconds: f64,
    pub overhead_growth: Option<Growth>,
    /// The largest difference from a timing, as a share of that timing.
    pub worst_misfit: f64,
}

#[derive(Clone, Copy)]
enum Term {
    Serial,
    Parallel,
    Overhead(Growth),
}

impl Term {
    fn at(self, ranks: u64) -> f64 {
        let ranks = ranks as f64;
        match self {
            Self::Serial => 1.0,
            Self::Parallel => 1.0 / ranks,
            Self::Overhead(Growth::Constant) => (ranks - 1.0).min(1.0),
            Self::Overhead(Growth::Logarithmic) => ranks.log2(),
            Self::Overhead(Growth::Linear) => ranks - 1.0,
        }
    }
}

impl Fit {
    /// Amdahl's law, unless a curve with overhead is clearly better. One point is always spare, to test the curve.
    pub fn best(points: &[Point]) -> Option<Self> {
        use Term::{Overhead, Parallel, Serial};
        if points.len() < 3 {
            return None;
        }
        let closest = |curves: &[&[Term]]| {
            let testable = curves.iter().filter(|terms| terms.len() < points.len());
            let fits = testable.filter_map(|terms| Self::with_terms(terms, points));
            fits.min_by(|a, b| a.worst_misfit.total_cmp(&b.worst_misfit))
        };
        let [constant, logarithmic, linear] = [Growth::Constant, Growth::Logarithmic, Growth::Linear].map(Overhead);
        let simplest_first = [
            closest(&[&[Parallel], &[Serial], &[Parallel, Serial]]),
            closest(&[&[Parallel, linear], &[Parallel, logarithmic], &[Parallel, constant], &[Serial, linear]]),
            closest(&[&[Parallel, Serial, linear], &[Parallel, Serial, logarithmic], &[Parallel, Serial, constant]]),
        ];
        simplest_first.into_iter().flatten().reduce(|simple, rich| {
            if simple.worst_misfit > NOISE && rich.worst_misfit < simple.worst_misfit / 2.0 { rich } else { simple }
        })
    }

    /// None where the terms cannot be told apart, or one would be negative.
    fn with_terms(terms: &[Term], points: &[Point]) -> Option<Self> {
        let column = |term: &Term| points.iter().map(|point| term.at(point.ranks) / point.seconds).collect();
        let mut fit = Self::default();
        for (term, seconds) in terms.iter().zip(least_squares(terms.iter().map(column).collect())?) {
            match term {
                _ if seconds < 0.0 => return None,
                Term::Serial => fit.serial_seconds = seconds,
                Term::Parallel => fit.parallel_seconds = seconds,
                Term::Overhead(growth) => (fit.overhead_seconds, fit.overhead_growth) = (seconds, Some(*growth)),
            }
        }
        fit.serial_fraction = fit.serial_seconds / (fit.serial_seconds + fit.parallel_seconds);
        let misfit = |point: &Point| (fit.seconds(point.ranks) / point.seconds - 1.0).abs();
        fit.worst_misfit = points.iter().map(misfit).fold(0.0, f64::max);
        Some(fit)
    }

    fn overhead(&self, ranks: u64) -> f64 {
        self.overhead_growth.map_or(0.0, |growth| self.overhead_seconds * Term::Overhead(growth).at(ranks))
    }

    fn seconds(&self, ranks: u64) -> f64 {
        self.serial_seconds + self.parallel_seconds / ranks as f64 + self.overhead(ranks)
    }

    pub(super) fn rank_seconds(&self, ranks: u64) -> f64 {
        self.seconds(ranks) * ranks as f64
    }

    pub(super) fn limit_at(&self, ranks: u64) -> Limit {
        let (serial, overhead) = (self.serial_seconds, self.overhead(ranks));
        if serial + overhead < NOISE * self.seconds(ranks) {
            Limit::Neither
        } else if overhead > serial {
            Limit::Overhead
        } else {
            Limit::Serial
        }
    }
}

/// The weights with which the columns add up closest to all ones, by Gram-Schmidt.
fn least_squares(mut columns: Vec<Vec<f64>>) -> Option<Vec<f64>> {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let size = columns.len();
    let mut overlaps = vec![vec![0.0; size]; size];
    for later in 1..size {
        let (done, rest) = columns.split_at_mut(later);
        let column = &mut rest[0];
        let before = dot(column, column);
        for (basis, overlaps) in done.iter().zip(&mut overlaps) {
            let overlap = dot(basis, column) / dot(basis, basis);
            column.iter_mut().zip(basis).for_each(|(value, basis)| *value -= overlap * basis);
            overlaps[later] = overlap;
        }
        if dot(column, column) <= before * 1e-12 {
            return None;
        }
    }
    let mut weights = vec![0.0; size];
    for (index, column) in columns.iter().enumerate().rev() {
        weights[index] = column.iter().sum::<f64>() / dot(column, column) - dot(&overlaps[index], &weights);
    }
    Some(weights)
}
