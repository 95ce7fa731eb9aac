//! Independent faults are all reported, and `accept` and `--skip` remove only what they name.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::{Index, subsequence};
use proptest::test_runner::RngSeed;

use super::load;
use crate::base::span::Span;
use crate::facts::{
    Cause, Core, DialRun, Entry, Format, Machine, NodeId, Observation, Outcome, PathState, Role, Snapshot, Topology,
};
use crate::job::rankfile::Rankfile;
use crate::job::{Accepted, Assignment, Severity};
use crate::rules::finding::Finding;
use crate::rules::{Code, judge};

/// The code that it gives, the hosts that it may strike, and the damage to one of them.
type Fault = (Code, &'static [NodeId], fn(&mut Snapshot, NodeId));

/// Faults that would be one on a single host, such as a missing daemon and another build, have different hosts.
const FAULTS: &[Fault] = &[
    (Code::HostfileSyntax, &[0], |it, _| {
        let span = Span { file: "hosts".into(), line: 9, text: "a b".into(), column: 2, length: 1, label: "?".into() };
        it.job.hosts.unreadable.push(span);
    }),
    (Code::DnsSlow, &[1, 2], |it, id| it.nodes[id].names.seen_mut().unwrap().slowest_ms = Some(5000)),
    (Code::SshRefused, &[3], |it, id| it.nodes[id].login.as_mut().unwrap().fail(Cause::Refused, Vec::new())),
    (Code::PathsMissing, &[1, 2], |it, id| remove(it, id, Role::Program)),
    (Code::PathsReadOnly, &[1, 2], |it, id| entry(it, id, Role::WorkingDirectory).writable = false),
    (Code::MpiBadComponent, &[0], |it, _| it.job.settings.apply(&Assignment::set("OMPI_MCA_coll", "tuned"))),
    (Code::MpiDaemonMissing, &[1], |it, id| {
        [Role::Daemon, Role::DaemonBesideLauncher].into_iter().for_each(|role| remove(it, id, role))
    }),
    (Code::MpiBuildDiffers, &[2], |it, id| {
        entry(it, id, Role::Daemon).file.as_mut().unwrap().digest = Some("other".into())
    }),
    (Code::IfaceSettingsConflict, &[0], |it, _| it.job.settings.apply(&Assignment::set("OMPI_MCA_btl", "tcp"))),
    (Code::IfaceLoginSetting, &[1, 2], |it, id| {
        _ = machine(it, id).environment.insert("OMPI_MCA_osc".into(), "a,^b".into())
    }),
    (Code::IfaceNoLoopback, &[1], |it, id| machine(it, id).interfaces.retain(|it| !it.is_loopback())),
    (Code::PortsLoopbackBlocked, &[2], |it, id| machine(it, id).loopback_fails = true),
    (Code::PortsDropped, &[1, 2], drop_connections_to),
    (Code::SystemTmpUnusable, &[1, 2], |it, id| entry(it, id, Role::Temporary).writable = false),
    (Code::SystemOpenFiles, &[1, 2], |it, id| machine(it, id).open_files.soft = Some(10)),
    (Code::SystemClockSkew, &[1, 2], |it, id| it.nodes[id].clock_skew = 400.0),
    (Code::PlacementRankfile, &[0], |it, _| {
        let topology = Topology { cores: vec![Core { socket: 0, cpus: vec![0], usable: true }] };
        it.nodes.iter_mut().for_each(|node| node.topology = Observation::Seen(topology.clone()));
        it.job.placement.rankfile = Some(Rankfile::parse("ranks", b"rank 1=node1 slot=0\n").unwrap());
    }),
];

fn machine(snapshot: &mut Snapshot, id: NodeId) -> &mut Machine {
    snapshot.nodes[id].machine.as_mut().unwrap()
}

fn entry(snapshot: &mut Snapshot, id: NodeId, role: Role) -> &mut Entry {
    snapshot.nodes[id].paths.iter_mut().find(|probe| probe.role == role).unwrap().entry_mut().unwrap()
}

fn remove(snapshot: &mut Snapshot, id: NodeId, role: Role) {
    for probe in snapshot.nodes[id].paths.iter_mut().filter(|probe| probe.role == role) {
        probe.state = PathState::Missing { mount: None, creatable: false, link_target: None };
    }
}

fn drop_connections_to(snapshot: &mut Snapshot, id: NodeId) {
    for from in 0..snapshot.nodes.len() {
        let dials = (0..).zip(&snapshot.endpoints).filter_map(|(index, &endpoint)| {
            let outcome = snapshot.outcome(from, endpoint)?;
            Some((index, if endpoint.node == id { Outcome::Dropped } else { outcome }))
        });
        snapshot.nodes[from].dials = Observation::Seen(DialRun::pack(dials));
    }
}

/// The errors and warnings, and apart from them what is only not known.
fn alarms(snapshot: &Snapshot) -> (Vec<Finding>, Vec<Finding>) {
    let findings = judge(snapshot).report.findings.into_iter();
    findings.filter(|it| it.severity != Severity::Note).partition(|it| !it.inconclusive)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100, rng_seed: RngSeed::Fixed(12), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn accept_and_skip_remove_only_what_they_name(
        faults in subsequence(FAULTS, 1..=FAULTS.len()),
        places in prop::collection::vec(any::<Index>(), FAULTS.len()),
        named in any::<Index>(),
    ) {
        let mut snapshot = load("healthy.openmpi-4");
        faults.iter().zip(places).for_each(|((_, hosts, strike), place)| strike(&mut snapshot, *place.get(hosts)));
        let (all, _) = alarms(&snapshot);
        let codes: BTreeSet<Code> = all.iter().filter_map(|it| it.code.built_in()).collect();
        prop_assert_eq!(codes, faults.iter().map(|(code, ..)| *code).collect());

        let (code, ..) = *named.get(&faults);
        let but = |is_named: &dyn Fn(&Finding) -> bool| Vec::from_iter(all.iter().filter(|it| !is_named(it)).cloned());
        snapshot.accepted = vec![Accepted { code: code.to_string(), hosts: None, reason: "known".into() }];
        prop_assert_eq!(alarms(&snapshot), (but(&|it| it.code == code), Vec::new()));

        snapshot.accepted.clear();
        snapshot.areas.skip.push(code.area().to_owned());
        let (left, unknown) = alarms(&snapshot);
        prop_assert_eq!(left, but(&|it| it.area() == code.area()));
        // A host that was never examined, and connections that fail, are not passed over.
        prop_assert_eq!(unknown.len(), usize::from(all.iter().any(|it| {
            it.area() == code.area() && [Code::SshRefused, Code::PortsDropped].iter().any(|code| it.code == *code)
        })));
    }
}

#[test]
fn a_consequence_is_shown_when_its_cause_is_left_out() {
    let mut snapshot = load("healthy.openmpi-4");
    [Role::Daemon, Role::DaemonBesideLauncher].into_iter().for_each(|role| remove(&mut snapshot, 1, role));
    let Format::Elf { libraries: Some(libraries), .. } =
        &mut entry(&mut snapshot, 1, Role::Program).file.as_mut().unwrap().format
    else {
        panic!("the program is no ELF file")
    };
    libraries.missing.push("libmpi.so.40".to_owned());
    let codes = |snapshot: &Snapshot| Vec::from_iter(alarms(snapshot).0.into_iter().map(|it| it.code));
    assert_eq!(codes(&snapshot), [Code::MpiDaemonMissing]);
    snapshot.areas.skip.push("mpi".to_owned());
    assert_eq!(codes(&snapshot), [Code::PathsLibraryMissing]);
}
