//! How many ranks are worth asking for: timings in, a study out.

mod fit;
pub mod measure;
mod plot;
pub mod render;
mod sheet;
pub mod timings;
mod values;

use std::collections::BTreeMap;

use fit::Fit;
use serde::Serialize;
pub use values::DecimalMark;

pub const MAX_RANKS: u64 = 100_000_000;
/// Rounding must not turn exactly 50% into a miss.
const ROUNDING: f64 = 1e-9;
/// A curve that misses a measurement by more than this share predicts nothing.
const TOLERABLE_MISFIT: f64 = 0.15;
/// How many times the largest measured count a curve is followed.
const FURTHEST_REACH: u64 = 1000;

/// One run; `ranks` and `seconds` are above zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timing {
    pub ranks: u64,
    pub seconds: f64,
}

#[derive(Debug, Serialize)]
pub struct Point {
    pub ranks: u64,
    /// The median of the runs.
    pub seconds: f64,
    pub runs: usize,
    pub speedup: f64,
    pub efficiency: f64,
}

/// What `max_ranks` rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    Measured,
    Interpolated,
    Extrapolated,
    /// The largest count measured is still efficient, and nothing can be said beyond it.
    AtLeast,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    Serial,
    Overhead,
    Neither,
}

#[derive(Debug, Serialize)]
pub struct Study {
    pub schema_version: u32,
    /// By rising ranks; speed-up and efficiency are relative to the first.
    pub points: Vec<Point>,
    pub fit: Option<Fit>,
    pub limited_by: Option<Limit>,
    pub min_efficiency: f64,
    pub max_ranks: u64,
    pub max_ranks_basis: Basis,
    pub notes: Vec<String>,
}

impl Study {
    /// `timings` is not empty, and `min_efficiency` is at most 1.
    pub fn new(timings: &[Timing], min_efficiency: f64, notes: Vec<String>) -> Self {
        let points = points(timings);
        let mut study = Self {
            schema_version: 1,
            fit: None,
            limited_by: None,
            min_efficiency,
            max_ranks: points[0].ranks,
            max_ranks_basis: Basis::Measured,
            notes,
            points,
        };
        study.fit = study.trusted_fit();
        (study.max_ranks, study.max_ranks_basis) = study.most_ranks();
        study.limited_by = study.fit.map(|fit| fit.limit_at(study.max_ranks.max(study.largest().ranks)));
        study.add_cautions();
        study
    }

    fn largest(&self) -> &Point {
        &self.points[self.points.len() - 1]
    }

    fn trusted_fit(&mut self) -> Option<Fit> {
        let note = match Fit::best(&self.points) {
            Some(fit) if fit.worst_misfit <= TOLERABLE_MISFIT => return Some(fit),
            Some(fit) => format!(
                "no curve fits: the best misses a timing by {:.0}%; repeat the runs, or time more rank counts",
                fit.worst_misfit * 100.0
            ),
            None => format!("too few points to fit: that takes 3 rank counts, and this has {}", self.points.len()),
        };
        self.notes.push(note);
        None
    }

    fn is_enough(&self, efficiency: f64) -> bool {
        efficiency >= self.min_efficiency * (1.0 - ROUNDING)
    }

    /// The fitted curve, bent to pass through the measurements so that it never contradicts one.
    fn expected_efficiency(&self, ranks: u64) -> Option<f64> {
        let fit = self.fit?;
        let after = self.points.partition_point(|point| point.ranks <= ranks);
        let below = &self.points[after.checked_sub(1)?];
        let scale = |point: &Point| point.efficiency * fit.rank_seconds(point.ranks);
        let bent = self.points.get(after).map_or(scale(below), |above| {
            let along = (ranks as f64 / below.ranks as f64).log(above.ranks as f64 / below.ranks as f64);
            scale(below) + along * (scale(above) - scale(below))
        });
        Some(bent / fit.rank_seconds(ranks))
    }

    fn most_ranks(&self) -> (u64, Basis) {
        let last_good = self.points.iter().rposition(|point| self.is_enough(point.efficiency)).unwrap_or(0);
        let (measured, next) = (self.points[last_good].ranks, self.points.get(last_good + 1));
        let holds = |ranks| self.expected_efficiency(ranks).is_some_and(|efficiency| self.is_enough(efficiency));
        let (mut good, mut bad) = (measured, next.map_or(measured * FURTHEST_REACH, |point| point.ranks));
        if next.is_none() && (self.fit.is_none() || holds(bad)) {
            return (measured, Basis::AtLeast);
        }
        while bad - good > 1 {
            let middle = good.midpoint(bad);
            if holds(middle) { good = middle } else { bad = middle }
        }
        let basis = match next {
            _ if good == measured => Basis::Measured,
            Some(_) => Basis::Interpolated,
            None => Basis::Extrapolated,
        };
        (good, basis)
    }

    fn add_cautions(&mut self) {
        let first = self.points[0].ranks;
        if first > 1 {
            self.notes
                .push(format!("speed-up and efficiency are relative to {first} ranks, the fewest that were timed"));
        }
        if self.points.iter().any(|point| point.efficiency > 1.05) {
            self.notes.push("efficiency above 100% usually means that the smallest run lacked cache or memory".into());
        }
        if let Some(dip) = self.points.iter().find(|p| p.ranks < self.max_ranks && !self.is_enough(p.efficiency)) {
            self.notes.push(format!("{} ranks fall below the minimum, though a larger run does not", dip.ranks));
        }
        let fastest = self.points.iter().min_by(|a, b| a.seconds.total_cmp(&b.seconds));
        if let Some(fastest) = fastest.filter(|point| point.seconds * 1.05 < self.largest().seconds) {
            self.notes.push(format!(
                "the job is fastest on {}; more make it slower",
                crate::base::text::count(fastest.ranks as usize, "rank")
            ));
        }
    }
}

fn points(timings: &[Timing]) -> Vec<Point> {
    let mut runs: BTreeMap<u64, Vec<f64>> = BTreeMap::new();
    for timing in timings {
        runs.entry(timing.ranks).or_default().push(timing.seconds);
    }
    let mut first = None;
    let point = |(ranks, mut times): (u64, Vec<f64>)| {
        times.sort_by(f64::total_cmp);
        let seconds = times[(times.len() - 1) / 2].midpoint(times[times.len() / 2]);
        let first = first.get_or_insert(Timing { ranks, seconds });
        let speedup = first.seconds / seconds;
        Point { ranks, seconds, runs: times.len(), speedup, efficiency: speedup * first.ranks as f64 / ranks as f64 }
    };
    runs.into_iter().map(point).collect()
}
