//! Starting the agents as one Slurm job step.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use super::bootstrap::{Bootstrap, Mode};
use super::progress::Progress;
use super::stream::{Event, Kind, Stream};
use super::timeouts::CALLBACK_TIMEOUT;
use super::{Fleet, check_protocol, stream};
use crate::agent::wire::Message;
use crate::agent::{gate, wire};
use crate::base::process;
use crate::base::text::shorten;
use crate::facts::{Cause, Login, NodeId, Stage};
use crate::job::Environment;
use crate::job::hosts::{Host, expand, fold, host_key};
use crate::launch::slurm::SIDE_EFFECTS;
use crate::survey::connectors::{Connector, Destination};

/// Stands for the launch host among a step's nodes. Its task shows its slurmd, and the limits that a step gets there.
pub const OWN_TASK: NodeId = NodeId::MAX;

/// Every task of a step receives every question, so a step's traffic grows with the square of its size.
const MAX_NODES_IN_A_STEP: usize = 512;
/// The starts of the variables by which a job's request would also be that of our step of one task on each node.
const REQUESTS: [&str; 12] = [
    "SLURM_CPU_BIND",
    "SLURM_CPUS_PER_",
    "SLURM_DISTRIBUTION",
    "SLURM_EXACT",
    "SLURM_GPU",
    "SLURM_GRES",
    "SLURM_HOSTFILE",
    "SLURM_MEM_",
    "SLURM_NTASKS_PER_",
    "SLURM_STEP_GRES",
    "SLURM_TRES_",
    "SRUN_CPUS_PER_TASK",
];

/// Nodes by their Slurm names.
type Members = BTreeMap<String, NodeId>;

/// All of a step but its nodes.
#[derive(Clone, Copy)]
struct Request {
    mode: Mode,
    /// The component, in a heterogeneous job.
    group: Option<usize>,
    /// Otherwise it has the job's GPUs, which it then cannot share with a running step before Slurm 22.05.
    does_without_gres: bool,
}

struct Step {
    stream: Stream,
    request: Request,
    /// It started with more than one node, so one bad node may have kept the others from starting.
    is_shared: bool,
    waiting: Members,
    /// Those whose task srun has heard from.
    running: Vec<String>,
    ready: Vec<(NodeId, String)>,
    needing: Members,
    log: Vec<String>,
    started: Instant,
    progressed: Instant,
    /// When every slurmd had answered.
    accepted: Option<Instant>,
    closed: bool,
}

pub struct Srun {
    pub allocated: Vec<Host>,
    pub bootstrap: Bootstrap,
    /// The launch line's `--propagate`, which chooses the limits that a step gets.
    pub limits_option: Option<String>,
}

