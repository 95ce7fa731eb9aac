//! A model explains a failure; it never overrules a rehearsal.

use crate::facts::{Rehearsal, Showing, Snapshot};
use crate::job::{Refusal, Severity};
use crate::rules::Code;
use crate::rules::finding::Finding;

/// What an error, or a doubt, rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// Something that stops this launch was seen, and a rehearsal could add nothing.
    Seen,
    /// Our model of the launcher or the MPI says so, and a rehearsal settles it.
    Predicted,
    /// The same, but a longer or larger job may meet it even if the rehearsal did not.
    Chance,
}

pub fn basis(snapshot: &Snapshot, finding: &Finding) -> Basis {
    use Code::*;
    let Some(code) = finding.code.built_in() else { return Basis::Seen };
    match (code, code.area()) {
        (HostfileSyntax | DnsUnresolvable | MpiNoAllocation | MpiNotFound | SystemOutOfTime, _) => Basis::Seen,
        (MpiBadOption, _) if !snapshot.refusal().is_some_and(is_from_our_tables) => Basis::Seen,
        // A made-up line does not place the ranks as the user's will, and does not use the ports that were named.
        (_, "placement") if !snapshot.job.has_launch_line() => Basis::Seen,
        (_, "ports") if !snapshot.job.ports.is_empty() => Basis::Seen,
        (PortsUnchecked | FabricUnchecked | IfaceUnchecked, _) => Basis::Predicted,
        (DnsSameName | IfaceLargePacketsLost | IfaceBrokenNetwork | IfacePartialNetwork, _) => Basis::Chance,
        (SystemShmUnusable | SystemOpenFiles | SystemTightLimit | SystemLockedMemory | SystemProcessLimit, _) => {
            Basis::Chance
        }
        (_, "ports" | "fabric") => Basis::Chance,
        (SchedulerRequestRefused | SchedulerStepFailed, _) if snapshot.failed_tasks().next().is_none() => {
            Basis::Predicted
        }
        (TorchEndpoint | TorchUnchecked | TorchHostsDiffer | TorchNcclFails, _) => Basis::Predicted,
        (SchedulerPmiBlocked | ContainerIsolated | PathsLibraryNotForwarded, _) => Basis::Predicted,
        (_, "hostfile" | "dns" | "mpi" | "iface" | "security" | "system" | "placement") => Basis::Predicted,
        _ => Basis::Seen,
    }
}

fn is_from_our_tables(refusal: &Refusal) -> bool {
    use Refusal::*;
    matches!(refusal, UnknownPolicy { .. } | BadValue { .. } | Repeated(_) | Conflict(_) | HostRange)
}

/// After a rehearsal that passed, a prediction is a note, or a warning if the job may still meet it.
pub fn overrule(snapshot: &Snapshot, mut findings: Vec<Finding>) -> Vec<Finding> {
    // Such a build is only for measuring that `ready` does not lean on the models.
    if option_env!("CLUSTERCHECK_WITHOUT_PREDICTIONS").is_some() {
        findings.retain(|finding| basis(snapshot, finding) == Basis::Seen);
    }
    let showing = snapshot.rehearsal.seen().map(Rehearsal::showing);
    if matches!(showing, Some(Showing::Passed | Showing::OnlyStarted)) {
        // These say only what the models could not see.
        // The rehearsal has seen it, or says more exactly what it has not.
        findings.retain(|it| it.code != Code::MpiNotInspected && it.code != Code::MpiUnknownLaunch);
    }
    // A prediction may be about the very command that the rehearsal went without.
    let is_whole = snapshot.rehearsal.seen().is_some_and(|it| it.omitted.is_empty());
    if showing != Some(Showing::Passed) || !is_whole {
        return findings;
    }
    let overrule = |finding: Finding| {
        let is_prediction = finding.severity == Severity::Error || finding.inconclusive;
        match basis(snapshot, &finding) {
            Basis::Predicted | Basis::Chance if finding.inconclusive => None,
            Basis::Predicted if is_prediction => Some(finding.into_note("none; a rehearsal of this launch passed")),
            Basis::Chance if is_prediction => {
                let effect =
                    format!("a rehearsal passed, but the real job may still meet this. Then {}", finding.effect);
                Some(Finding { severity: Severity::Warning, ..finding }.effect(effect))
            }
            _ => Some(finding),
        }
    };
    findings.into_iter().filter_map(overrule).collect()
}
