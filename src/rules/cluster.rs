//! A snapshot as one plan would meet it, and the ways in which a rule makes a finding about its hosts.

use std::collections::{HashMap, HashSet};
use std::net::IpAddr;

use super::blame::Tested;
use super::faults::{Dials, Fault};
use super::networks::Network;
use super::{faults, networks};
use crate::facts::{LAUNCH, Node, NodeId, ReachedHost, Snapshot};
use crate::job::Severity;
use crate::launch::{Launch, Layer, Plan, Transport};
use crate::rules::FindingCode;
use crate::rules::finding::Finding;
use crate::rules::grouping::{distinct, examples, group};
use crate::rules::headline::{self, Headline};

pub struct Cluster<'a> {
    pub snapshot: &'a Snapshot,
    pub plan: &'a Plan<'a>,
    /// The ranks' messages are taken to bypass TCP.
    pub on_fabric: bool,
    /// The ranks on each node, where a launch line settles that.
    foreseen_ranks: Option<HashMap<NodeId, u32>>,
    /// The connections that this launcher would make and that failed.
    pub(super) faults: Vec<Fault>,
    pub(super) tested: Tested,
    /// The hosts that one of this launcher's connections goes to, and was never tried.
    pub(super) undialled: Vec<NodeId>,
    /// Those that were seen to join all hosts, the best first.
    pub(super) networks: Vec<Network>,
}

impl<'a> Cluster<'a> {
    pub fn new(snapshot: &'a Snapshot, plan: &'a Plan<'a>) -> Self {
        let forecast = plan.forecast.as_ref().ok().filter(|it| it.is_exact && snapshot.job.has_launch_line());
        let foreseen_ranks = forecast
            .map(|it| it.hosts.iter().map(|host| (host.node, u32::try_from(host.ranks).unwrap_or(u32::MAX))).collect());

        let Dials { faults, tested, undialled } = faults::find(snapshot, plan);
        Self {
            snapshot,
            plan,
            on_fabric: plan.transport != Transport::Tcp && !plan.traffic.needs_tcp_too,
            undialled,
            foreseen_ranks,
            faults,
            tested,
            networks: networks::working(snapshot),
        }
    }

    pub fn name(&self, node: NodeId) -> &'a str {
        &self.snapshot.nodes[node].name
    }

    pub fn launch(&self) -> Option<ReachedHost<'a>> {
        self.snapshot.reached(LAUNCH)
    }

    pub fn is_multi_host(&self) -> bool {
        self.snapshot.nodes.iter().filter(|node| !node.listed.is_empty()).nth(1).is_some()
    }

    /// False only where the ranks are known to fit on one host.
    pub fn ranks_span_hosts(&self) -> bool {
        if self.snapshot.job.is_pytorch() && self.plan.rendezvous.is_none() {
            return false;
        }
        let spans = |ranks: &HashMap<NodeId, u32>| ranks.values().filter(|&&ranks| ranks > 0).nth(1).is_some();
        self.foreseen_ranks.as_ref().map_or_else(|| self.is_multi_host(), spans)
    }

    /// Whether a fault at this layer stops the job.
    pub fn matters(&self, layer: Layer) -> bool {
        layer == Layer::Daemons || (!self.on_fabric && (self.ranks_span_hosts() || !self.is_multi_host()))
    }

    /// The hosts that answered and may get a rank.
    pub fn rank_hosts(&self) -> impl Iterator<Item = ReachedHost<'a>> + Clone {
        self.snapshot.workers().filter(|&host| self.foreseen_ranks.is_none() || self.ranks_on(host) > 0)
    }

    /// The most ranks that would run on a host.
    pub fn ranks_on(&self, host: ReachedHost) -> u32 {
        match &self.foreseen_ranks {
            Some(ranks) => ranks.get(&host.id).copied().unwrap_or(0),
            None => self.snapshot.slots(host.node).min(self.snapshot.job.ranks.unwrap_or(u32::MAX)),
        }
    }

    /// A finding about these nodes that points at their lines of the hostfile, if they are few.
    pub fn finding(
        &self,
        severity: Severity,
        code: impl Into<FindingCode>,
        summary: impl Into<Headline>,
        nodes: &[NodeId],
    ) -> Finding {
        let list = &self.snapshot.job.hosts;
        let listed =
            nodes.iter().filter(|_| nodes.len() <= 2).filter_map(|&node| self.snapshot.nodes[node].listed.first());
        let spans = list.spans_of(&listed.map(|&entry| &list.hosts[entry]).collect::<Vec<_>>());
        Finding::new(severity, code, summary).on(nodes.iter().map(|&node| self.name(node))).at(spans)
    }

    /// A finding about the nodes on which something was seen, if any. `summary` is given their names.
    pub fn about(
        &self,
        severity: Severity,
        code: impl Into<FindingCode>,
        summary: impl FnOnce(&str) -> Headline,
        seen: impl IntoIterator<Item = (NodeId, String)>,
    ) -> Option<Finding> {
        let seen = Vec::from_iter(seen);
        let nodes = distinct(seen.iter().map(|(node, _)| *node));
        nodes.first()?;
        Some(self.finding(severity, code, summary(&self.names(&nodes)), &nodes).seen_all(self.observations(seen)))
    }

    pub fn unknown(&self, code: impl Into<FindingCode>, summary: impl Into<Headline>, nodes: &[NodeId]) -> Finding {
        Finding { inconclusive: true, ..self.finding(Severity::Warning, code, summary, nodes) }
    }

    /// The nodes' names, folded.
    pub fn names(&self, nodes: &[NodeId]) -> String {
        headline::names(nodes.iter().map(|&node| self.name(node)))
    }

    /// Where a fix is to be typed.
    pub fn hosts_of(&self, nodes: &[NodeId]) -> Vec<&'a str> {
        nodes.iter().map(|&node| self.name(node)).collect()
    }

    /// Lines such as "node[2-4]: what they saw", the largest groups first.
    pub fn observations(&self, seen: impl IntoIterator<Item = (NodeId, String)>) -> Vec<String> {
        let mut groups: Vec<(String, Vec<NodeId>)> =
            group(seen.into_iter().map(|(node, what)| (what, node))).into_iter().collect();
        groups.sort_by_key(|(_, nodes)| (std::cmp::Reverse(nodes.len()), nodes[0]));
        examples(groups.iter().map(|(what, nodes)| format!("{}: {what}", self.names(nodes))))
    }

    /// The start-up file that the launcher's login to a host reads.
    pub fn startup_file(&self, host: ReachedHost) -> &'static str {
        match host.machine.shell.as_ref().and_then(|shell| shell.path.rsplit('/').next()) {
            Some("csh" | "tcsh") => "~/.cshrc",
            Some("zsh") => "~/.zshenv",
            Some("fish") => "~/.config/fish/config.fish",
            _ if self.plan.startup.logins.run_profile() => "~/.profile",
            _ => "~/.bashrc",
        }
    }

    /// Where the ranks of one other host would dial this one.
    pub(super) fn dialled_at(&self, launch: &Launch, host: ReachedHost) -> Vec<IpAddr> {
        let peer = self.rank_hosts().find(|peer| peer.id != host.id);
        peer.map(|peer| launch.addresses(peer, host)).unwrap_or_default()
    }

    pub(super) fn names_unreached_host(&self, finding: &Finding) -> bool {
        let unreached: HashSet<&str> =
            self.snapshot.nodes.iter().filter(|node| !node.is_reached()).map(|node: &Node| &*node.name).collect();
        finding.hosts.iter().any(|host| unreached.contains(host.as_str()))
    }
}
