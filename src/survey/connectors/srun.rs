//! Starting the agents as one Slurm job step.

use std::collections::{BTreeMap, HashMap};
use std::process::Command;
use std::time::{Duration, Instant};

use super::bootstrap::{Bootstrap, Mode};
use super::progress::Progress;
use super::ssh::Transcript;
use super::stream::{Event, Kind, Stream};
use super::{Fleet, check_protocol, stream};
use crate::agent::wire;
use crate::agent::wire::Message;
use crate::facts::{Cause, Login, NodeId, Stage};
use crate::job::hosts::{Host, host_key};
use crate::survey::connectors::{Connector, Destination};

/// Every task of a step receives every question, so a step's traffic grows with the square of its size.
const MAX_NODES_IN_A_STEP: usize = 512;

/// Nodes by their Slurm names.
type Members = BTreeMap<String, NodeId>;

struct Step {
    stream: Stream,
    mode: Mode,
    /// It started with more than one node, so one bad node may have kept the others from starting.
    is_shared: bool,
    waiting: Members,
    ready: Vec<(NodeId, String)>,
    needing: Members,
    log: Vec<String>,
    started: Instant,
    progressed: Instant,
    closed: bool,
}

pub struct Srun {
    pub allocated: Vec<Host>,
    pub bootstrap: Bootstrap,
}

impl Connector for Srun {
    fn start(&self, fleet: &mut Fleet, destinations: Vec<Destination>) -> Vec<(NodeId, Login)> {
        let allocated: HashMap<String, &String> =
            self.allocated.iter().map(|it| (host_key(&it.name), &it.name)).collect();
        let (mut members, mut logins) = (Vec::new(), Vec::new());
        for Destination { node, target } in destinations {
            match allocated.get(&host_key(target.name)) {
                Some(&name) => members.push((node, name.clone())),
                None => {
                    let mut login = Login::default();
                    login.fail(Cause::NotTried, vec!["it is not in the allocation".to_owned()]);
                    logins.push((node, login));
                }
            }
        }
        logins.extend(fleet.start_steps(members, &self.bootstrap));
        logins
    }
}

impl Fleet {
    fn start_steps(&mut self, nodes: Vec<(NodeId, String)>, bootstrap: &Bootstrap) -> Vec<(NodeId, Login)> {
        let mut progress = Progress::new("starting srun", nodes.len());
        let members = |nodes: &[(NodeId, String)]| nodes.iter().map(|(node, name)| (name.clone(), *node)).collect();
        let mut queue: Vec<(Members, Mode)> =
            nodes.chunks(MAX_NODES_IN_A_STEP).map(|it| (members(it), Mode::Find)).collect();
        let (mut steps, mut logins): (Vec<Step>, Vec<(NodeId, Login)>) = Default::default();
        while !(queue.is_empty() && steps.is_empty()) {
            while let Some((members, mode)) = queue.pop_if(|_| steps.len() < self.fanout) {
                match Step::start(&members, mode, bootstrap) {
                    Ok(step) => steps.push(step),
                    Err(error) => {
                        logins.extend(failures(members, Cause::NoClient, Instant::now(), &[format!("srun: {error}")]))
                    }
                }
            }
            let events = stream::wait(steps.iter_mut().map(|step| &mut step.stream), Duration::from_millis(100));
            for (index, events) in events.into_iter().enumerate().rev() {
                let step = &mut steps[index];
                let started = step.started;
                for (node, login) in events.into_iter().filter_map(|event| step.handle(event)) {
                    if login.failure.is_none() {
                        self.timeouts.note_answer(started.elapsed());
                    }
                    logins.push((node, login));
                }
                let is_late = Instant::now() > self.timeouts.deadline(step.progressed, Stage::Started)
                    || self.is_too_late_to_log_in();
                if !(step.waiting.is_empty() || step.closed || is_late) {
                    continue;
                }
                let step = steps.swap_remove(index);
                queue.extend((!step.needing.is_empty()).then_some((step.needing, Mode::Receive)));
                if step.waiting.is_empty() && !step.closed {
                    self.adopt(step.stream, step.ready);
                    continue;
                }
                // srun passes on no input until every task has started, so the nodes that did need a step of their own.
                logins.retain(|(node, _)| step.ready.iter().all(|(ready, _)| ready != node));
                let ready: Members = step.ready.into_iter().map(|(node, name)| (name, node)).collect();
                let (cause, (again, failed)) = match step.closed {
                    true => (
                        Cause::Closed,
                        regroup(step.waiting.into_iter().chain(ready).collect(), step.is_shared, &step.log),
                    ),
                    false => (Cause::Silent, (vec![ready], step.waiting)),
                };
                queue.extend(
                    again.into_iter().filter(|members| !members.is_empty()).map(|members| (members, step.mode)),
                );
                logins.extend(failures(failed, cause, step.started, &step.log));
            }
            progress.show(logins.len());
        }
        logins
    }
}

