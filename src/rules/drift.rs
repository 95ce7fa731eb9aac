//! Links that are much slower than `--state` remembers them.

use std::collections::{BTreeMap, HashSet};

use super::cluster::Cluster;
use crate::base::quantity::Quantity;
use crate::base::text::rate;
use crate::facts::{Link, NodeId, Reading, Snapshot};
use crate::job::Severity;
use crate::job::declared::Fact;
use crate::rules::Code;
use crate::rules::finding::{Finding, Fix};
use crate::rules::headline::naming;

const DRIFT: Code = Code::PingpongSlowerThanBefore;
/// A little over a half, so that a link that has exactly halved is caught.
const MIN_SHARE: f64 = 0.55;

/// A host that `findings` already call slow would slow its partners too, so its pairs are left out.
pub fn links(snapshot: &Snapshot, findings: &[Finding]) -> BTreeMap<NodeId, Link> {
    let alarms =
        findings.iter().filter(|it| it.area() == "pingpong" && it.severity != Severity::Note && it.code != DRIFT);
    let slow: HashSet<&String> = alarms.flat_map(|it| &it.hosts).collect();
    let is_slow = |node: NodeId| slow.contains(&snapshot.nodes[node].name);
    let mut best: BTreeMap<NodeId, f64> = BTreeMap::new();
    for speed in snapshot.speeds.iter().filter(|it| !is_slow(it.from) && !is_slow(it.to)) {
        let Some(measured) = speed.slower_direction() else { continue };
        for node in [speed.from, speed.to] {
            best.entry(node).and_modify(|it| *it = it.max(measured)).or_insert(measured);
        }
    }
    let rates = snapshot.declared.iter().position(|check| check.fact == Some(Fact::FabricRates));
    let links = snapshot.workers().map(|host| {
        let interface = snapshot.known_interface(host);
        let nominal = interface.and_then(|it| it.mbit_per_s).map(|mbit| f64::from(mbit) / 8.0);
        let fabric = match rates.and_then(|index| host.node.readings.get(index)) {
            Some(Reading::Seen(ports)) => ports.iter().map(|it| Some(Quantity::read(&it.text)?.value() / 8e6)).sum(),
            _ => None,
        };
        // A virtual link outruns its nominal speed by as much as the processor happens to allow.
        let measured = best.get(&host.id).map(|measured| measured.min(nominal.unwrap_or(f64::MAX)));
        (host.id, Link { nominal, fabric, measured })
    });
    links.collect()
}

pub fn has_halved(before: Option<f64>, now: Option<f64>) -> bool {
    before.zip(now).is_some_and(|(before, now)| now < MIN_SHARE * before)
}

pub fn judge(cluster: &Cluster, others: &[Finding]) -> Option<Finding> {
    let snapshot = cluster.snapshot;
    if snapshot.earlier_links.is_empty() {
        return None;
    }
    let fallen = links(snapshot, others).into_iter().filter_map(|(node, now)| {
        let before = snapshot.earlier_links.get(cluster.name(node))?;
        let figures = [
            ("the link's speed", before.nominal, now.nominal),
            ("the fabric's rate", before.fabric, now.fabric),
            ("the measured bandwidth", before.measured, now.measured),
        ];
        let (what, before, now) = figures.into_iter().find(|&(_, before, now)| has_halved(before, now))?;
        Some((node, format!("{what} is {}, and was {}", rate(now?), rate(before?))))
    });
    let summary = |hosts: &str| naming!(hosts, "the network of {hosts} has fallen to half its earlier speed or less");
    let finding = cluster
        .about(Severity::Warning, DRIFT, summary, fallen)?
        .effect("jobs that exchange much data run slower than they did")
        .fix(Fix::advice("check the cable and the switch port; if the change is meant, delete the state file"));
    Some(finding)
}
