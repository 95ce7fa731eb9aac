//! The speeds that were measured: by pair where that is legible, otherwise by host.

use std::collections::HashMap;

use super::matrix::{MAX_WITH_TEXT, Matrix};
use super::{legend, table};
use crate::base::text::{count, latency, rate};
use crate::report::markup::escape;
use crate::report::speeds::Spread;
use crate::rules::report::{PairSpeed, Report};

const SLOWEST_LISTED: usize = 10;

/// How many times slower than the median a pair is at least, its class, and its caption.
const SHADES: [(f64, &str, &str); 4] = [
    (0.0, "heat0", "near the median, or faster"),
    (1.5, "heat1", "1.5 times slower"),
    (3.0, "heat2", "3 times"),
    (8.0, "heat3", "8 times or more"),
];

/// The cluster's medians.
struct Typical {
    latency_us: f64,
    mb_per_s: Option<f64>,
}

impl Typical {
    fn latency_ratio(&self, latency_us: f64) -> f64 {
        latency_us / self.latency_us
    }

    fn rate_ratio(&self, mb_per_s: Option<f64>) -> Option<f64> {
        Some(self.mb_per_s? / mb_per_s?)
    }

    fn worse_ratio(&self, latency_us: f64, mb_per_s: Option<f64>) -> f64 {
        self.latency_ratio(latency_us).max(self.rate_ratio(mb_per_s).unwrap_or_default())
    }
}

fn shade(ratio: f64) -> &'static str {
    SHADES.iter().rfind(|(least, ..)| ratio >= *least).unwrap_or(&SHADES[0]).1
}

pub fn section(report: &Report) -> String {
    let title = "<h2>Ping-pong over TCP</h2>\n";
    let pairs = &report.pingpong;
    let Some(latencies) = Spread::latency_us(pairs) else { return format!("{title}<p>No pair was measured.</p>\n") };
    let typical = Typical { latency_us: latencies.median, mb_per_s: Spread::mb_per_s(pairs).map(|rates| rates.median) };
    // One pair for each host would be a few dots in a large matrix.
    let is_sparse = report.hosts.len() > MAX_WITH_TEXT && pairs.len() < report.hosts.len() * report.hosts.len() / 8;
    let mut keys = SHADES.map(|(_, class, caption)| (class, caption)).to_vec();
    keys.push(("none", "not measured"));
    format!(
        "{title}<p>{}; the median is {}.</p>\n{}{}<h3>Slowest pairs</h3>\n{}",
        count(pairs.len(), "pair"),
        figures(typical.latency_us, typical.mb_per_s).join(" and "),
        legend(&keys),
        if is_sparse { tiles(report, &typical) } else { matrices(report, &typical) },
        slowest(pairs, &typical),
    )
}

fn figures(latency_us: f64, mb_per_s: Option<f64>) -> Vec<String> {
    [latency(latency_us)].into_iter().chain(mb_per_s.map(rate)).collect()
}

fn matrices(report: &Report, typical: &Typical) -> String {
    let figure = |title: &str, measure: &dyn Fn(&PairSpeed) -> Option<(f64, String)>| {
        let mut matrix = Matrix::new(report, report.pingpong.iter().flat_map(|pair| [&pair.from, &pair.to]));
        for (pair, (ratio, text)) in report.pingpong.iter().filter_map(|pair| Some((pair, measure(pair)?))) {
            matrix.set(&pair.from, &pair.to, shade(ratio), &text);
            matrix.set(&pair.to, &pair.from, shade(ratio), &text);
        }
        format!("<figure><figcaption>{title}</figcaption>\n{}</figure>\n", matrix.render(title, "none", &[]))
    };
    let mut out = figure("Latency", &|pair| Some((typical.latency_ratio(pair.latency_us), latency(pair.latency_us))));
    if typical.mb_per_s.is_some() {
        out += &figure("Bandwidth", &|pair| Some((typical.rate_ratio(pair.mb_per_s)?, rate(pair.mb_per_s?))));
    }
    out
}

/// A host is shown at its best, so that a slow host does not colour a partner that was also measured with another.
fn tiles(report: &Report, typical: &Typical) -> String {
    let mut pairs_of = HashMap::<&str, Vec<&PairSpeed>>::new();
    for pair in &report.pingpong {
        for host in [&pair.from, &pair.to] {
            pairs_of.entry(host).or_default().push(pair);
        }
    }
    let tiles = report.hosts.iter().map(|host| {
        let (name, pairs) = (escape(&host.name), pairs_of.remove(host.name.as_str()).unwrap_or_default());
        let Some(latencies) = Spread::latency_us(pairs.iter().copied()) else {
            return format!("<li class=\"none\"><b>{name}</b></li>\n");
        };
        let mb_per_s = Spread::mb_per_s(pairs).map(|rates| rates.most);
        let class = shade(typical.worse_ratio(latencies.least, mb_per_s));
        format!("<li class=\"{class}\"><b>{name}</b>{}</li>\n", figures(latencies.least, mb_per_s).join("<br>"))
    });
    format!(
        "<p>Each host's best result with any partner:</p>\n<ul class=\"tiles\">\n{}</ul>\n",
        tiles.collect::<String>()
    )
}

fn slowest(pairs: &[PairSpeed], typical: &Typical) -> String {
    let ratio = |pair: &PairSpeed| typical.worse_ratio(pair.latency_us, pair.mb_per_s);
    let mut pairs: Vec<&PairSpeed> = pairs.iter().collect();
    pairs.sort_by(|a, b| ratio(b).total_cmp(&ratio(a)));
    let rows = pairs.iter().take(SLOWEST_LISTED).map(|pair| {
        let bandwidth = pair.mb_per_s.map_or("not measured".to_owned(), rate);
        [escape(&pair.from), escape(&pair.to), latency(pair.latency_us), bandwidth, pair.retransmissions.to_string()]
            .map(|cell| format!("<td>{cell}</td>"))
            .concat()
    });
    table(["host", "partner", "latency", "bandwidth", "retransmissions"], rows)
}