impl Connector for Srun {
    fn start(&self, fleet: &mut Fleet, destinations: Vec<Destination>) -> Vec<(NodeId, Login)> {
        let allocated: HashMap<String, &String> =
            self.allocated.iter().map(|it| (host_key(&it.name), &it.name)).collect();
        let (groups, mut members, mut logins) = (groups(), BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for Destination { node, target } in destinations {
            match allocated.get(&host_key(target.name)) {
                Some(&name) => members.entry(groups.get(name).copied()).or_default().push((name.clone(), node)),
                None => {
                    let mut login = Login::default();
                    login.fail(Cause::NotTried, vec!["it is not in the allocation".to_owned()]);
                    logins.push((node, login));
                }
            }
        }
        let steps = members.iter().flat_map(|(&group, members)| {
            let request = Request { mode: Mode::Find, group, does_without_gres: false };
            members.chunks(MAX_NODES_IN_A_STEP).map(move |chunk| (chunk.iter().cloned().collect(), request))
        });
        logins.extend(fleet.start_steps(steps.collect(), self));
        logins
    }
}

/// In a heterogeneous job, the component of each node.
fn groups() -> HashMap<String, usize> {
    let lists = (0..).map_while(|group| std::env::var(format!("SLURM_JOB_NODELIST_HET_GROUP_{group}")).ok());
    let names = lists.map(|list| expand(&list).unwrap_or_default()).enumerate();
    names.flat_map(|(group, names)| names.into_iter().map(move |name| (name, group))).collect()
}

impl Fleet {
    fn start_steps(&mut self, mut queue: Vec<(Members, Request)>, srun: &Srun) -> Vec<(NodeId, Login)> {
        let mut progress = Progress::new("starting srun", queue.iter().map(|(members, _)| members.len()).sum());
        let (mut steps, mut logins): (Vec<Step>, Vec<(NodeId, Login)>) = Default::default();
        while !(queue.is_empty() && steps.is_empty()) {
            while let Some((members, request)) = queue.pop_if(|_| steps.len() < self.fanout) {
                match Step::start(&members, request, srun, &self.exported) {
                    Ok(step) => steps.push(step),
                    Err(error) => logins.extend(members.into_iter().map(|(name, node)| {
                        let mut login = Login { name, ..Login::default() };
                        login.fail(Cause::NoClient, vec![format!("srun: {error}")]);
                        (node, login)
                    })),
                }
            }
            let events = stream::wait(steps.iter_mut().map(|step| &mut step.stream), Duration::from_millis(100));
            for (index, events) in events.into_iter().enumerate().rev() {
                let step = &mut steps[index];
                let started = step.started;
                for (node, login) in events.into_iter().filter_map(|event| step.handle(event)) {
                    // The launch host has run its prolog already, so it says nothing of how long the others need.
                    if login.failure.is_none() && node != OWN_TASK {
                        self.timeouts.note_answer(started.elapsed());
                    }
                    logins.push((node, login));
                }
                let is_late = Instant::now() > self.timeouts.deadline(step.progressed, Stage::Started)
                    || (step.hears_nobody() && self.timeouts.has_no_measure())
                    || self.is_too_late_to_log_in();
                if step.is_held_by_gres() {
                    let step = steps.swap_remove(index);
                    queue.push((step.waiting, Request { does_without_gres: true, ..step.request }));
                    continue;
                } else if !(step.waiting.is_empty() || step.closed || is_late) {
                    continue;
                }
                let mut step = steps.swap_remove(index);
                let needing = std::mem::take(&mut step.needing);
                queue.extend(
                    (!needing.is_empty()).then_some((needing, Request { mode: Mode::Receive, ..step.request })),
                );
                if step.waiting.is_empty() && !step.closed {
                    self.adopt(step.stream, step.ready);
                    continue;
                }
                // srun passes on no input until every task has started, so the nodes that did need a step of their own.
                logins.retain(|(node, _)| step.ready.iter().all(|(ready, _)| ready != node));
                let ready: Members = step.ready.drain(..).map(|(node, name)| (name, node)).collect();
                let waiting = std::mem::take(&mut step.waiting);
                let (cause, (again, failed)) = match step.closed {
                    true => {
                        (Cause::Closed, regroup(waiting.into_iter().chain(ready).collect(), step.is_shared, &step.log))
                    }
                    false => (Cause::Silent, (vec![ready], waiting)),
                };
                queue.extend(again.into_iter().filter(|it| !it.is_empty()).map(|members| (members, step.request)));
                logins.extend(failed.into_iter().map(|(name, node)| (node, step.failure(name, cause))));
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

impl Step {
    fn start(members: &Members, request: Request, srun: &Srun, exported: &Environment) -> std::io::Result<Self> {
        let mut command = gate::admit("srun").map_err(std::io::Error::other)?.command();
        let (count, names) = (members.len(), fold(members.keys()));
        command.args([format!("--nodes={count}"), format!("--ntasks={count}"), format!("--nodelist={names}")]);
        command.args(["--ntasks-per-node=1", "--mpi=none", "--kill-on-bad-exit=0", "--no-kill", "--mem=0"]);
        command.args(["--wait=0", "--input=all", "--chdir=/", "--export=ALL", "--job-name=clustercheck", "-vv"]);
        command.args(request.group.map(|group| format!("--het-group={group}"))).args(&srun.limits_option);
        command.args(request.does_without_gres.then_some("--gres=none"));
        command.envs(exported);
        for name in process::environment().keys().chain(exported.keys()) {
            if REQUESTS.iter().chain(&SIDE_EFFECTS).any(|start| name.starts_with(start)) {
                command.env_remove(name);
            }
        }
        // As variables, which releases too old to know them ignore: share the job's CPUs, and see them all.
        command.env("SLURM_OVERLAP", "1").env("SLURM_WHOLE", "1");
        command.args(["/bin/sh", "-c", &srun.bootstrap.script(request.mode, "$SLURMD_NODENAME")]);
        let mut stream = Stream::spawn(command, Kind::Step)?;
        if request.mode == Mode::Receive {
            stream.send(srun.bootstrap.binary.clone());
        }
        let now = Instant::now();
        Ok(Self {
            stream,
            request,
            is_shared: count > 1,
            waiting: members.clone(),
            running: Vec::new(),
            ready: Vec::new(),
            needing: Members::new(),
            log: Vec::new(),
            started: now,
            progressed: now,
            accepted: None,
            closed: false,
        })
    }

    /// Whether slurmd took the step a while ago, and no task that is waited for has called back.
    fn hears_nobody(&self) -> bool {
        self.accepted.is_some_and(|at| at.elapsed() > CALLBACK_TIMEOUT)
            && !self.running.iter().any(|name| self.waiting.contains_key(name))
    }

    fn is_held_by_gres(&self) -> bool {
        let signs = ["step creation temporarily disabled", "Invalid generic resource"];
        !self.request.does_without_gres && self.log.iter().any(|line| signs.iter().any(|it| line.contains(it)))
    }

    fn failure(&self, name: String, cause: Cause) -> Login {
        let stage = match self.accepted {
            _ if self.running.contains(&name) => Stage::Shell,
            Some(_) => Stage::Accepted,
            None => Stage::Started,
        };
        // What srun says of other nodes is left out.
        let is_about_it = |line: &&String| !line.contains("failed on node") || line.contains(&format!(" {name}:"));
        let said = self.log.iter().filter(is_about_it).take(30).cloned().collect();
        let mut login = Login { name, stage, millis: self.started.elapsed().as_millis() as u64, ..Login::default() };
        login.fail(cause, said);
        login
    }

    /// Some when a node has started or failed.
    fn handle(&mut self, event: Event) -> Option<(NodeId, Login)> {
        match event {
            Event::Line(line) => return self.hear(&line),
            Event::Log(line) => self.note(&line),
            Event::Sent => self.progressed = Instant::now(),
            Event::Closed => {
                self.stream.last_words().iter().for_each(|line| self.note(line));
                self.closed = true;
            }
        }
        None
    }

    fn note(&mut self, line: &str) {
        let own = line.strip_prefix("srun: ");
        let is_complaint =
            own.is_none_or(|own| own.starts_with("error") || own.starts_with("fatal") || own.contains("disabled,"));
        if let Some((name, _)) =
            own.and_then(|own| own.strip_prefix("Node ")?.strip_suffix(" tasks started")?.split_once(','))
        {
            self.running.push(name.to_owned());
        } else if line.contains("launch returned msg_rc=0 ") {
            self.accepted.get_or_insert_with(Instant::now);
        } else if is_complaint && !line.is_empty() && self.log.len() < 1000 {
            // srun may wait half a minute before it exits.
            self.closed |= line.contains("launch failed");
            self.log.push(shorten(line, 300));
        }
    }

    fn hear(&mut self, line: &[u8]) -> Option<(NodeId, Login)> {
        let (name, message) = wire::parse(line)?;
        let outcome = match message {
            Message::Need if self.request.mode == Mode::Find => {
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
