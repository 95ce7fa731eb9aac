//! What changed between two snapshots, folded over the hosts.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Write;

use serde::Serialize;

use crate::base::text::{list, printable, shorten, size};
use crate::facts::{Limit, Machine, Node, PathProbe, PathState, Reading, Role, Snapshot};
use crate::job::Severity;
use crate::job::declared::Check;
use crate::job::hosts::fold;
use crate::rules::report::Report;

/// What a thing is, by its name.
type Facts = BTreeMap<String, String>;

#[derive(Serialize)]
pub struct Difference {
    pub what: String,
    /// Empty for the job itself.
    pub hosts: Vec<String>,
    pub before: String,
    pub now: String,
}

pub fn differences(old: (&Snapshot, &Report), new: (&Snapshot, &Report)) -> Vec<Difference> {
    let mut folded: BTreeMap<(bool, String, String, String), Vec<String>> = BTreeMap::new();
    let mut compare = |before: Facts, now: Facts, host: Option<&String>| {
        // What only one of the two runs looked at has not been seen to change.
        for (what, before) in before {
            if let Some(now) = now.get(&what).filter(|now| **now != before) {
                folded.entry((host.is_some(), what, before, now.clone())).or_default().extend(host.cloned());
            }
        }
    };
    let settings = BTreeSet::from_iter([old.0, new.0].into_iter().flat_map(|it| it.job.settings.values.keys()));
    compare(of_job(old, &settings), of_job(new, &settings), None);
    let earlier: HashMap<&String, &Node> = old.0.nodes.iter().map(|node| (&node.name, node)).collect();
    for (before, now) in new.0.nodes.iter().filter_map(|node| Some((earlier.get(&node.name)?, node))) {
        compare(of_node(before, &old.0.declared), of_node(now, &new.0.declared), Some(&now.name));
    }
    folded.into_iter().map(|((_, what, before, now), hosts)| Difference { what, hosts, before, now }).collect()
}

fn or_none(items: impl IntoIterator<Item = String>) -> String {
    Some(list(&Vec::from_iter(items))).filter(|text| !text.is_empty()).unwrap_or("none".to_owned())
}

fn of_job((snapshot, report): (&Snapshot, &Report), settings: &BTreeSet<&String>) -> Facts {
    let job = &snapshot.job;
    let alarms = report.findings.iter().filter(|finding| finding.severity != Severity::Note);
    let own = [
        ("errors and warnings", or_none(alarms.map(|it| format!("{} {}", it.code, fold(&it.hosts)).trim().to_owned()))),
        ("the hosts", fold(job.hosts.hosts.iter().map(|host| &host.name))),
        ("the MPI", or_none(job.mpi.iter().map(|mpi| mpi.title.clone()))),
        ("the launcher", or_none(job.launcher().map(|it| it.path.clone()))),
        ("the program", or_none(job.program.clone())),
        ("the working directory", job.working_directory.clone()),
    ];
    let set = settings.iter().map(|&name| (name.clone(), job.settings.get(name).unwrap_or("not set").to_owned()));
    own.into_iter().map(|(what, value)| (what.to_owned(), value)).chain(set).collect()
}

fn of_node(node: &Node, declared: &[Check]) -> Facts {
    let mut facts = Facts::from([("reached".to_owned(), if node.is_reached() { "yes" } else { "no" }.to_owned())]);
    facts.extend(node.machine.iter().flat_map(of_machine));
    facts.extend(node.paths.iter().filter(|probe| probe.role != Role::LaunchHostsProgram).filter_map(of_path));
    let lookups = node.names.seen().into_iter().flat_map(|names| &names.lookups);
    facts.extend(
        lookups.map(|(name, it)| (format!("the address of {name}"), or_none(it.first().map(|it| it.to_string())))),
    );
    if let Some(python) = node.python.seen() {
        facts.insert("Python".to_owned(), format!("{} in {}", python.version, python.prefix));
        let found = python.packages.iter().map(|(name, version)| (name, version.as_deref().unwrap_or("there")));
        let all = found.chain(python.missing.iter().map(|name| (name, "missing")));
        facts.extend(all.map(|(name, state)| (format!("the Python package {name}"), state.to_owned())));
    }
    let state = node.slurm.as_ref().map(|it| it.out_of_service.clone().unwrap_or("in service".to_owned()));
    facts.extend(state.map(|state| ("its state in Slurm".to_owned(), state)));
    // Only a check that expects one value reads something steady. The others read loads and counters.
    for (check, reading) in declared
        .iter()
        .zip(&node.readings)
        .filter(|(check, _)| check.expect.same_everywhere || check.expect.equals.is_some())
    {
        if let Reading::Seen(values) = reading {
            facts.insert(check.id.clone(), or_none(values.iter().map(|value| value.text.clone())));
        }
    }
    facts
}

