//! Looking at Slurm: why a step failed, whether the job's own would start, and whether the nodes' services run.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use super::connectors::ssh::Target;
use super::connectors::{Destination, Fleet, Limits};
use super::{Duty, Survey, connect};
use crate::agent::command::Call;
use crate::agent::listen::Listen;
use crate::agent::observe::{InSlurm, JobOwners};
use crate::agent::slurm::{CheckServices, Connect};
use crate::agent::this_machine::ThisMachine;
use crate::facts::{
    BrokenRelay, LAUNCH, NodeId, NodeRecord, Observation, Reading, RelayPort, Reply, SlurmConfig, SlurmNode, Stage,
    TestStep, Via,
};
use crate::job::hosts::{Source, host_key};
use crate::job::{PortRange, Scope};
use crate::launch::slurm_nodes::{self, Among};
use crate::launch::{Plan, StartedBy, System, slurm};

/// A site may count failed logins, and the nodes of one failed step mostly share their fault.
const MAX_LOGINS: usize = 4;
const LOGIN_TIMEOUT: Duration = Duration::from_secs(2);
/// scontrol gives up on a dead controller after ten seconds.
const CONTROLLER_TIMEOUT: Duration = Duration::from_secs(12);
/// For hosts whose job may not use Slurm at all.
const BRIEF_CONTROLLER_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_SLURMD_DIALS: usize = 64;

impl Survey {
    pub(super) fn observe_slurm(&mut self) {
        let (snapshot, job) = (&self.snapshot, &self.snapshot.job);
        let failed = Vec::from_iter(snapshot.failed_tasks().map(|(node, _)| node));
        let is_step = self.is_step();
        let is_watched = job.is_bare() && !snapshot.via.is_scheduled() && !self.spares_controller();
        if failed.is_empty()
            && !is_step
            && !(is_watched && slurm::is_configured(&job.unstored.environment, &ThisMachine))
        {
            return;
        }
        let is_optional = is_watched && self.snapshot.scope != Scope::Whole && self.duty != Duty::Drain;
        self.ask_controller(if is_optional { BRIEF_CONTROLLER_TIMEOUT } else { CONTROLLER_TIMEOUT });
        let Some(config) = self.snapshot.slurm.seen().cloned() else { return };
        let uid = self.snapshot.reached(LAUNCH).map_or(0, |launch| launch.machine.uid);
        // Where the step has started, munge has worked.
        let credential =
            (config.uses_munge && (is_watched || !failed.is_empty())).then(|| slurm::credential(uid, &ThisMachine));
        let question = CheckServices {
            slurmd_port: config.slurmd_port,
            spool_directory: config.spool_directory.clone(),
            credential: credential.flatten(),
        };
        let nodes = Vec::from_iter(self.snapshot.workers().filter(|it| it.node.slurm.is_some()).map(|host| host.id));
        for (node, services) in self.ask("looking at Slurm", nodes.into_iter().map(|node| (node, question.clone()))) {
            self.slurm_node(node).services = Some(services);
        }
        if !failed.is_empty() {
            self.examine_failed_nodes(&failed, &config, &question);
        } else if is_step && self.snapshot.refusal().is_none() {
            self.try_relays(&config);
            if !self.snapshot.job.unstored.starts_next {
                self.try_step();
            }
        }
    }

    /// Starts a step like the job's own, if srun starts the job and no such step has run yet.
    pub fn try_step(&mut self) {
        let (snapshot, job) = (&self.snapshot, &self.snapshot.job);
        let is_possible = self.is_step() && snapshot.slurm.seen().is_some() && snapshot.refusal().is_none();
        let has_run = matches!(snapshot.steps.test_step, Some(TestStep::Ran));
        if is_possible && !has_run && job.other_programs.is_empty() && !job.unstored.is_running {
            self.snapshot.steps.test_step = Some(slurm::try_step(job, &ThisMachine));
        }
    }

    fn is_step(&self) -> bool {
        self.snapshot.via.is_step() && Plan::of(&self.snapshot).startup.started_by == StartedBy::Scheduler
    }

    fn slurm_node(&mut self, node: NodeId) -> &mut SlurmNode {
        self.snapshot.nodes[node].slurm.get_or_insert_default()
    }

