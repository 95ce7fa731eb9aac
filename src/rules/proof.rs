//! Whether each need of a launch was shown to hold. Rules say why one broke, but no rule grants `ready` by keeping
//! silent: a need that did not hold, and that no finding accounts for, becomes a finding here.

use crate::base::text::list;
use crate::facts::{Linked, Node, NodeId, NotTried, Observation, Rehearsal, Role, Showing};
use crate::job::Severity;
use crate::launch::needs::{Grant, Medium, Need, Thing};
use crate::rules::finding::{Finding, Fix};
use crate::rules::grouping::distinct;
use crate::rules::headline::{Headline, naming};
use crate::rules::{Cluster, Code};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Proof {
    Held,
    /// It was tried for only some of the pairs.
    HeldOnSample,
    /// On these hosts, if it is known which.
    Broke(Vec<NodeId>),
    Open(Vec<Gap>),
    /// The user has not asked for it.
    LeftOut,
}

/// Something that was not seen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gap {
    /// None if it is about the launch as a whole.
    pub node: Option<NodeId>,
    pub reason: String,
    /// Otherwise it was never asked for, perhaps because of another fault.
    pub was_tried: bool,
}

pub type Proofs<'a> = Vec<(&'a Need, Proof)>;

/// How a need is spoken of.
struct Wording {
    /// The rows of the table that rest on it.
    areas: &'static [&'static str],
    code: Code,
    what: &'static str,
    effect: &'static str,
    advice: &'static str,
}

const AGAIN: &str = "run the check again on the hosts themselves, with these settings, and not on a snapshot";

fn wording(need: &Need) -> Wording {
    let wording = |areas, code, what, effect, advice| Wording { areas, code, what, effect, advice };
    match need {
        Need::Started(_) | Need::StartedInTree => {
            wording(&["ssh"], Code::SshNotTried, "the launcher's logins", "the job starts only if they work", AGAIN)
        }
        Need::Resolved(_) => {
            wording(&["dns"], Code::DnsUnchecked, "the hosts' names", "the job starts only if they resolve", AGAIN)
        }
        Need::Loaded(Thing::Files, _) => wording(
            &["paths", "mpi", "system"],
            Code::PathsUnchecked,
            "the job's files",
            "a limit on processes, memory or open files would stop the job too",
            "log in there, and see the limits with `ulimit -a`",
        ),
        Need::Loaded(Thing::Libraries, _) => wording(
            &["paths"],
            Code::PathsUnchecked,
            "the program's libraries",
            "the ranks stop at once if one of them is missing",
            "log in there, and give the program to `ldd`",
        ),
        Need::Loaded(Thing::Packages, _) => wording(
            &["python"],
            Code::PythonUnchecked,
            "the script's imports",
            "the job stops if one of them fails there",
            "see that this interpreter starts there, and that it is Python 3.6 or later",
        ),
        Need::Loaded(Thing::Image, _) => wording(
            &["container"],
            Code::ContainerUnchecked,
            "the inside of the container",
            "the hosts were checked, but not the program, its libraries or its MPI",
            "see that `apptainer exec IMAGE true` works there",
        ),
        Need::Granted(Grant::Slots) => {
            wording(&["placement"], Code::PlacementUnchecked, "the hosts' cores", "the ranks may not fit", AGAIN)
        }
        Need::Granted(Grant::Pmi) => wording(
            &["placement"],
            Code::PlacementUnchecked,
            "the way in which srun's ranks find each other",
            "each rank may run alone",
            "see what `srun --mpi=list` says",
        ),
        Need::Connected(Medium::Tcp, _) => wording(
            &["ports", "iface"],
            Code::PortsUnchecked,
            "the job's connections",
            "the job hangs if they are blocked",
            AGAIN,
        ),
        Need::Connected(Medium::Rdma, _) => wording(
            &["fabric"],
            Code::FabricUnchecked,
            "RDMA",
            "if the adapter or its driver is stuck, the job hangs as it starts",
            "type `timeout 10 ibv_devinfo` there; if that hangs too, the host needs a restart",
        ),
        Need::Rehearsed => wording(
            &["launch"],
            Code::LaunchUnchecked,
            "the launch itself",
            "nothing wrong was found, but it is not proved that the job starts and that its ranks can talk",
            "start the job with a small input; or add `--skip launch`, to go by the other checks alone",
        ),
    }
}

