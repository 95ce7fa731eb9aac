//! What to ask the agents, in which rounds. It fills a snapshot, and knows nothing of verdicts or wording.

mod connect;
pub mod connectors;
mod copies;
mod declared;
mod files;
mod names;
mod network;
pub mod outliers;
pub mod placement;
mod port_search;
mod providers;
mod settings_files;
pub mod speed;
mod tree;

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use ipnet::IpNet;

use crate::agent::Question;
use crate::agent::listen::{AgentId, Secret};
use crate::agent::machine::{Describe, now};
use crate::facts::{Cause, FORMAT_VERSION, LAUNCH, Node, NodeId, Snapshot, Via};
use crate::job::{Areas, BuildOptions, Family, Flavor, Job};
use crate::launch::{COMPONENT_LISTS, LAUNCHER_LISTS, installation, wiring};
use crate::survey::connectors::{Fleet, Limits};

#[derive(Clone, Debug)]
pub struct Options {
    /// None lets the launcher's own choice decide.
    pub via: Option<Via>,
    pub limits: Limits,
    /// A binary that is already on the nodes.
    pub agent: Option<String>,
    pub areas: Areas,
    /// Try every login of the spawn tree, however alike.
    pub all_logins: bool,
    /// Up to this many hosts every pair is tested; beyond it each host tests a sample of the others.
    pub sample_above: usize,
    /// Of an srun line. Their values stay out of the snapshot.
    pub srun_options: Vec<String>,
}

/// Agents on every host that could be reached, and what they have said so far.
pub struct Survey {
    pub snapshot: Snapshot,
    /// The network for ping-pongs; otherwise each pair's fastest.
    pub network: Option<IpNet>,
    /// Measure bandwidth even on hosts that are busy.
    pub disturb: bool,
    all_logins: bool,
    srun_options: Vec<String>,
    login_timeout: Option<Duration>,
    fleet: Fleet,
    secret: Secret,
    agent_ids: HashMap<NodeId, AgentId>,
    started: Instant,
}

impl Survey {
    /// Starts the agents, and has each describe its machine.
    pub fn start(job: Job, options: &Options) -> Result<Self> {
        let (started, clock) = (Instant::now(), now());
        let mut fleet = Fleet::new(options.limits)?;
        let machine = fleet.ask_one(LAUNCH, Describe).context("the agent on this machine did not answer")?;
        let launch = Node { name: machine.hostname.clone(), machine: Some(machine), ..Node::default() };
        let snapshot = Snapshot {
            format_version: FORMAT_VERSION,
            started: clock as u64,
            seconds: 0.0,
            out_of_time: false,
            via: Via::default(),
            areas: options.areas.clone(),
            all_pairs: job.hosts.hosts.len() <= options.sample_above,
            job,
            nodes: vec![launch],
            endpoints: Vec::new(),
            tree_logins: Vec::new(),
            speeds: Vec::new(),
            near_misses: BTreeMap::new(),
            declared: Vec::new(),
            accepted: Vec::new(),
            scope: Default::default(),
            earlier_links: BTreeMap::new(),
        };
        let mut survey = Self {
            snapshot,
            network: None,
            disturb: false,
            all_logins: options.all_logins,
            srun_options: options.srun_options.clone(),
            login_timeout: options.limits.login_timeout,
            fleet,
            secret: Secret::generate(),
            agent_ids: HashMap::new(),
            started,
        };
        survey.connect(options)?;
        survey.settle()?;
        Ok(survey)
    }

    /// Every round of the preflight. It may be repeated after a change of settings.
    pub fn observe(&mut self) -> Result<()> {
        let areas = self.snapshot.areas.clone();
        let wants = |names: &[&str]| names.iter().any(|name| areas.includes(name));
        if wants(&["hostfile", "dns", "iface", "ports", "pingpong"]) {
            self.resolve_names();
        }
        if wants(&["paths", "mpi", "system", "ssh", "iface", "ports"]) {
            self.inspect_files();
        }
        if wants(&["mpi", "dns", "iface", "ports", "system"]) {
            if self.are_components_named() || wiring::has_fabric(&self.snapshot) {
                self.learn_build_options();
            }
            self.ask_for_providers();
            self.ask_ucx();
        }
        if wants(&["placement"]) {
            self.observe_placement();
        }
        if wants(&["ssh"]) {
            self.try_tree_logins();
        }
        if wants(&["hostfile", "dns", "iface", "ports", "pingpong"]) {
            self.dial();
        }
        if wants(&["pingpong"]) {
            self.measure_speed();
        }
        self.settle()
    }

