//! The node-to-node logins of the launcher's spawn tree.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use super::Survey;
use crate::agent::command::RunAll;
use crate::agent::ssh_probe::LoginKit;
use crate::hosts::Host;
use crate::mpi::{Family, wiring};
use crate::process::{Ending, Output};
use crate::snapshot::{Login, NodeId, TreeLogin, Via};
use crate::transport::ssh::{self, Transcript};

/// Each costs as much as checking a host. Past this many, logins that would repeat another's exactly are left out.
const ALWAYS_TRIED: usize = 8;
const LONGEST_LOGIN: Duration = Duration::from_secs(6);

impl Survey {
    pub(super) fn try_tree_logins(&mut self) {
        self.snapshot.tree_logins.clear();
        let job = self.snapshot.job.clone();
        let Some(model) = job.model().filter(|_| self.snapshot.via == Via::Ssh) else { return };
        let mut tree = wiring::spawn_tree(&self.snapshot, &*model);
        tree.retain(|&(parent, child)| self.snapshot.reached(parent).and(self.snapshot.reached(child)).is_some());
        if tree.len() > ALWAYS_TRIED && !self.all_logins {
            tree = self.telling_logins(tree);
        }
        let mut children: BTreeMap<NodeId, Vec<(NodeId, &str)>> = BTreeMap::new();
        let mut questions: BTreeMap<NodeId, RunAll> = BTreeMap::new();
        let limit = self.login_timeout.unwrap_or(LONGEST_LOGIN.mul_f64(self.pace()));
        for (parent, child) in tree {
            let listed = &job.hosts.hosts[self.snapshot.nodes[child].listed[0]];
            // Open MPI's daemons forget the user and port of the hostfile.
            let host = if model.flavor().family() == Family::OpenMpi { &Host::named(&listed.name) } else { listed };
            let name = model.login_name(&listed.name);
            children.entry(parent).or_default().push((child, name));
            let question = questions.entry(parent).or_insert(RunAll { commands: Vec::new(), limit });
            question.commands.push(ssh::command(&model.ssh_command(), host, name, "true"));
        }
        for (parent, outputs) in self.ask("logging in between nodes", questions) {
            let logins = children[&parent].iter().zip(outputs);
            self.snapshot.tree_logins.extend(logins.map(|(&(child, name), output)| TreeLogin {
                parent,
                child,
                login: read(name, &output),
            }));
        }
    }

    /// Some spread over the tree; one from each distinct client, configuration and set of keys; and every one whose
    /// parent has its own idea of the child's address.
    fn telling_logins(&mut self, tree: Vec<(NodeId, NodeId)>) -> Vec<(NodeId, NodeId)> {
        let parents: HashSet<NodeId> = tree.iter().map(|&(parent, _)| parent).collect();
        let kits: HashMap<NodeId, String> =
            self.ask("comparing ssh set-ups", parents.into_iter().map(|it| (it, LoginKit))).into_iter().collect();
        let (mut seen, stride) = (HashSet::new(), tree.len().div_ceil(ALWAYS_TRIED));
        let nodes = &self.snapshot.nodes;
        let telling = tree.into_iter().enumerate().filter(|&(place, (parent, child))| {
            let name = &nodes[child].name;
            let disagrees = nodes[parent].lookup(name).is_some_and(|it| it.first() != nodes[0].address_of(name));
            let is_new_kit = seen.insert(kits.get(&parent));
            is_new_kit || disagrees || place % stride == 0
        });
        telling.map(|(_, login)| login).collect()
    }
}

fn read(name: &str, output: &Output) -> Login {
    let mut transcript = Transcript::default();
    output.stderr.lines().for_each(|line| transcript.hear(line.trim()));
    let failure = match output.ending {
        Ending::Exited(0) => None,
        Ending::NotStarted => Some(crate::snapshot::Cause::NoClient),
        Ending::TimedOut | Ending::Flooded => Some(transcript.cause_of_silence()),
        Ending::Exited(_) | Ending::Signalled => Some(transcript.cause_of_exit()),
    };
    transcript.into_login(name, output.millis, failure)
}
