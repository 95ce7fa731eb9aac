//! A study as a person reads it.

use super::fit::{Fit, Growth};
use super::{Basis, Limit, Study, plot};
use crate::base::text::count;
use crate::report::table::{columns, wrap};
use crate::report::terminal::BOLD;

const BAR_WIDTH: f64 = 20.0;

pub fn table(study: &Study, width: Option<usize>) -> String {
    let mut out = points(study, width);
    if study.points.len() > 1 {
        out += &format!("\n{}", plot::efficiency(study, width));
    }
    out.push('\n');
    let fit = study.fit.iter().map(|fit| ("fit:    ", parts(fit)));
    let limit = study.limited_by.iter().map(|&limit| ("limit:  ", cause(limit).to_owned()));
    for (label, text) in fit.chain(limit).chain(study.notes.iter().map(|note| ("note:   ", note.clone()))) {
        out += &(wrap(&text, label, "        ", width) + "\n");
    }
    out + &format!("{BOLD}{}{BOLD:#}\n", wrap(&answer(study), "answer: ", "        ", width))
}

fn points(study: &Study, width: Option<usize>) -> String {
    let best = study.points.iter().map(|point| point.speedup).fold(1.0, f64::max);
    let has_room = width.is_none_or(|width| width >= 72);
    let rows = study.points.iter().map(|point| {
        let runs = if point.runs > 1 { format!(" (of {})", point.runs) } else { String::new() };
        let bar = if has_room { (point.speedup / best * BAR_WIDTH).round() as usize } else { 0 };
        vec![
            point.ranks.to_string(),
            duration(point.seconds) + &runs,
            format!("{:.0}%", point.efficiency * 100.0),
            format!("{:<6.2} {}", point.speedup, "█".repeat(bar)),
        ]
    });
    columns(&["ranks", "time", "efficiency", "speed-up"], rows, width)
}

fn parts(fit: &Fit) -> String {
    let seconds = duration(fit.overhead_seconds);
    let overhead = match fit.overhead_growth {
        None => "no overhead to be seen".to_owned(),
        Some(Growth::Constant) => format!("{seconds} of overhead on more than one rank"),
        Some(Growth::Logarithmic) => format!("{seconds} of overhead for each doubling of the ranks"),
        Some(Growth::Linear) => format!("{seconds} of overhead for each further rank"),
    };
    format!(
        "{} serial ({:.1}%), {} parallel, {overhead}; within {:.1}% of every timing",
        duration(fit.serial_seconds),
        fit.serial_fraction * 100.0,
        duration(fit.parallel_seconds),
        fit.worst_misfit * 100.0
    )
}

fn cause(limit: Limit) -> &'static str {
    match limit {
        Limit::Serial => "the serial part, which takes as long however many ranks there are",
        Limit::Overhead => "the overhead of working together, such as communication",
        Limit::Neither => "neither a serial part nor overhead shows in these timings",
    }
}

fn answer(study: &Study) -> String {
    let (bound, basis) = match study.max_ranks_basis {
        Basis::Measured => ("at most", "measured"),
        Basis::Interpolated => ("at most", "interpolation between timings"),
        Basis::Extrapolated => ("at most", "extrapolation beyond the timings; time a run there before you rely on it"),
        Basis::AtLeast => ("at least", "time larger runs to find the limit"),
    };
    let (ranks, percent) = (count(study.max_ranks as usize, "rank"), (study.min_efficiency * 1e4).round() / 100.0);
    format!("{bound} {ranks} for an efficiency of {percent}% or more ({basis})")
}

pub(super) fn duration(seconds: f64) -> String {
    let (amount, unit) = match seconds {
        3599.9.. => (seconds / 3600.0, "h"),
        1e-6..0.1 => (seconds * 1000.0, "ms"),
        _ => (seconds, "s"),
    };
    format!("{} {unit}", (amount * 100.0).round() / 100.0)
}