    /// Ends the agents. Closing their ports first doubles as a roll call of those still alive.
    pub fn finish(mut self) -> Result<Snapshot> {
        if !self.fleet.was_cut_short() {
            self.listen(Vec::new());
        }
        self.settle()?;
        Ok(self.snapshot)
    }

    /// One round. A host whose agent fails is marked in the snapshot, and gives no answer.
    pub fn ask<Q: Question>(
        &mut self,
        label: &'static str,
        questions: impl IntoIterator<Item = (NodeId, Q)>,
    ) -> Vec<(NodeId, Q::Answer)> {
        let answers = self.fleet.ask(label, questions);
        for (node, reason) in self.fleet.take_lost() {
            let node = &mut self.snapshot.nodes[node];
            node.login.get_or_insert_default().fail(Cause::AgentLost, vec![reason]);
        }
        answers
    }

    pub fn ask_one<Q: Question>(&mut self, node: NodeId, question: Q) -> Option<Q::Answer> {
        self.ask("", [(node, question)]).pop().map(|(_, answer)| answer)
    }

    /// Puts the same question to every host that is still there, the launch host included.
    pub fn ask_all<Q: Question + Clone>(&mut self, label: &'static str, question: &Q) -> Vec<(NodeId, Q::Answer)> {
        let nodes: Vec<NodeId> = self.snapshot.all_reached().map(|host| host.id).collect();
        self.ask(label, nodes.into_iter().map(|node| (node, question.clone())))
    }

    /// By how much to stretch deadlines on this cluster.
    pub fn pace(&self) -> f64 {
        self.fleet.pace()
    }

    fn are_components_named(&self) -> bool {
        let of_launcher = LAUNCHER_LISTS.iter().filter(|_| self.snapshot.job.flavor() == Some(Flavor::OpenMpi4));
        COMPONENT_LISTS.iter().chain(of_launcher).any(|(_, variable)| {
            let at_logins = self.snapshot.remotes().filter_map(|host| host.machine.variable(variable));
            let in_files = self.snapshot.remotes().filter_map(|host| host.node.file_settings.as_ref()?.get(variable));
            let mut lists = self.snapshot.job.settings.get(variable).into_iter().chain(at_logins).chain(in_files);
            lists.any(|list| !list.starts_with('^'))
        })
    }

    fn learn_build_options(&mut self) -> Option<&BuildOptions> {
        let job = &mut self.snapshot.job;
        if job.settings.build.is_none() && job.flavor().map(Flavor::family) == Some(Family::OpenMpi) {
            job.settings.build = job.launcher().and_then(installation::build_options);
        }
        job.settings.build.as_ref()
    }

    fn settle(&mut self) -> Result<()> {
        self.snapshot.out_of_time = self.fleet.was_cut_short();
        self.snapshot.seconds = self.started.elapsed().as_secs_f64();
        match &self.snapshot.nodes[LAUNCH].login {
            Some(login) => bail!("the agent on this machine failed: {}", login.said().join("; ")),
            None => Ok(()),
        }
    }
}

/// The places in a list of `count` that the host at `own` tests: all of them, its own included, or else its
/// nearest successors and some at growing distances, so that every host is tested from near and far.
fn sample(own: usize, count: usize, all_pairs: bool) -> Vec<usize> {
    if all_pairs {
        return (0..count).collect();
    }
    let offsets = (1..=4).chain([64, 16, 4, 2].map(|part| count / part)).chain([count - 1]);
    let mut places: Vec<usize> = offsets.map(|offset| (own + offset) % count).collect();
    places.sort_unstable();
    places.dedup();
    places
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_sample_is_bounded_and_tests_every_host_equally() {
        let mut tested = vec![0; 10_000];
        (0..10_000).flat_map(|own| super::sample(own, 10_000, false)).for_each(|place| tested[place] += 1);
        assert!(tested.iter().all(|&times| times == 9));
    }
}
