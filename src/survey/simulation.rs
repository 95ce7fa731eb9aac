//! The survey against clusters that exist only in memory.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ipnet::IpNet;
use serde_json::json;

use super::connectors::Limits;
use super::connectors::memory::{Hosts, InMemory, Reply};
use super::{Options, Survey};
use crate::agent::Request;
use crate::agent::pingpong::{Exchange, Timing};
use crate::facts::{
    Cause, DialRun, Directory, Entry, Interface, Listener, Lookup, Machine, Names, NotTried, Observation, Outcome,
    PathProbe, PathState, Snapshot,
};
use crate::job::{Areas, Flavor, Job};
use crate::rules;
use crate::rules::report::{Report, Status, Verdict};

/// One subnet of sound hosts, but for these.
#[derive(Default)]
struct Simulated {
    refuses_login: Option<usize>,
    drops_connections: Option<usize>,
    freezes_at_ports: Option<usize>,
    dies_at_names: Option<usize>,
}

/// The launch host is `node1`.
fn number(name: &str) -> usize {
    name.strip_prefix("node").map_or(1, |number| number.parse().unwrap())
}

fn address(number: usize) -> IpAddr {
    [10, 1, (number / 250) as u8, (number % 250 + 1) as u8].into()
}

fn machine(number: usize) -> Machine {
    let interface = |name: &str, address, prefix| Interface {
        name: name.to_owned(),
        addresses: vec![IpNet::new(address, prefix).unwrap()],
        carrier: true,
        ..Interface::default()
    };
    Machine {
        hostname: format!("node{number}"),
        identity: number.to_string(),
        interfaces: vec![interface("lo", [127, 0, 0, 1].into(), 8), interface("eth0", address(number), 16)],
        clock: crate::agent::machine::now(),
        ..Machine::default()
    }
}

impl Hosts for Simulated {
    fn refusal(&self, name: &str) -> Option<Cause> {
        (self.refuses_login == Some(number(name))).then_some(Cause::Refused)
    }

    fn reply(&self, name: &str, request: &Request) -> Reply {
        let own = Some(number(name));
        Reply::Answer(match request {
            Request::Describe(_) => json!(machine(number(name))),
            Request::Resolve(_) if own == self.dies_at_names => return Reply::Death,
            Request::Resolve(question) => {
                let lookup =
                    |name: &String| Lookup::Found { addresses: vec![address(number(name))], canonical: name.clone() };
                let lookups = question.names.iter().map(|name| (name.clone(), lookup(name))).collect();
                json!(Names { lookups, asked: question.names.len(), ..Names::default() })
            }
            Request::Inspect(question) => {
                let directory = Directory { has_token: Some(true), ..Directory::default() };
                let entry = Entry {
                    readable: true,
                    writable: true,
                    executable: true,
                    directory: Some(directory),
                    ..Entry::default()
                };
                let state = || PathState::Found(Box::new(entry.clone()));
                json!(Vec::from_iter(question.queries.iter().map(|it| PathProbe {
                    role: it.role,
                    path: it.path.clone(),
                    state: state()
                })))
            }
            Request::Listen(_) if own == self.freezes_at_ports => return Reply::Silence,
            Request::Listen(question) => {
                json!((
                    number(name),
                    Vec::from_iter(question.ranges.iter().map(|&range| Listener { range, port: Ok(40_000) }))
                ))
            }
            Request::Dial(question) => {
                let others = (0..).zip(&question.targets).filter(|(_, target)| target.1 as usize != number(name));
                let is_dropped = |id: u32| self.drops_connections == Some(id as usize);
                json!(DialRun::pack(
                    others.map(|(at, it)| (at, if is_dropped(it.1) { Outcome::Dropped } else { Outcome::Connected }))
                ))
            }
            Request::PingPong(question) => {
                let timing = |it: &Exchange| {
                    let us = 20.0 + f64::from(it.out_bytes + it.back_bytes) / 1000.0;
                    Timing {
                        repetitions: it.repetitions,
                        mean_us: us,
                        best_us: us,
                        median_us: us,
                        p99_us: us,
                        retransmissions: 0,
                        queued: 0.0,
                    }
                };
                json!(Ok::<_, ()>(Vec::from_iter(question.exchanges.iter().map(timing))))
            }
            Request::RemoveTokens(_) => json!(()),
            _ => return Reply::Death,
        })
    }
}

fn survey(hosts: usize, cluster: Simulated, timeout: Option<Duration>) -> (Snapshot, Report) {
    let limits = Limits { fanout: 64, login_timeout: None, deadline: timeout.map(|it| Instant::now() + it) };
    let options = Options {
        known_python: None,
        via: None,
        limits,
        agent: None,
        areas: Areas::default(),
        all_logins: false,
        sample_above: 200,
    };
    let connector = InMemory(Arc::new(cluster));
    let job = Job::example(Flavor::MpichCh3, hosts);
    let mut survey = Survey::start_with(job, &options, &connector, |_, _| Ok(Box::new(connector.clone()))).unwrap();
    survey.observe(&rules::probes(&options.areas)).unwrap();
    let snapshot = survey.finish().unwrap();
    let report = rules::judge(&snapshot).report;
    (snapshot, report)
}

fn alarms(report: &Report) -> Vec<String> {
    report.findings.iter().map(|it| format!("{} {}", it.code, it.hosts.join(","))).collect()
}

#[test]
fn every_pair_of_a_small_cluster_is_dialled() {
    let (_, report) = survey(5, Simulated::default(), None);
    assert_eq!((report.verdict, report.connectivity.tested), (Verdict::Ready, 20));
}

#[test]
fn a_host_that_dies_or_freezes_is_lost_and_the_others_are_checked() {
    let (_, report) =
        survey(6, Simulated { dies_at_names: Some(3), freezes_at_ports: Some(5), ..Simulated::default() }, None);
    assert_eq!((alarms(&report), report.connectivity.tested), (vec!["ssh.agent-lost node3,node5".to_owned()], 12));
    let ports = report.checks.iter().find(|row| row.id == "ports").unwrap();
    assert_eq!(ports.detail, "all 12 connections between hosts work; not checked on node[3,5]");
}

#[test]
fn a_round_that_the_deadline_cut_off_is_not_tried_and_not_ok() {
    let frozen = Simulated { freezes_at_ports: Some(2), ..Simulated::default() };
    let (snapshot, report) = survey(3, frozen, Some(Duration::from_secs(2)));
    assert!(snapshot.nodes.iter().all(|node| node.dials == Observation::NotTried(NotTried::OutOfTime)));
    let row = |id| report.checks.iter().find(|row| row.id == id).unwrap();
    assert_eq!(
        (report.verdict, row("dns").status, row("ports").status),
        (Verdict::Unknown, Status::Ok, Status::Skipped)
    );
    assert_eq!(row("ports").detail, "the run's --timeout left no time for it");
}

/// `tests/benchmark` times the two tests of this.
fn two_bad_hosts_are_found_among(hosts: usize) {
    let cluster = Simulated { refuses_login: Some(123), drops_connections: Some(777), ..Simulated::default() };
    let (snapshot, report) = survey(hosts, cluster, None);
    assert_eq!(alarms(&report), ["ssh.refused node123", "ports.dropped node777"]);
    assert_eq!((report.connectivity.tested as usize).div_ceil(hosts), 10);
    assert!(snapshot.speeds.items().len() >= hosts / 2 - 2);
}

#[test]
fn among_a_thousand() {
    two_bad_hosts_are_found_among(1000);
}

#[test]
fn among_ten_thousand() {
    two_bad_hosts_are_found_among(10_000);
}
