//! What the job's processes on all hosts add up to, and who waits for whom.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::agent::job::{Doing, JobView, Member, Stuck};
use crate::agent::launchers::{Launcher, LauncherKind};
use crate::agent::seat::Seat;
use crate::base::cpus;
use crate::base::text::{count, shorten};
use crate::facts::{LAUNCH, NodeId, Snapshot};
use crate::job::hosts::fold;
use crate::launch::Plan;
use crate::rules::grouping::{distinct, examples, group};

/// A job that is younger than this may simply not have started everywhere yet.
const STARTING_SECONDS: f64 = 15.0;

pub type Placed<'a> = (NodeId, &'a Member);

pub struct Picture<'a> {
    pub snapshot: &'a Snapshot,
    pub launcher: &'a Launcher,
    views: &'a BTreeMap<NodeId, Result<JobView, String>>,
    pub members: Vec<Placed<'a>>,
}

/// One connection that gets nowhere.
pub struct Wait<'a> {
    pub from: Placed<'a>,
    pub stuck: Stuck,
    /// None if the address is no host's of the job.
    pub to: Option<NodeId>,
}

impl<'a> Picture<'a> {
    pub fn new(
        snapshot: &'a Snapshot,
        launcher: &'a Launcher,
        views: &'a BTreeMap<NodeId, Result<JobView, String>>,
    ) -> Self {
        let members =
            views.iter().flat_map(|(&node, view)| view.iter().flat_map(|it| &it.members).map(move |it| (node, it)));
        Self { snapshot, launcher, views, members: members.collect() }
    }

    pub fn listening(&self, node: NodeId) -> &[u16] {
        self.views.get(&node).and_then(|view| view.as_ref().ok()).map_or(&[], |view| &view.listening)
    }

