//! PyTorch's launchers that wait for each other in vain, as their running processes show it.

use super::picture::Picture;
use crate::agent::launchers::LauncherKind;
use crate::base::text::count;
use crate::job::Severity;
use crate::rules::Code;
use crate::rules::finding::{Finding, Fix};
use crate::rules::grouping::group;

const WAITS: &str = "the launchers wait for each other, and stop after many minutes with a timeout";

pub fn cannot_be_held(picture: &Picture) -> Option<Finding> {
    if !picture.ranks().is_empty() {
        return None;
    }
    shared_number(picture).or_else(|| lacks_srun(picture))
}

/// The preflight reads one line, which does not show the launchers that other lines have started.
pub fn refutes(picture: &Picture, finding: &Finding) -> bool {
    let seats = picture.seats();
    let Some((_, seat)) = seats.first() else { return false };
    let has_met = !picture.ranks().is_empty();
    if finding.code == Code::TorchNodeCount {
        return seats.len() == seat.awaited as usize;
    }
    has_met && [Code::TorchNodeRank, Code::TorchPortBusy].iter().any(|code| finding.code == *code)
}

fn shared_number(picture: &Picture) -> Option<Finding> {
    let by_number = group(picture.seats().into_iter().filter_map(|(node, seat)| Some((seat.number?, node))));
    let (number, nodes) = by_number.into_iter().find(|(_, nodes)| nodes.len() > 1)?;
    let summary = format!("{} are each told that they are node {number}", count(nodes.len(), "launcher"));
    let advice = "give each host its own number. Behind srun, write `\\$SLURM_NODEID` with the backslash, inside \
        `bash -c \"…\"`, so that each task reads it and the batch script does not";
    let finding = Finding::new(Severity::Error, Code::TorchNodeRank, summary)
        .seen(format!("the lines that are running on {} have the same number", picture.names(nodes)));
    Some(finding.effect(WAITS).fix(Fix::advice(advice)))
}

fn lacks_srun(picture: &Picture) -> Option<Finding> {
    let launcher = picture.launcher;
    let is_in_script = launcher.kind == LauncherKind::OnEachHost && launcher.slurm_job.is_some();
    if !is_in_script || launcher.srun_port.is_some() || !picture.unseen().is_empty() {
        return None;
    }
    let [(node, seat)] = picture.seats()[..] else { return None };
    if seat.awaited < 2 {
        return None;
    }
    let name = &launcher.name;
    let summary = format!("{name} waits for {} hosts, but runs only on {}", seat.awaited, picture.names([node]));
    let finding = Finding::new(Severity::Error, Code::TorchNodeCount, summary)
        .seen("srun has not started it, and a job's script runs only on its first node")
        .effect(WAITS)
        .fix(Fix::advice(format!("put `srun` in front of `{name}`, to start it on every node")));
    Some(if picture.is_young() { finding.into_unknown() } else { finding })
}
