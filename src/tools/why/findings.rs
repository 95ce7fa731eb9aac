//! The one cause: what the job itself shows, or else what the preflight found, with the live evidence.

use super::picture::{Picture, Placed};
use super::{Inquiry, meeting, output};
use crate::agent::job::Doing;
use crate::base::cpus;
use crate::base::text::{list, shorten};
use crate::facts::NodeId;
use crate::job::Severity;
use crate::rules::Code;
use crate::rules::finding::{Finding, Fix};
use crate::rules::grouping::{distinct, group};

const MAX_FIXES: usize = 3;

/// Only a job that is seen to make progress gets neither an error nor an inconclusive finding.
pub fn join(picture: &Picture, inquiry: &Inquiry, mut preflight: Vec<Finding>) -> Vec<Finding> {
    let plain = stopped(picture).or_else(|| picture.makes_progress().then(|| progress(picture)));
    if let Some(finding) = plain {
        return Vec::from_iter([finding].into_iter().chain(unseen(picture)));
    }
    if preflight.first().is_none_or(|it| it.inconclusive) {
        let own = in_file_system(picture)
            .or_else(|| unanswered(picture))
            .or_else(|| meeting::cannot_be_held(picture))
            .or_else(|| output::cause(picture))
            .or_else(|| preflight.is_empty().then(|| unexplained(picture, inquiry)));
        preflight.splice(..0, own.map(|it| if it.severity == Severity::Error { it } else { it.into_unknown() }));
    }
    if let Some(cause) = preflight.first_mut() {
        cause.evidence.splice(..0, picture.lines());
    }
    preflight
}

/// What can still be said when no cause is known.
fn unexplained(picture: &Picture, inquiry: &Inquiry) -> Finding {
    let unsure_of_hosts = if picture.has_all_ranks() { None } else { inquiry.edited_hostfile.as_deref() };
    unseen(picture)
        .or_else(|| unsure_of_hosts.map(|path| hostfile_changed(path).into_unknown()))
        .or_else(|| nothing_started(picture))
        .or_else(|| absent(picture))
        .unwrap_or_else(|| in_program(picture, inquiry))
}

fn about(
    picture: &Picture,
    severity: Severity,
    code: Code,
    summary: String,
    nodes: impl IntoIterator<Item = NodeId>,
) -> Finding {
    Finding::new(severity, code, summary).on(picture.hosts(nodes))
}

pub fn hostfile_changed(path: &str) -> Finding {
    let summary = format!("{} has changed since the job started, so it was not used", shorten(path, 120));
    Finding::new(Severity::Note, Code::HangHostfileChanged, summary)
        .effect("only the hosts that are connected to the launcher were looked at")
}

fn read_output() -> Fix {
    Fix::run("look for the reason in the job's output", "clustercheck explain LOGFILE").with_placeholder()
}

/// `effect` holds once the job has had time to start.
fn unless_young(picture: &Picture, finding: Finding, effect: &str) -> Finding {
    let young = "the job has only just begun, so it may still go on; look again in a moment";
    finding.effect(if picture.is_young() { young } else { effect }).fix(read_output())
}

/// The hosts are not at fault where the launcher has reached none of them.
fn nothing_started(picture: &Picture) -> Option<Finding> {
    if picture.has_spread() || picture.is_batch_script() {
        return None;
    }
    let summary = format!("{} is running, but has no rank on any host", picture.launcher.name);
    let finding = Finding::unknown(Code::LaunchStalled, summary);
    Some(unless_young(picture, finding, "its ranks have never started, or have all ended, and it still waits"))
}

/// One fix for each of the first few hosts, given the ids of the processes there.
fn on_each(picture: &Picture, members: &[Placed], fix: impl Fn(&[String]) -> Fix) -> Vec<Fix> {
    let by_host = group(members.iter().map(|(node, member)| (*node, member.pid.to_string())));
    by_host
        .into_iter()
        .take(MAX_FIXES)
        .map(|(node, pids)| fix(&pids).on([&picture.snapshot.nodes[node].name]))
        .collect()
}

fn stopped(picture: &Picture) -> Option<Finding> {
    let members = Some(picture.doing(Doing::Stopped)).filter(|it| !it.is_empty())?;
    let others = Vec::from_iter(picture.ranks().into_values().filter(|(_, it)| it.doing != Doing::Stopped));
    let summary = format!("a signal or a debugger has stopped {}", picture.who(&members));
    let finding =
        about(picture, Severity::Error, Code::HangStopped, summary, members.iter().map(|(node, _)| *node))
            .seen_all((!others.is_empty()).then(|| {
                format!("{} --> {}: it was stopped at both looks", picture.who(&others), picture.who(&members))
            }))
            .effect("the rest of the job waits for ever");
    Some(
        finding.fixes(on_each(picture, &members, |pids| {
            Fix::run("let it go on", format!("kill -CONT {}", pids.join(" ")))
        })),
    )
}

fn in_file_system(picture: &Picture) -> Option<Finding> {
    let members = Some(picture.doing(Doing::InFileSystem)).filter(|it| !it.is_empty())?;
    let summary = format!("a file system does not answer {}", picture.who(&members));
    let finding = about(picture, Severity::Warning, Code::PathsHung, summary, members.iter().map(|(node, _)| *node));
    let look =
        |pids: &[String]| Fix::run("see which files it has open", format!("ls -l /proc/{0}/cwd /proc/{0}/fd", pids[0]));
    Some(
        finding
            .effect("the job goes on only when the disk or the file server does")
            .fixes(on_each(picture, &members, look)),
    )
}