    /// The node's name, if slurmd has started us to check this machine.
    fn name_from_slurmd(&self) -> Option<&String> {
        let job = &self.snapshot.job;
        job.unstored.environment.get("SLURMD_NODENAME").filter(|_| job.hosts.source == Source::ThisMachine)
    }

    /// Slurm asks that a prolog or a health check leave the controller alone, where it can.
    fn spares_controller(&self) -> bool {
        self.name_from_slurmd().is_some() && self.duty != Duty::Drain
    }

    /// Learns Slurm's configuration, and its record of each host. The controller is asked only once.
    fn ask_controller(&mut self, limit: Duration) {
        if self.snapshot.slurm.was_tried() {
            return;
        }
        self.snapshot.slurm = slurm::configuration(&Call::tool("scontrol", &["show", "config"]).run(limit, 1 << 20));
        if self.snapshot.slurm.seen().is_none() {
            return;
        }
        let own_name = self.name_from_slurmd().cloned();
        let all = match slurm_nodes::list(own_name.as_deref().map_or(Among::All, Among::Nodes), &ThisMachine) {
            Ok(all) => all,
            Err(error) => return self.snapshot.slurm = Observation::Failed(error.to_string()),
        };
        let known = slurm_nodes::by_any_name(&all);
        for node in self.snapshot.nodes.iter_mut().filter(|node| !node.listed.is_empty()) {
            let names = [own_name.as_ref(), Some(&node.name), node.machine.as_ref().map(|it| &it.hostname)];
            node.slurm = names.into_iter().flatten().find_map(|name| known.get(&host_key(name)).copied()).cloned();
        }
    }

    /// What the declared checks need of Slurm, for each host that is held against its records.
    pub(super) fn consult_slurm(&mut self, chooses_hosts: bool, compares: bool) -> HashMap<NodeId, InSlurm> {
        let compares = compares && self.duty != Duty::Job && !self.spares_controller();
        let is_needed = chooses_hosts || compares || self.duty == Duty::Drain;
        if is_needed && slurm::is_configured(&self.snapshot.job.unstored.environment, &ThisMachine) {
            let is_patient = self.duty == Duty::Drain || self.snapshot.scope == Scope::Whole;
            self.ask_controller(if is_patient { CONTROLLER_TIMEOUT } else { BRIEF_CONTROLLER_TIMEOUT });
        }
        let Some(config) = self.snapshot.slurm.seen().filter(|_| compares) else { return HashMap::new() };
        let records =
            Vec::from_iter(self.snapshot.workers().filter_map(|it| Some((it.id, &it.node.slurm.as_ref()?.record))));
        let among = match records[..] {
            [] => return HashMap::new(),
            [(_, only)] => Among::Nodes(&only.name),
            _ => Among::All,
        };
        let asked = Instant::now();
        let owners = slurm_nodes::job_owners(among, &ThisMachine);
        let sees_all_jobs = !config.hides_jobs || ThisMachine.is_root();
        let in_slurm = |record: &NodeRecord| {
            let uids = match &owners {
                _ if !sees_all_jobs => Err(Reading::Skipped),
                Ok(owners) => Ok(owners.get(&record.name).cloned().unwrap_or_default()),
                Err(error) => Err(Reading::CutOff(format!("could not be looked for: {error}"))),
            };
            InSlurm {
                cpus: (!config.overrides_hardware).then_some(record.cpus),
                memory_mib: record.memory_mib,
                gpus: record.gpus,
                jobs: uids.map(|uids| JobOwners { uids, age: asked.elapsed() }),
            }
        };
        records.iter().map(|&(node, record)| (node, in_slurm(record))).collect()
    }

    /// The name by which Slurm's processes call a host.
    fn slurm_address(&self, node: NodeId) -> String {
        let node = &self.snapshot.nodes[node];
        node.slurm.as_ref().map_or(&node.name, |it| &it.address).clone()
    }

    fn examine_failed_nodes(&mut self, failed: &[NodeId], config: &SlurmConfig, question: &CheckServices) {
        let failed = &failed[..failed.len().min(MAX_SLURMD_DIALS)];
        let targets = failed.iter().map(|&node| (self.slurm_address(node), config.slurmd_port)).collect();
        let replies = self.ask_one(LAUNCH, Connect { targets, pace: self.pace() }).unwrap_or_default();
        let mut unexplained = Vec::new();
        for (&node, reply) in failed.iter().zip(replies) {
            self.slurm_node(node).slurmd_reply = reply;
            unexplained.extend((node != LAUNCH && reply.is_some_and(Reply::connects)).then_some(node));
        }
        unexplained.truncate(MAX_LOGINS);
        if !unexplained.is_empty() {
            self.examine_by_ssh(&unexplained, config, question);
        }
    }

