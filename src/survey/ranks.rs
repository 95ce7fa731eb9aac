//! Starting each host's own interpreter or container once, as a rank would.

use std::time::Duration;

use super::Survey;
use crate::agent::container::{EnterContainer, Entering};
use crate::agent::python::{AskPython, PythonFailure};
use crate::facts::{Container, LAUNCH, Node, Observation, ReachedHost, Role};
use crate::job::ContainerUse;
use crate::launch::{Plan, PythonAnswer, slurm};

/// Either may be slow on a shared file system that is busy.
const PYTHON_TIMEOUT: Duration = Duration::from_secs(10);
const CONTAINER_TIMEOUT: Duration = Duration::from_secs(20);

impl Survey {
    pub(super) fn ask_ranks_contexts(&mut self) {
        for node in &mut self.snapshot.nodes {
            (node.python, node.python_cannot_start, node.container) = Default::default();
        }
        match &self.snapshot.job.rank.container {
            Some(ContainerUse::Image { .. }) => self.enter_containers(),
            None if self.snapshot.job.rank.is_python => self.ask_interpreters(),
            _ => {}
        }
        // Before submission the nodes' names are only examples, which no DNS server should be asked for.
        if self.snapshot.job.queued().is_none() {
            self.resolve_rendezvous();
        }
    }

    fn ask_interpreters(&mut self) {
        // Before submission, reading the line has asked this very interpreter. Loading an MPI can take half a second.
        let job = &self.snapshot.job;
        let is_asked_alike = job.queued().is_some() && !job.is_pytorch() && !slurm::chooses_variables(job);
        if is_asked_alike && let Some(answer) = self.known_python.clone() {
            return note_python(&mut self.snapshot.nodes[LAUNCH], Ok(answer));
        }
        let (plan, limit) = (Plan::of(&self.snapshot), PYTHON_TIMEOUT.mul_f64(self.pace()));
        let hosts = self.snapshot.all_reached().filter(|&host| has_all(host, Role::Extra));
        let questions = Vec::from_iter(hosts.filter_map(|host| {
            Some((
                host.id,
                AskPython { start: plan.rank_start(host)?, is_torch: self.snapshot.job.is_pytorch(), limit },
            ))
        }));
        drop(plan);
        for (node, answer) in self.ask("asking Python", questions) {
            note_python(&mut self.snapshot.nodes[node], answer);
        }
    }

    fn enter_containers(&mut self) {
        let (plan, limit) = (Plan::of(&self.snapshot), CONTAINER_TIMEOUT.mul_f64(self.pace()));
        let question = |host: ReachedHost| {
            let temporary = plan.temporary(host.machine).map_or("/tmp".to_owned(), |it| it.base);
            Some((host.id, EnterContainer { start: plan.rank_start(host)?, temporary, limit }))
        };
        let questions =
            Vec::from_iter(self.snapshot.workers().filter(|&host| has_all(host, Role::Image)).filter_map(question));
        drop(plan);
        for (node, answer) in self.ask("looking inside the container", questions) {
            let node = &mut self.snapshot.nodes[node];
            node.container = match answer {
                Entering::Entered(view) => {
                    node.paths.seen_mut().into_iter().zip(view.program).for_each(|(paths, it)| paths.insert(0, it));
                    view.python.into_iter().for_each(|answer| note_python(node, answer));
                    Observation::Seen(Container::Entered(view.inside))
                }
                Entering::Refused(said) => Observation::Seen(Container::Refused(said)),
                Entering::Failed(how) => Observation::Failed(how),
            };
        }
    }
}

/// What is missing has a finding of its own.
fn has_all(host: ReachedHost, role: Role) -> bool {
    host.node.paths.iter().filter(|probe| probe.role == role).all(|probe| probe.entry().is_some_and(|it| it.readable))
}

fn note_python(node: &mut Node, answer: Result<PythonAnswer, PythonFailure>) {
    node.python_cannot_start = matches!(answer, Err(PythonFailure::CannotStart(_)));
    node.python = match answer {
        Ok(PythonAnswer { python, extension, .. }) => {
            node.paths.seen_mut().into_iter().zip(extension).for_each(|(paths, it)| paths.push(it));
            Observation::Seen(python)
        }
        Err(PythonFailure::CannotStart(how) | PythonFailure::NoAnswer(how)) => Observation::Failed(how),
    };
}
