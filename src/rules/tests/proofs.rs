//! `ready` is proved: with one kind of observation taken away, no launch that needs it gets exit status 0.

use std::path::PathBuf;

use crate::facts::{Node, Observation, Snapshot};
use crate::job::Severity;
use crate::rules::judge;

/// Takes one kind of observation away, and returns whether there was any.
type Removal = fn(&mut Snapshot) -> bool;

fn take<T>(observation: &mut Observation<T>) -> bool {
    std::mem::take(observation).seen().is_some()
}

fn take_from_all(snapshot: &mut Snapshot, take: fn(&mut Node) -> bool) -> bool {
    snapshot.nodes.iter_mut().map(take).fold(false, |any, taken| any | taken)
}

/// Each with the area that needs it.
const REMOVALS: [(&str, &str, Removal); 9] = [
    ("names", "dns", |it| take_from_all(it, |node| take(&mut node.names))),
    ("paths", "paths", |it| take_from_all(it, |node| take(&mut node.paths))),
    ("python", "python", |it| it.job.rank.container.is_none() && take_from_all(it, |node| take(&mut node.python))),
    ("container", "container", |it| take_from_all(it, |node| take(&mut node.container))),
    ("dials", "ports", |it| it.remotes().next().is_some() && take_from_all(it, |node| take(&mut node.dials))),
    ("rdma", "fabric", |it| take_from_all(it, |node| take(&mut node.rdma))),
    ("cores", "placement", |it| take_from_all(it, |node| take(&mut node.topology))),
    ("pmi", "placement", |it| it.job.flavor().is_some() && take(&mut it.launcher.pmi)),
    ("tree", "ssh", |it| !it.tree_logins.items().is_empty() && take(&mut it.tree_logins)),
];

pub(super) fn saved() -> impl Iterator<Item = (PathBuf, Snapshot)> {
    let files = ["fixtures/snapshots", "fixtures/rules"].into_iter().flat_map(|it| std::fs::read_dir(it).unwrap());
    files.map(|entry| entry.unwrap().path()).map(|path| (path.clone(), Snapshot::load(&path).unwrap()))
}

fn exits_0(snapshot: &Snapshot) -> bool {
    judge(snapshot).report.verdict.exit_status(false) == 0
}

#[test]
fn a_launch_is_never_ready_without_an_observation_that_it_needs() {
    let (mut passed, mut tried) = (Vec::new(), 0);
    for (path, mut whole) in saved() {
        // A rehearsal that passed would prove most of the other needs by itself.
        whole.leave_out_rehearsal();
        for (kind, area, remove) in REMOVALS {
            let mut snapshot = whole.clone();
            if snapshot.areas.includes(area) && remove(&mut snapshot) {
                tried += 1;
                passed.extend(exits_0(&snapshot).then(|| format!("{} without {kind}", path.display())));
            }
        }
    }
    assert!(tried > 400, "only {tried} were tried");
    assert_eq!(passed, [""; 0]);
}

#[test]
fn a_job_is_never_ready_without_its_rehearsal() {
    let rehearsed = Vec::from_iter(saved().filter(|(_, snapshot)| snapshot.rehearsal.was_tried()));
    assert!(rehearsed.len() > 3);
    for (path, mut snapshot) in rehearsed {
        snapshot.rehearsal = Observation::default();
        assert!(!exits_0(&snapshot), "{}", path.display());
    }
}

#[test]
fn a_rehearsal_that_passed_overrules_a_prediction_and_not_a_missing_file() {
    let passed = super::load("rehearsed.openmpi-4").rehearsal;
    let with_it = |name: &str| {
        let mut snapshot = super::load(name);
        (snapshot.areas.skip, snapshot.rehearsal) = (Vec::new(), passed.clone());
        let finding = judge(&snapshot).report.findings.remove(0);
        (finding.code.to_string(), finding.severity)
    };
    assert_eq!(with_it("docker-bridge.openmpi-4"), ("iface.shared-address".to_owned(), Severity::Note));
    assert_eq!(with_it("firewall-drops.openmpi-4"), ("ports.dropped".to_owned(), Severity::Warning));
    assert_eq!(with_it("home-not-mounted.mpich-3"), ("paths.missing".to_owned(), Severity::Error));
}
