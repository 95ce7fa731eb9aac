//! A snapshot as one launcher would meet it, and the helpers that every check uses.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::net::IpAddr;

use super::blame::Tested;
use super::faults::{
    Dials, Fault, {self},
};
use super::networks::{
    Network, {self},
};
use crate::base::text::{quote, shorten};
use crate::facts::{LAUNCH, Node, NodeId, ReachedHost, Snapshot};
use crate::job::hosts::fold;
use crate::job::{Assignment, Origin, Severity};
use crate::launch::forecast::Forecast;
use crate::launch::wiring::{
    Call, HostSettings, {self},
};
use crate::launch::{Launcher, Layer, Remedy, Transport};
use crate::rules::finding::{Finding, Fix};

/// Evidence is cut to this many lines of one kind.
const MAX_EXAMPLES: usize = 4;

pub struct Cluster<'a> {
    pub snapshot: &'a Snapshot,
    pub model: &'a dyn Launcher,
    /// The ranks' messages are taken to bypass TCP.
    pub on_fabric: bool,
    pub(super) host_settings: HostSettings<'a>,
    /// The ranks on each node, where a launch line settles that.
    foreseen_ranks: Option<HashMap<NodeId, u32>>,
    pub(super) calls: Vec<Call<'a>>,
    /// The connections that this launcher would make and that failed.
    pub(super) faults: Vec<Fault>,
    pub(super) tested: Tested,
    /// The hosts that one of this launcher's connections goes to, and was never tried.
    pub(super) undialled: Vec<NodeId>,
    /// Those that were seen to join all hosts, the best first.
    pub(super) networks: Vec<Network>,
}

/// A finding, and the change of settings that would cure it.
pub struct Judged {
    pub finding: Finding,
    pub remedy: Option<Remedy>,
}

impl From<Finding> for Judged {
    fn from(finding: Finding) -> Self {
        Self { finding, remedy: None }
    }
}

impl Finding {
    pub(super) fn cured_by(self, remedy: impl Into<Option<Remedy>>) -> Judged {
        Judged { finding: self, remedy: remedy.into() }
    }

    /// A note says only what was seen and whom it would trouble.
    pub(super) fn into_note(self, effect: &str) -> Self {
        let (severity, effect) = (Severity::Note, effect.to_owned());
        Self { severity, effect, fixes: Vec::new(), spans: Vec::new(), inconclusive: false, ..self }
    }

    pub(super) fn into_unknown(self) -> Self {
        Self { severity: Severity::Warning, inconclusive: true, ..self }
    }

    pub(super) fn or_note(self, is_alarm: bool, effect: &str) -> Self {
        if is_alarm { self } else { self.into_note(effect) }
    }

    pub(super) fn into_note_if(self, is_note: bool) -> Self {
        let effect = self.effect.clone();
        self.or_note(!is_note, &effect)
    }
}