fn unanswered(picture: &Picture) -> Option<Finding> {
    let waits = Some(picture.waits()).filter(|it| !it.is_empty())?;
    let (sources, targets) =
        (distinct(waits.iter().map(|it| it.from.0)), distinct(waits.iter().filter_map(|it| it.to)));
    // The host that is at one end of every stuck connection, if there is just one; or else those that do not answer.
    let is_in_all = |node: &NodeId| waits.iter().all(|wait| wait.from.0 == *node || wait.to == Some(*node));
    let common = distinct(sources.iter().chain(&targets).copied().filter(is_in_all));
    let (severity, nodes, summary) = match (targets.is_empty(), common.len()) {
        (true, _) => {
            (Severity::Warning, sources, format!("the job calls {}, which does not answer", waits[0].stuck.peer))
        }
        (false, 1) => (
            Severity::Error,
            common.clone(),
            format!("the job's packets to or from {} are lost", picture.names(common)),
        ),
        (false, _) => {
            (Severity::Error, targets.clone(), format!("the job's packets to {} are lost", picture.names(targets)))
        }
    };
    let ports = Vec::from_iter(
        group(waits.iter().map(|it| (it.stuck.peer.port(), ()))).into_keys().map(|port| port.to_string()),
    );
    let advice =
        format!("see that no firewall drops TCP between the hosts; the job uses port {}", shorten(&list(&ports), 60));
    let finding = about(picture, severity, Code::PortsDropped, summary, nodes)
        .effect("the job goes on if its packets pass again soon, and otherwise fails");
    let fix = Fix::advice(advice).as_root().on(&finding.hosts);
    Some(finding.fix(fix))
}

fn absent(picture: &Picture) -> Option<Finding> {
    if picture.is_batch_script() && picture.ranks().is_empty() {
        return None;
    }
    let (hosts, missing) = (picture.without_ranks(), picture.missing_ranks());
    let bare = Vec::from_iter(hosts.iter().copied().filter(|&node| !picture.has_process_on(node)));
    if !bare.is_empty() {
        let summary = format!("no process of the job is on {}", picture.names(bare.clone()));
        let finding = about(picture, Severity::Warning, Code::HangNotStarted, summary, bare);
        // Other launchers start their own processes on the other hosts.
        let start = (picture.launcher.name == "torchrun").then(|| {
            Fix::advice("if torchrun was never started there, start it; every host needs its own").on(&finding.hosts)
        });
        let effect = "unless the ranks there had finished their work, the other hosts wait for ever";
        return Some(unless_young(picture, finding.fixes(start), effect));
    }
    if picture.ranks().is_empty() {
        let summary = "the job has a process on each host, but no rank is running";
        let effect = "the launchers wait for each other, or for ranks that have ended";
        return Some(unless_young(picture, Finding::unknown(Code::HangNotStarted, summary), effect));
    }
    if missing.is_empty() {
        return None;
    }
    let summary = format!("some ranks have ended or never started: {}", shorten(&cpus::fold(missing), 60));
    let finding = about(picture, Severity::Warning, Code::HangRankGone, summary, hosts);
    Some(unless_young(picture, finding, "unless the missing ranks had finished their work, the others wait for ever"))
}

fn unseen(picture: &Picture) -> Option<Finding> {
    let unseen = Some(picture.unseen()).filter(|it| !it.is_empty())?;
    let nodes = || unseen.iter().map(|(node, _)| *node);
    let finding = about(
        picture,
        Severity::Warning,
        Code::HangUnchecked,
        format!("the job could not be seen on {}", picture.names(nodes())),
        nodes(),
    );
    let check = Fix::run("see why", picture.snapshot.job.hosts.given_to("clustercheck"));
    Some(Finding {
        inconclusive: true,
        ..finding.seen(&unseen[0].1).effect("nothing is known of the ranks there").fix(check)
    })
}

fn progress(picture: &Picture) -> Finding {
    let counts = |(_, it): &Placed| match it.rank {
        Some(_) => it.has_moved_data,
        None => picture.is_batch_script() && it.has_moved_in_file,
    };
    let moving = Vec::from_iter(picture.members.iter().copied().filter(counts));
    Finding::new(Severity::Note, Code::HangMakesProgress, "the job is not hanging: it is making progress")
        .seen(format!("in the last second, {} got data or wrote some", picture.who(&moving)))
}

fn in_program(picture: &Picture, inquiry: &Inquiry) -> Finding {
    let mut groups = Vec::from_iter(group(picture.workers().into_iter().map(|placed| (placed.1.doing, placed))));
    groups.sort_by_key(|(_, members)| members.len());
    let seen = groups.iter().map(|(doing, members)| {
        let what =
            if *doing == Doing::Running { "using the CPU, to compute or to wait for a message" } else { "asleep" };
        format!("{}: {what}", picture.who(members))
    });
    let odd = (groups.len() > 1).then(|| format!("so look first at {}, unlike the rest", picture.who(&groups[0].1)));
    let summary = if picture.is_batch_script() {
        "the job's script runs no launcher now, and its program was not seen to go on"
    } else {
        "the hosts and the network are sound, so a hang is probably in the program"
    };
    let effect = "no data moved over TCP for a second. A deadlock looks like this, but so do a long computation and \
        messages over RDMA or shared memory";
    let stacks = Fix::advice("to see where each rank is, ask again with `--stacks`; that pauses each for a moment");
    Finding::unknown(Code::HangInProgram, summary)
        .seen_all(seen.chain(odd))
        .effect(effect)
        .fixes((!inquiry.takes_stacks).then_some(stacks))
}