    pub fn doing(&self, doing: Doing) -> Vec<Placed<'a>> {
        self.members.iter().copied().filter(|(_, member)| member.doing == doing).collect()
    }

    /// For each rank, the process that does its work. That is the oldest that can talk, since those after it are its
    /// helpers. If none can, it is the youngest, since those before it are wrappers.
    pub fn ranks(&self) -> BTreeMap<u32, Placed<'a>> {
        let mut ranks: BTreeMap<u32, Placed<'a>> = BTreeMap::new();
        for &placed in &self.members {
            let Some(rank) = placed.1.rank else { continue };
            if !ranks.get(&rank).is_some_and(|(_, earlier)| earlier.can_talk) {
                ranks.insert(rank, placed);
            }
        }
        ranks
    }

    /// The ranks, or else the programs that a batch script runs without a launcher.
    pub fn workers(&self) -> Vec<Placed<'a>> {
        let ranks = self.ranks();
        if !ranks.is_empty() || !self.is_batch_script() {
            return ranks.into_values().collect();
        }
        self.members.iter().copied().filter(|(_, it)| it.parent == self.launcher.pid).collect()
    }

    pub fn is_batch_script(&self) -> bool {
        self.launcher.kind == LauncherKind::BatchScript
    }

    pub fn is_young(&self) -> bool {
        self.launcher.age_seconds < STARTING_SECONDS
    }

    /// One for each launcher of PyTorch's that is running. A launcher's copies of itself do not count.
    pub fn seats(&self) -> Vec<(NodeId, &'a Seat)> {
        let seated = Vec::from_iter(self.members.iter().filter(|(_, it)| it.seat.is_some()));
        let is_copy = |(node, it): &Placed| seated.iter().any(|(own, other)| own == node && other.pid == it.parent);
        let launchers = seated.iter().filter(|it| !is_copy(it));
        launchers.filter_map(|(node, it)| Some((*node, it.seat.as_ref()?))).collect()
    }

    fn size(&self) -> Option<u32> {
        self.views.values().flatten().find_map(|view| view.size).or(self.snapshot.job.ranks)
    }

    pub fn missing_ranks(&self) -> Vec<u32> {
        let ranks = self.ranks();
        (0..self.size().unwrap_or(0)).filter(|rank| !ranks.contains_key(rank)).collect()
    }

    pub fn has_all_ranks(&self) -> bool {
        self.size().is_some() && self.missing_ranks().is_empty()
    }

    /// Each listed host on which nothing could be seen, with the reason.
    pub fn unseen(&self) -> Vec<(NodeId, String)> {
        let reason = |node| match self.views.get(&node) {
            Some(view) => view.as_ref().err().cloned(),
            None => Some("clustercheck could not start there".to_owned()),
        };
        self.snapshot.listed().into_iter().filter_map(|(node, _)| Some((node, reason(node)?))).collect()
    }

    /// The hosts that were seen, should have a part in the job, and have no rank.
    pub fn without_ranks(&self) -> Vec<NodeId> {
        let plan = Plan::of(self.snapshot);
        let forecast = plan.forecast.as_ref().ok().filter(|it| it.is_exact);
        let idle =
            BTreeSet::from_iter(forecast.iter().flat_map(|it| &it.hosts).filter(|it| it.ranks == 0).map(|it| it.node));
        let busy = BTreeSet::from_iter(self.ranks().into_values().map(|(node, _)| node));
        let seen =
            self.snapshot.workers().map(|host| host.id).filter(|node| self.views.get(node).is_some_and(Result::is_ok));
        seen.filter(|node| !self.has_all_ranks() && !idle.contains(node) && !busy.contains(node)).collect()
    }

    /// Whether the launcher has started anything at all: a rank, or a process on another host.
    pub fn has_spread(&self) -> bool {
        let is_started = |(node, it): &Placed| *node != LAUNCH || it.rank.is_some() || it.seat.is_some();
        self.members.iter().any(is_started)
    }

    pub fn has_process_on(&self, node: NodeId) -> bool {
        self.members.iter().any(|(own, _)| *own == node)
    }

    pub fn waits(&self) -> Vec<Wait<'a>> {
        let owner = |from: NodeId, stuck: &Stuck| {
            let mut others = self.snapshot.all_reached().filter(|host| host.id != from);
            let by_login = || {
                self.snapshot.nodes.iter().position(|it| {
                    it.login.as_ref().and_then(|it| it.address).is_some_and(|it| it.ip() == stuck.peer.ip())
                })
            };
            others
                .find(|host| host.machine.interface_with(stuck.peer.ip()).is_some())
                .map(|host| host.id)
                .or_else(by_login)
        };
        let of_member = |&from: &Placed<'a>| {
            from.1.stuck.iter().map(move |stuck| Wait { from, stuck: *stuck, to: owner(from.0, stuck) })
        };
        self.members.iter().flat_map(of_member).collect()
    }

    /// One rank that logs while it waits is no progress.
    pub fn makes_progress(&self) -> bool {
        if self.is_batch_script() && self.ranks().is_empty() {
            // A lone program that waits for others may well talk to itself meanwhile, as PyTorch's store does.
            return self.members.iter().any(|(_, it)| it.has_moved_in_file);
        }
        let moving =
            BTreeSet::from_iter(self.members.iter().filter(|(_, it)| it.has_moved_data).filter_map(|(_, it)| it.rank));
        let is_held = self.waits().iter().any(|wait| wait.stuck.is_connected && wait.to.is_some());
        let is_whole = self.has_all_ranks() || !self.unseen().is_empty() || self.size().is_none();
        2 * moving.len() > self.ranks().len() && is_whole && !is_held
    }

    /// A batch script with no launcher has no launch to check.
    pub fn needs_preflight(&self) -> bool {
        self.doing(Doing::Stopped).is_empty() && !self.makes_progress() && !self.is_batch_script()
    }

    pub fn hosts(&self, nodes: impl IntoIterator<Item = NodeId>) -> Vec<&'a String> {
        distinct(nodes).into_iter().map(|node| &self.snapshot.nodes[node].name).collect()
    }

    pub fn names(&self, nodes: impl IntoIterator<Item = NodeId>) -> String {
        shorten(&fold(self.hosts(nodes)), 120)
    }

    /// Such as "ranks 0-2 on node[1-3]", or "orted on node2".
    pub fn who(&self, members: &[Placed]) -> String {
        let ranks = BTreeSet::from_iter(members.iter().filter_map(|(_, member)| member.rank));
        let what = match ranks.len() {
            0 => members.first().map_or(String::new(), |(_, member)| member.name.clone()),
            1 => format!("rank {}", cpus::fold(ranks)),
            _ => format!("ranks {}", shorten(&cpus::fold(ranks), 60)),
        };
        format!("{what} on {}", self.names(members.iter().map(|(node, _)| *node)))
    }

    pub fn summary(&self) -> String {
        let age = humantime::format_duration(Duration::from_secs(self.launcher.age_seconds as u64));
        let of = self.size().map(|size| format!(" of {size}")).unwrap_or_default();
        let hosts = count(distinct(self.ranks().into_values().map(|(node, _)| node)).len(), "host");
        let ranks = match self.ranks().len() {
            0 => "no rank is running".to_owned(),
            running => format!("{running}{of} ranks are running, on {hosts}"),
        };
        let is_partial = self.snapshot.job.lacks_hosts && self.snapshot.nodes.len() == 1;
        let limit = if is_partial { "; no other host was looked at" } else { "" };
        format!("{} (process {}) started {age} ago; {ranks}{limit}", self.launcher.name, self.launcher.pid)
    }

    /// A few lines on who waits, and for what.
    pub fn lines(&self) -> Vec<String> {
        let waits = self.waits();
        let by_target = group(waits.iter().map(|it| ((it.to, it.stuck.peer.ip(), it.stuck.is_connected), it)));
        let mut lines = examples(by_target.into_iter().map(|((to, address, is_connected), waits)| {
            let interface = to.and_then(|node| self.snapshot.reached(node)?.machine.interface_with(address));
            let target = [
                to.map(|node| format!("{} at", self.names([node]))),
                Some(waits[0].stuck.peer.to_string()),
                interface.map(|it| format!("({})", it.name)),
            ];
            let how = if is_connected {
                "data is sent again and again, and never acknowledged"
            } else {
                "the call gets no answer (SYN-SENT)"
            };
            let from = self.who(&Vec::from_iter(waits.iter().map(|it| it.from)));
            format!("{from}: waiting for {}; {how}", Vec::from_iter(target.into_iter().flatten()).join(" "))
        }));
        for (doing, what) in [
            (Doing::AtPrompt, "you to type a password or accept a host key"),
            (Doing::InFileSystem, "a file system, which does not answer"),
        ] {
            let members = self.doing(doing);
            lines.extend((!members.is_empty()).then(|| format!("{}: waiting for {what}", self.who(&members))));
        }
        let (started, absent): (Vec<NodeId>, Vec<NodeId>) =
            self.without_ranks().into_iter().partition(|&node| self.has_process_on(node));
        let ranks = Vec::from_iter(self.ranks().into_values());
        let waiting = if ranks.is_empty() { self.launcher.name.clone() } else { self.who(&ranks) };
        lines.extend(
            (!absent.is_empty() && self.has_spread())
                .then(|| format!("{waiting}: waiting for {}, where the job has no process", self.names(absent))),
        );
        lines.extend(
            (!started.is_empty() && !ranks.is_empty())
                .then(|| format!("{waiting}: waiting for {}, where no rank is running", self.names(started))),
        );
        lines
    }
}