impl<'a> Cluster<'a> {
    pub fn new(snapshot: &'a Snapshot, model: &'a dyn Launcher) -> Self {
        let calls = wiring::calls(snapshot, model);
        let forecast = Forecast::new(snapshot, model.flavor())
            .ok()
            .filter(|it| it.is_exact && snapshot.job.placement.starter.is_some());
        let foreseen_ranks = forecast
            .map(|it| it.hosts.iter().map(|host| (host.node, u32::try_from(host.ranks).unwrap_or(u32::MAX))).collect());
        let host_settings = HostSettings::new(snapshot, model);
        let Dials { faults, tested, undialled } = faults::find(snapshot, model, &host_settings, &calls);
        Self {
            snapshot,
            model,
            on_fabric: wiring::transport(snapshot, model) != Transport::Tcp,
            host_settings,
            undialled,
            foreseen_ranks,
            calls,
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
    pub fn finding(&self, severity: Severity, code: &str, summary: impl Into<String>, nodes: &[NodeId]) -> Finding {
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
        code: &str,
        summary: impl FnOnce(&str) -> String,
        seen: impl IntoIterator<Item = (NodeId, String)>,
    ) -> Option<Finding> {
        let seen = Vec::from_iter(seen);
        let nodes = distinct(seen.iter().map(|(node, _)| *node));
        nodes.first()?;
        Some(self.finding(severity, code, summary(&self.names(&nodes)), &nodes).seen_all(self.observations(seen)))
    }

    pub fn unknown(&self, code: &str, summary: impl Into<String>, nodes: &[NodeId]) -> Finding {
        Finding { inconclusive: true, ..self.finding(Severity::Warning, code, summary, nodes) }
    }

    /// The nodes' names, folded.
    pub fn names(&self, nodes: &[NodeId]) -> String {
        shorten(&fold(nodes.iter().map(|&node| self.name(node))), 200)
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
            _ if self.snapshot.job.runs_profile() => "~/.profile",
            _ => "~/.bashrc",
        }
    }

    /// Pinning every layer to the best network that was seen to work.
    pub fn network_remedy(&self) -> Option<Remedy> {
        let remedy = |network: &Network| {
            let remedy = Remedy::Network(network.choice(self.snapshot, !self.on_fabric)?);
            self.holds_ranks_to(network, &remedy).then_some(remedy)
        };
        self.networks.iter().find_map(remedy)
    }

    /// A launcher is pinned to a device, and may still take the wrong one of its addresses.
    fn holds_ranks_to(&self, network: &Network, remedy: &Remedy) -> bool {
        let has_several = |host: &ReachedHost| {
            network.addresses.get(&host.id).is_some_and(|&address| host.machine.addresses_beside(address).len() > 1)
        };
        let mut doubtful = self.rank_hosts().filter(has_several).peekable();
        if !self.ranks_span_hosts() || self.on_fabric || doubtful.peek().is_none() {
            return true;
        }
        let mut settings = self.snapshot.job.settings.clone();
        self.model.cure(remedy).iter().for_each(|assignment| settings.apply(assignment));
        let cured = self.model.flavor().model(self.snapshot.job.release(), &settings);
        let is_on_it = |address: &IpAddr| network.subnets.iter().any(|subnet| subnet.contains(address));
        !cured.needs().one_address_each && doubtful.all(|host| self.dialled_at(&*cured, host).iter().all(is_on_it))
    }

    /// Where the ranks of one other host would dial this one.
    pub(super) fn dialled_at(&self, model: &dyn Launcher, host: ReachedHost) -> Vec<IpAddr> {
        let peer = self.rank_hosts().find(|peer| peer.id != host.id);
        peer.map(|peer| model.rank_addresses(peer, host)).unwrap_or_default()
    }

    /// A line of evidence on where a setting was made.
    pub(super) fn source_of(&self, variable: &str) -> Option<String> {
        let setting = self.snapshot.job.settings.setting(variable)?;
        let is_raw = matches!(setting.origin, Origin::File(_)) && setting.value.contains(['#', '"', '\'', '\r']);
        let trap =
            if is_raw { ", where quotes, a comment or a Windows line end count as part of the value" } else { "" };
        Some(format!("{variable}={} comes from {}{trap}", setting.value, setting.origin))
    }

    /// The finding, cured by dropping a setting. `unset` mends only this shell, and not the hosts' own logins.
    pub(super) fn without(&self, finding: Finding, variable: &'static str) -> Judged {
        let job = &self.snapshot.job;
        let is_at_logins = !job.is_scheduler_launched()
            && self.snapshot.remotes().any(|host| host.machine.variable(variable).is_some());
        match job.settings.setting(variable).map(|setting| &setting.origin) {
            Some(Origin::Environment) if is_at_logins => finding
                .fix(Fix::advice(format!(
                    "for good, remove {variable} from your start-up files, which set it on the hosts too"
                )))
                .cured_by(Remedy::Overrule(variable)),
            Some(Origin::Environment) | None => finding.cured_by(Remedy::Exactly(Assignment::unset(variable))),
            Some(origin) => finding.fix(Fix::advice(format!("remove that setting from {origin}"))).into(),
        }
    }

    /// The finding, cured by changing a setting, or with no value by dropping it.
    pub(super) fn mended(&self, finding: Finding, assignment: Assignment) -> Judged {
        match assignment.value {
            Some(_) => finding.cured_by(Remedy::Exactly(assignment)),
            None => self.without(finding, assignment.name),
        }
    }

    pub(super) fn names_unreached_host(&self, finding: &Finding) -> bool {
        let unreached: HashSet<&str> =
            self.snapshot.nodes.iter().filter(|node| !node.is_reached()).map(|node: &Node| &*node.name).collect();
        finding.hosts.iter().any(|host| unreached.contains(host.as_str()))
    }

    /// Puts this launcher's own cure ahead of the finding's other fixes.
    pub(super) fn with_cure(&self, Judged { mut finding, remedy }: Judged) -> Finding {
        let cure =
            remedy.filter(|_| finding.severity != Severity::Note).map(|it| self.model.cure(&it)).unwrap_or_default();
        let origin = |it: &Assignment| self.snapshot.job.settings.setting(it.name).map(|setting| &setting.origin);
        let overruling =
            cure.iter().filter_map(origin).find(|it| matches!(it, Origin::LaunchLine | Origin::OptionsFile(_)));
        let flags: Option<Vec<Vec<String>>> = cure.iter().map(|assignment| self.model.flags(assignment)).collect();
        let fix = match (overruling, flags) {
            _ if cure.is_empty() => return finding,
            (Some(origin), Some(flags)) => Fix::advice(format!(
                "for now, in {origin}, use instead: {}",
                crate::base::text::command_line(flags.concat())
            )),
            _ => Fix::run("for now, in the shell that runs mpirun", exports(&cure)),
        };
        finding.fixes.insert(0, fix);
        finding
    }
}

fn exports(cure: &[Assignment]) -> String {
    let set: Vec<String> =
        cure.iter().filter_map(|it| Some(format!("{}={}", it.name, quote(it.value.as_ref()?)))).collect();
    let unset: Vec<String> = cure.iter().filter(|it| it.value.is_none()).map(|it| it.name.to_owned()).collect();
    let commands = [("unset", unset), ("export", set)].into_iter().filter(|(_, operands)| !operands.is_empty());
    commands.map(|(verb, operands)| format!("{verb} {}", operands.join(" "))).collect::<Vec<_>>().join(" && ")
}

pub fn group<K: Ord, V>(items: impl IntoIterator<Item = (K, V)>) -> BTreeMap<K, Vec<V>> {
    let mut groups: BTreeMap<K, Vec<V>> = BTreeMap::new();
    items.into_iter().for_each(|(key, value)| groups.entry(key).or_default().push(value));
    groups
}

/// The first few lines, and a count of the rest.
pub fn examples(lines: impl ExactSizeIterator<Item = String>) -> Vec<String> {
    let more = lines.len().saturating_sub(MAX_EXAMPLES);
    lines.take(MAX_EXAMPLES).chain((more > 0).then(|| format!("and {more} more like these"))).collect()
}

/// Each node once, in order.
pub fn distinct(nodes: impl IntoIterator<Item = NodeId>) -> Vec<NodeId> {
    std::collections::BTreeSet::from_iter(nodes).into_iter().collect()
}

/// The commonest value, and the nodes that have another. A tie goes to the earliest node's.
pub fn minority<K: Ord + Clone>(values: impl IntoIterator<Item = (NodeId, K)>) -> Option<(K, Vec<NodeId>)> {
    let mut groups = group(values.into_iter().map(|(node, value)| (value, node)));
    let common = groups.iter().max_by_key(|(_, nodes)| (nodes.len(), std::cmp::Reverse(nodes[0])))?.0.clone();
    groups.remove(&common);
    (!groups.is_empty()).then(|| (common, distinct(groups.into_values().flatten())))
}