pub fn all<'a>(cluster: &Cluster<'a>) -> Proofs<'a> {
    cluster.plan.needs.iter().map(|need| (need, prove(cluster, need))).collect()
}

/// Those of the needs that an area's row rests on.
pub fn of_area<'p>(proofs: &'p Proofs, area: &'p str) -> impl Iterator<Item = &'p Proof> + Clone {
    proofs.iter().filter(move |(need, _)| wording(need).areas.contains(&area)).map(|(_, proof)| proof)
}

fn gap<T>(node: Option<NodeId>, observation: &Observation<T>) -> Option<Gap> {
    if matches!(observation, Observation::NotTried(NotTried::LeftOut)) {
        return None;
    }
    Some(Gap { node, reason: observation.gap()?.to_owned(), was_tried: observation.was_tried() })
}

fn prove(cluster: &Cluster, need: &Need) -> Proof {
    let snapshot = cluster.snapshot;
    if !wording(need).areas.iter().any(|area| snapshot.areas.includes(area)) {
        return Proof::LeftOut;
    }
    let has_passed = snapshot.rehearsal.seen().is_some_and(|it| it.showing() == Showing::Passed);
    let on_each = |nodes: &[NodeId], gap: &dyn Fn(NodeId, &Node) -> Option<Gap>| {
        Vec::from_iter(nodes.iter().filter_map(|&id| gap(id, &snapshot.nodes[id])))
    };
    let with_ranks = |nodes: &[NodeId]| {
        Vec::from_iter(cluster.rank_hosts().map(|host| host.id).filter(|id| nodes.binary_search(id).is_ok()))
    };
    let gaps = match need {
        Need::Rehearsed => return prove_rehearsal(cluster),
        Need::Started(nodes) => {
            let unreached = Vec::from_iter(nodes.iter().copied().filter(|&id| !snapshot.nodes[id].is_reached()));
            return if unreached.is_empty() { Proof::Held } else { Proof::Broke(unreached) };
        }
        // The job's own files are more than a rehearsal touches.
        Need::Loaded(Thing::Files, nodes) => on_each(nodes, &|id, node| gap(Some(id), &node.paths)),
        _ if has_passed => Vec::new(),
        Need::StartedInTree => Vec::from_iter(gap(None, &snapshot.tree_logins)),
        Need::Resolved(nodes) => on_each(nodes, &|id, node| gap(Some(id), &node.names)),
        Need::Loaded(Thing::Libraries, nodes) => on_each(&with_ranks(nodes), &|id, node| {
            let reason = node.probe(Role::Program)?.libraries()?.unasked.clone()?;
            Some(Gap { node: Some(id), reason, was_tried: true })
        }),
        Need::Loaded(Thing::Packages, nodes) => on_each(&with_ranks(nodes), &|id, node| gap(Some(id), &node.python)),
        Need::Loaded(Thing::Image, nodes) => on_each(&with_ranks(nodes), &|id, node| gap(Some(id), &node.container)),
        Need::Granted(Grant::Slots) => {
            snapshot.workers().filter_map(|it| gap(Some(it.id), &it.node.topology)).collect()
        }
        Need::Granted(Grant::Pmi) => Vec::from_iter(gap(None, &snapshot.launcher.pmi)),
        Need::Connected(Medium::Rdma, _) if !cluster.ranks_span_hosts() => Vec::new(),
        Need::Connected(Medium::Rdma, nodes) => on_each(&with_ranks(nodes), &|id, node| gap(Some(id), &node.rdma)),
        Need::Connected(Medium::Tcp, nodes) => return prove_connections(cluster, nodes),
    };
    if gaps.is_empty() { Proof::Held } else { Proof::Open(gaps) }
}

fn prove_connections(cluster: &Cluster, nodes: &[NodeId]) -> Proof {
    let snapshot = cluster.snapshot;
    let mut gaps = Vec::from_iter(nodes.iter().filter_map(|&id| gap(Some(id), &snapshot.nodes[id].dials)));
    let never_called =
        |&id| Gap { node: Some(id), reason: "no connection to it was tried".to_owned(), was_tried: true };
    if gaps.is_empty() {
        gaps.extend(cluster.undialled.iter().map(never_called));
    }
    match (gaps.is_empty(), snapshot.all_pairs) {
        (false, _) => Proof::Open(gaps),
        (true, true) => Proof::Held,
        (true, false) => Proof::HeldOnSample,
    }
}

