//! What to ask the agents, in which rounds. It fills a snapshot, and knows nothing of verdicts or wording.

mod connect;
pub mod connectors;
mod copies;
mod declared;
mod fabric;
mod files;
mod launcher;
mod names;
mod network;
pub mod outliers;
mod port_search;
mod providers;
mod ranks;
pub mod rehearsal;
mod settings_files;
#[cfg(test)]
mod simulation;
mod slurm;
pub mod slurm_job;
mod slurm_names;
pub mod speed;
mod tree;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use ipnet::IpNet;

use crate::agent::Question;
use crate::agent::listen::{AgentId, Secret};
use crate::agent::machine::{Describe, now};
use crate::facts::{Cause, LAUNCH, Node, NodeId, Observation, Probe, Snapshot, Via};
use crate::job::hosts::Host;
use crate::job::{Areas, Job};
use crate::launch::PythonAnswer;
use crate::survey::connectors::ssh::Target;
use crate::survey::connectors::{Connector, Destination, Fleet, Limits, Local};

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
    /// The job's interpreter on this machine gave this answer while the line was read.
    pub known_python: Option<PythonAnswer>,
}

/// The agent on this machine failed. The text is what it said last.
#[derive(Debug)]
pub enum OwnAgentFailure {
    NotStarted(String),
    Silent,
    Lost(String),
}

impl std::fmt::Display for OwnAgentFailure {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::NotStarted(said) => write!(out, "cannot start the agent on this machine: {said}"),
            Self::Silent => write!(out, "the agent on this machine did not answer"),
            Self::Lost(said) => write!(out, "the agent on this machine failed: {said}"),
        }
    }
}

/// What a run answers for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Duty {
    /// One user's job, or the hosts for one.
    #[default]
    Job,
    /// The health of the nodes, whoever uses them.
    Health,
    /// The same for this node, and its state in Slurm too.
    Drain,
}

/// Agents on every host that could be reached, and what they have said so far.
pub struct Survey {
    pub snapshot: Snapshot,
    /// The network for ping-pongs; otherwise each pair's fastest.
    pub network: Option<IpNet>,
    /// Measure bandwidth even on hosts that are busy.
    pub disturb: bool,
    pub duty: Duty,
    all_logins: bool,
    /// A binary that is already on the nodes.
    agent: Option<String>,
    login_timeout: Option<Duration>,
    known_python: Option<PythonAnswer>,
    fleet: Fleet,
    secret: Secret,
    agent_ids: HashMap<NodeId, AgentId>,
    rails: BTreeMap<NodeId, Vec<fabric::OpenRail>>,
    started: Instant,
}

impl Survey {
    /// Starts the agents, and has each describe its machine.
    pub fn start(job: Job, options: &Options) -> Result<Self> {
        Self::start_with(job, options, &Local, |job, via| connect::connector(job, via, options.agent.as_deref()))
    }