fn of_machine(machine: &Machine) -> Facts {
    let limit = |limit: Limit, show: fn(u64) -> String| limit.soft.map_or("unlimited".to_owned(), show);
    let interfaces = machine.outward().map(|it| {
        let addresses = Vec::from_iter(it.addresses.iter().map(ToString::to_string)).join(" ");
        format!("{} {addresses}{}", it.name, if it.carrier { "" } else { " (no carrier)" })
    });
    let selinux =
        machine.security.selinux.as_ref().map_or("off", |it| if it.enforcing { "enforcing" } else { "permissive" });
    let own = [
        ("its hostname", machine.hostname.clone()),
        ("your account", format!("uid {}, gid {}", machine.uid, machine.gid)),
        ("CPUs", machine.cpus.to_string()),
        ("interfaces", or_none(interfaces)),
        ("active RDMA devices", or_none(machine.fabric.clone())),
        ("firewalls", or_none(machine.security.firewalls.iter().map(|it| it.name().to_owned()))),
        ("SELinux", selinux.to_owned()),
        ("ulimit -n", limit(machine.open_files, |files| files.to_string())),
        ("ulimit -l", limit(machine.locked_bytes, size)),
        ("ulimit -s", limit(machine.stack_bytes, size)),
        ("ulimit -v", limit(machine.address_bytes, size)),
        ("ulimit -f", limit(machine.file_bytes, size)),
    ];
    let mut facts: Facts = own.into_iter().map(|(what, value)| (what.to_owned(), value)).collect();
    for interface in machine.outward() {
        facts.insert(format!("the MTU of {}", interface.name), interface.mtu.to_string());
        facts.extend(
            interface.mbit_per_s.map(|it| (format!("the speed of {}", interface.name), format!("{it} Mbit/s"))),
        );
    }
    let names = ["PATH", "LD_LIBRARY_PATH", "TMPDIR"].into_iter().chain(crate::job::variables::RANK_SETTINGS);
    facts.extend(names.map(|name| (format!("its own {name}"), machine.variable(name).unwrap_or("not set").to_owned())));
    facts
}

fn of_path(probe: &PathProbe) -> Option<(String, String)> {
    let state = match &probe.state {
        PathState::Missing { .. } => "missing".to_owned(),
        PathState::Denied { .. } => "barred".to_owned(),
        PathState::Stale { .. } | PathState::Hung { .. } => "on a broken mount".to_owned(),
        PathState::Found(entry) => match (&entry.file, &entry.directory) {
            (Some(file), _) => {
                let digest =
                    file.digest.as_ref().map_or(format!("time {}", file.stamp.modified_ns / 1_000_000_000), |it| {
                        format!("SHA-256 {}", shorten(it, 8))
                    });
                let libraries = probe.libraries().into_iter().flat_map(|it| {
                    let mpi = it.mpi.iter().take(1).map(|library| format!(", loads {}", library.real_path));
                    mpi.chain(it.missing.iter().map(|name| format!(", lacks {name}")))
                });
                format!("{}, {digest}{}", size(file.stamp.bytes), String::from_iter(libraries))
            }
            (_, Some(directory)) => {
                let is_full =
                    directory.free_bytes.is_some_and(|free| free < 1 << 20) || directory.free_inodes == Some(0);
                let marks =
                    [(!entry.writable, ", read-only"), (is_full, ", full")].into_iter().filter(|(holds, _)| *holds);
                let place = entry
                    .mount
                    .as_ref()
                    .filter(|_| entry.writable)
                    .map_or("there".to_owned(), |mount| format!("on {mount}"));
                place + &String::from_iter(marks.map(|(_, mark)| mark))
            }
            _ => return None,
        },
    };
    Some((probe.path.clone(), state))
}

pub fn render(old: (&Snapshot, &Report), new: &Report, differences: &[Difference]) -> String {
    let time = humantime::format_rfc3339_seconds(
        std::time::UNIX_EPOCH + std::time::Duration::from_secs(old.0.started.min(1 << 37)),
    );
    let (before, now) = (old.1.verdict.name(), new.verdict.name());
    let mut out = match differences {
        [] => format!("Nothing that was looked at has changed since {time}.\n"),
        _ => format!("What has changed since {time}:\n"),
    };
    for Difference { what, hosts, before, now } in differences {
        let place = if hosts.is_empty() { String::new() } else { format!(" on {}", shorten(&fold(hosts), 200)) };
        let [what, before, now] = [&format!("{what}{place}"), before, now].map(|text| printable(text));
        let _ = write!(out, "\n{what}\n  before:  {before}\n  now:     {now}\n");
    }
    out + &if before == now { format!("\nstill {now}\n") } else { format!("\n{now}; it was {before}\n") }
}