/// srun gives up a whole step for one bad node. Returns the groups to try again, and the nodes that failed.
fn regroup(all: Members, is_shared: bool, log: &[String]) -> (Vec<Members>, Members) {
    let is_blamed = |name: &str| {
        let launch_errors =
            log.iter().filter(|line| line.contains("failed on node") || line.contains("Node failure on"));
        launch_errors.flat_map(|line| line.split([' ', ':'])).any(|word| word == name)
    };
    let (blamed, others): (Members, Members) = all.into_iter().partition(|(name, _)| is_blamed(name));
    let is_about_the_job =
        log.iter().any(|line| line.contains("job") && (line.contains("expired") || line.contains("Invalid")));
    match (blamed.is_empty(), others.is_empty()) {
        (_, true) => (Vec::new(), blamed),
        (false, false) => (vec![others], blamed),
        (true, false) if !is_shared || is_about_the_job => (Vec::new(), others),
        (true, false) => {
            let halves: (Vec<_>, Vec<_>) = others.into_iter().enumerate().partition(|(index, _)| index % 2 == 0);
            let halves =
                [halves.0, halves.1].map(|half| half.into_iter().map(|(_, member)| member).collect::<Members>());
            (halves.into(), Members::new())
        }
    }
}

fn failures(members: Members, cause: Cause, started: Instant, log: &[String]) -> impl Iterator<Item = (NodeId, Login)> {
    members.into_iter().map(move |(name, node)| {
        let mut transcript = Transcript::default();
        log.iter().for_each(|line| transcript.hear(line));
        (node, transcript.into_login(&name, started.elapsed().as_millis() as u64, Some(cause)))
    })
}

impl Step {
    fn start(members: &Members, mode: Mode, bootstrap: &Bootstrap) -> std::io::Result<Self> {
        let mut command = Command::new("srun");
        let (count, names) = (members.len(), crate::job::hosts::fold(members.keys()));
        command.args([format!("--nodes={count}"), format!("--ntasks={count}"), format!("--nodelist={names}")]);
        command.args(["--ntasks-per-node=1", "--mpi=none", "--kill-on-bad-exit=0", "--no-kill"]);
        command.args(["--wait=0", "--input=all", "--chdir=/", "--export=ALL", "--job-name=clustercheck"]);
        // As variables, which releases too old to know them ignore: share the job's CPUs, and see them all.
        command.env("SLURM_OVERLAP", "1").env("SLURM_WHOLE", "1");
        for inherited in [
            "SLURM_HOSTFILE",
            "SLURM_CPU_BIND",
            "SLURM_DISTRIBUTION",
            "SLURM_LABELIO",
            "SLURM_STDOUTMODE",
            "SLURM_UNBUFFEREDIO",
        ] {
            command.env_remove(inherited);
        }
        command.args(["/bin/sh", "-c", &bootstrap.script(mode, "$SLURMD_NODENAME")]);
        let mut stream = Stream::spawn(command, Kind::Step)?;
        if mode == Mode::Receive {
            stream.send(bootstrap.binary.clone());
        }
        let now = Instant::now();
        Ok(Self {
            stream,
            mode,
            is_shared: count > 1,
            waiting: members.clone(),
            ready: Vec::new(),
            needing: Members::new(),
            log: Vec::new(),
            started: now,
            progressed: now,
            closed: false,
        })
    }

    /// Some when a node has started or failed.
    fn handle(&mut self, event: Event) -> Option<(NodeId, Login)> {
        match event {
            Event::Line(line) => return self.hear(&line),
            Event::Log(line) if self.log.len() < 1000 => {
                // srun may wait half a minute before it exits.
                self.closed |= line.contains("Application launch failed");
                self.log.push(line);
            }
            Event::Log(_) => {}
            Event::Sent => self.progressed = Instant::now(),
            Event::Closed => {
                self.log.extend(self.stream.last_words());
                self.closed = true;
            }
        }
        None
    }

    fn hear(&mut self, line: &[u8]) -> Option<(NodeId, Login)> {
        let (name, message) = wire::parse(line)?;
        let outcome = match message {
            Message::Need if self.mode == Mode::Find => {
                self.needing.extend(self.waiting.remove_entry(name));
                return None;
            }
            Message::Ready(protocol) => check_protocol(protocol),
            Message::Gone(reason) => Err(String::from_utf8_lossy(reason).into_owned()),
            _ => return None,
        };
        let (name, node) = self.waiting.remove_entry(name)?;
        let millis = self.started.elapsed().as_millis() as u64;
        let mut login = Login { name: name.clone(), millis, stage: Stage::Agent, ..Login::default() };
        match outcome {
            Ok(()) => self.ready.push((node, name)),
            Err(reason) => {
                login.fail(Cause::AgentCannotRun, self.log.last().cloned().into_iter().chain([reason]).collect())
            }
        }
        Some((node, login))
    }
}