    /// Most sites let a user log in to the nodes of their own job.
    fn examine_by_ssh(&mut self, nodes: &[NodeId], config: &SlurmConfig, question: &CheckServices) {
        let Ok(ssh) = connect::connector(&self.snapshot.job, Via::Ssh, self.agent.as_deref()) else { return };
        let limits = Limits { fanout: MAX_LOGINS, login_timeout: Some(LOGIN_TIMEOUT), deadline: self.fleet.deadline() };
        let mut fleet = Fleet::new(limits);
        let destination = |&node: &NodeId| {
            let host = &self.snapshot.job.hosts.hosts[self.snapshot.nodes[node].listed[0]];
            let hostname = self.snapshot.nodes[node].slurm.as_ref().map(|it| &it.record.hostname);
            Destination {
                node,
                target: Target::from_here(host, hostname.filter(|it| !it.is_empty()).unwrap_or(&host.name)),
            }
        };
        ssh.start(&mut fleet, nodes.iter().map(destination).collect());
        for (node, services) in fleet.ask("", nodes.iter().map(|&node| (node, question.clone()))) {
            self.slurm_node(node).services = Some(services);
        }
        let is_silent =
            |node: &NodeId| self.snapshot.nodes[*node].login.as_ref().is_some_and(|it| it.stage == Stage::Accepted);
        let silent = Vec::from_iter(nodes.iter().copied().filter(is_silent));
        let port = self.open_ports(&[LAUNCH], config.srun_ports).remove(&LAUNCH);
        // A task calls the address that srun's request came from.
        let address = self.snapshot.reached(LAUNCH).and_then(|launch| self.snapshot.known_address(launch));
        let Some(target) = address.map(|it| it.to_string()).zip(port) else { return };
        let question = Connect { targets: vec![target], pace: self.pace() };
        for (node, mut replies) in fleet.ask("", silent.into_iter().map(|node| (node, question.clone()))) {
            self.slurm_node(node).callback_reply = replies.pop().flatten();
        }
    }

    fn open_ports(&mut self, nodes: &[NodeId], range: PortRange) -> BTreeMap<NodeId, u16> {
        let question = Listen { secret: self.secret, ranges: vec![range], loopback: false, reserved: Vec::new() };
        let answers = self.ask("opening ports", nodes.iter().map(|&node| (node, question.clone())));
        answers.into_iter().filter_map(|(node, (_, mut it))| Some((node, it.pop()?.port.ok()?))).collect()
    }

    fn try_relays(&mut self, config: &SlurmConfig) {
        let relays = Plan::of(&self.snapshot).relays();
        self.snapshot.steps.broken_relays.clear();
        if relays.is_empty() {
            return;
        }
        let nodes = Vec::from_iter(self.snapshot.all_reached().map(|host| host.id));
        let ports = self.open_ports(&nodes, PortRange::ANY);
        let mut wanted: BTreeMap<NodeId, Vec<_>> = BTreeMap::new();
        for (from, to, kind) in relays {
            let by_address = || Some(self.snapshot.known_address(self.snapshot.reached(to)?)?.to_string());
            let target = match kind {
                RelayPort::Slurmd => Some((self.slurm_address(to), config.slurmd_port)),
                RelayPort::StepDaemon => ports.get(&to).map(|&port| (self.slurm_address(to), port)),
                RelayPort::Srun => by_address().zip(ports.get(&to).copied()),
            };
            wanted.entry(from).or_default().extend(target.map(|target| (to, kind, target)));
        }
        let pace = self.pace();
        let questions = (wanted.iter())
            .map(|(&from, own)| (from, Connect { targets: own.iter().map(|(.., it)| it.clone()).collect(), pace }));
        for (from, replies) in self.ask("testing Slurm's ports", questions) {
            let broken = wanted[&from].iter().zip(replies).filter_map(|(&(to, port, _), reply)| {
                Some(BrokenRelay { from, to, port, reply: reply.filter(|it| !it.connects())? })
            });
            self.snapshot.steps.broken_relays.extend(broken);
        }
    }
}