fn prove_rehearsal(cluster: &Cluster) -> Proof {
    let observation = &cluster.snapshot.rehearsal;
    let Some(rehearsal) = observation.seen() else { return Proof::Open(Vec::from_iter(gap(None, observation))) };
    let open = |reason: String| Proof::Open(vec![Gap { node: None, reason, was_tried: true }]);
    match rehearsal.showing() {
        Showing::Passed if rehearsal.all_pairs => Proof::Held,
        Showing::Passed => Proof::HeldOnSample,
        Showing::OnlyStarted => open(only_started(cluster, rehearsal)),
        Showing::Nothing(reason) => open(reason.to_owned()),
        Showing::LoneRanks | Showing::Failed | Showing::Stalled => Proof::Broke(Vec::new()),
    }
}

fn only_started(cluster: &Cluster, rehearsal: &Rehearsal) -> String {
    let hidden = rehearsal.ranks.iter().filter(|rank| rank.linked == Some(Linked::Hidden)).count();
    format!(
        "{} started {}, and each found the program. But {} has its MPI linked statically, or loads it later, so \
         MPI_Init and the messages were not tried",
        rehearsal.launcher,
        crate::base::text::count(hidden, "rank"),
        cluster.snapshot.job.program.as_deref().unwrap_or("it"),
    )
}

/// A finding for each need that did not hold, where none of `findings` says why.
pub fn unaccounted(cluster: &Cluster, proofs: &Proofs, findings: &[Finding]) -> Vec<Finding> {
    let mut alarms =
        Vec::from_iter(findings.iter().filter(|it| it.severity == Severity::Error || it.inconclusive).cloned());
    let known = alarms.len();
    for (need, proof) in proofs {
        let wording = wording(need);
        let gaps = match proof {
            Proof::Held | Proof::HeldOnSample | Proof::LeftOut => continue,
            Proof::Open(gaps) => gaps.clone(),
            Proof::Broke(nodes) => {
                let nodes = nodes.iter().copied().map(Some).chain(nodes.is_empty().then_some(None));
                // A warning may have said already that this host need not be reached.
                let is_named = |node: &Option<NodeId>| {
                    node.is_some_and(|id| {
                        findings.iter().any(|it| it.hosts.iter().any(|host| host == cluster.name(id)))
                    })
                };
                let gap = |node| Gap { node, reason: "it did not work".to_owned(), was_tried: false };
                nodes.filter(|node| !is_named(node)).map(gap).collect()
            }
        };
        let accounts_for = |gap: &Gap, alarm: &Finding| {
            let is_about_it = gap.node.is_none_or(|id| alarm.hosts.iter().any(|host| host == cluster.name(id)));
            !gap.was_tried || **need == Need::Rehearsed || (is_about_it && alarm.area() == wording.code.area())
        };
        let open = Vec::from_iter(gaps.into_iter().filter(|gap| !alarms.iter().any(|it| accounts_for(gap, it))));
        alarms.extend(finding(cluster, &wording, open));
    }
    alarms.split_off(known)
}

fn finding(cluster: &Cluster, wording: &Wording, gaps: Vec<Gap>) -> Option<Finding> {
    gaps.first()?;
    let nodes = distinct(gaps.iter().filter_map(|gap| gap.node));
    let place = if nodes.is_empty() { Headline::default() } else { naming!(cluster.names(&nodes), " on {hosts}") };
    let of_launch = Vec::from_iter(gaps.iter().filter(|gap| gap.node.is_none()).map(|gap| &gap.reason));
    let finding = cluster
        .unknown(wording.code, Headline::from(format!("{} could not be checked", wording.what)).then(place), &nodes)
        .seen_all((!of_launch.is_empty()).then(|| list(&of_launch)))
        .seen_all(cluster.observations(gaps.iter().filter_map(|gap| Some((gap.node?, gap.reason.clone())))));
    Some(finding.effect(wording.effect).fix(Fix::advice(wording.advice)))
}