    /// `remote` is called only if there are other hosts.
    fn start_with(
        job: Job,
        options: &Options,
        local: &dyn Connector,
        remote: impl FnOnce(&Job, Via) -> Result<Box<dyn Connector>>,
    ) -> Result<Self> {
        let (started, clock) = (Instant::now(), now());
        let (mut fleet, here) = (Fleet::new(options.limits), Host::named("localhost"));
        fleet.exported = job.script.as_ref().map(|_| job.unstored.environment.clone()).unwrap_or_default();
        let destination = Destination { node: LAUNCH, target: Target::from_here(&here, &here.name) };
        if let Some((_, login)) = local.start(&mut fleet, vec![destination]).iter().find(|(_, it)| it.failure.is_some())
        {
            bail!(OwnAgentFailure::NotStarted(login.said().join("; ")));
        }
        let machine = fleet.ask_one(LAUNCH, Describe).context(OwnAgentFailure::Silent)?;
        let launch = Node { name: machine.hostname.clone(), machine: Some(machine), ..Node::default() };
        let snapshot = Snapshot {
            launcher: Default::default(),
            slurm: Default::default(),
            steps: Default::default(),
            severities: BTreeMap::new(),
            started: clock as u64,
            seconds: 0.0,
            out_of_time: false,
            via: Via::default(),
            areas: options.areas.clone(),
            all_pairs: job.hosts.hosts.len() <= options.sample_above,
            job,
            nodes: vec![launch],
            endpoints: Vec::new(),
            tree_logins: Default::default(),
            speeds: Default::default(),
            rehearsal: Default::default(),
            near_misses: BTreeMap::new(),
            declared: Vec::new(),
            accepted: Vec::new(),
            scope: Default::default(),
            unread_files: Vec::new(),
            most_out_of_service: None,
            earlier_links: BTreeMap::new(),
        };
        let mut survey = Self {
            snapshot,
            network: None,
            disturb: false,
            duty: Duty::default(),
            all_logins: options.all_logins,
            agent: options.agent.clone(),
            login_timeout: options.limits.login_timeout,
            known_python: options.known_python.clone(),
            fleet,
            secret: Secret::generate(),
            agent_ids: HashMap::new(),
            rails: BTreeMap::new(),
            started,
        };
        survey.connect(options, remote)?;
        survey.settle()?;
        Ok(survey)
    }

    /// The preflight's rounds. They may be repeated after a change of settings.
    pub fn observe(&mut self, probes: &BTreeSet<Probe>) -> Result<()> {
        // The network of a machine that only stands in for the job's nodes says nothing of theirs.
        let is_queued = self.snapshot.job.queued().is_some();
        for &probe in
            probes.iter().filter(|it| !is_queued || matches!(it, Probe::Paths | Probe::Components | Probe::Cores))
        {
            match probe {
                Probe::Names => self.resolve_names(),
                Probe::Paths => self.inspect_files(),
                Probe::Components => self.ask_about_components(),
                Probe::Cores => self.observe_placement(),
                Probe::Scheduler => self.observe_slurm(),
                Probe::TreeLogins => self.try_tree_logins(),
                Probe::Fabric => self.exercise_fabric(),
                Probe::Connections => self.dial(),
                Probe::Speeds => self.measure_speed(),
            }
            if self.fleet.was_cut_short() {
                self.note_out_of_time(probe);
            }
        }
        self.settle()
    }

    fn note_out_of_time(&mut self, probe: Probe) {
        let Snapshot { nodes, tree_logins, speeds, .. } = &mut self.snapshot;
        match probe {
            Probe::Names => nodes.iter_mut().for_each(|node| node.names.run_out_of_time()),
            Probe::Paths => nodes.iter_mut().for_each(|node| node.paths.run_out_of_time()),
            Probe::Components | Probe::Scheduler | Probe::Fabric => {}
            Probe::Cores => nodes.iter_mut().for_each(|node| node.topology.run_out_of_time()),
            Probe::TreeLogins => tree_logins.run_out_of_time(),
            Probe::Connections => nodes.iter_mut().for_each(|node| node.dials.run_out_of_time()),
            Probe::Speeds => speeds.run_out_of_time(),
        }
    }

    /// What a round found. That is nothing only if the round was not cut short.
    fn found<T>(&self, items: Vec<T>) -> Observation<Vec<T>> {
        if items.is_empty() && self.fleet.was_cut_short() { Observation::default() } else { Observation::Seen(items) }
    }

    /// Ends the agents. Closing their ports first doubles as a roll call of those still alive.
    pub fn finish(mut self) -> Result<Snapshot> {
        if !self.fleet.was_cut_short() {
            self.listen(Vec::new(), Vec::new());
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
            let Some(node) = self.snapshot.nodes.get_mut(node) else { continue };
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

    fn settle(&mut self) -> Result<()> {
        self.snapshot.out_of_time = self.fleet.was_cut_short();
        self.snapshot.seconds = self.started.elapsed().as_secs_f64();
        match &self.snapshot.nodes[LAUNCH].login {
            Some(login) => bail!(OwnAgentFailure::Lost(login.said().join("; "))),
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
