//! The node-to-node logins of the launcher's spawn tree.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use super::Survey;
use crate::agent::command::{Call, RunAll};
use crate::agent::ssh_probe::LoginKit;
use crate::base::process::Output;
use crate::facts::{NodeId, TreeLogin};
use crate::job::hosts::Host;
use crate::launch::Plan;
use crate::survey::connectors::ssh;
use crate::survey::connectors::ssh::{Route, Target, Transcript};

/// Each costs as much as checking a host. Past this many, logins that would repeat another's exactly are left out.
const ALWAYS_TRIED: usize = 8;
const LOGIN_TIMEOUT: Duration = Duration::from_secs(6);

impl Survey {
    pub(super) fn try_tree_logins(&mut self) {
        let job = self.snapshot.job.clone();
        let (mut tree, logins) = {
            let plan = Plan::of(&self.snapshot);
            (plan.tree, plan.startup.logins)
        };
        tree.retain(|_| self.snapshot.via.is_launchers_login());
        tree.retain(|&(parent, child)| self.snapshot.reached(parent).and(self.snapshot.reached(child)).is_some());
        if tree.len() > ALWAYS_TRIED && !self.all_logins {
            tree = self.telling_logins(tree);
        }
        let hosts = tree.iter().map(|&(_, child)| {
            let listed = &job.hosts.hosts[self.snapshot.nodes[child].listed[0]];
            if logins.nodes_keep_user { listed.clone() } else { Host::named(&listed.name) }
        });
        let hosts: Vec<Host> = hosts.collect();
        let targets: Vec<Target> = (tree.iter().zip(&hosts))
            .map(|(&(from, _), host)| Target { from, host, name: logins.name(&host.name) })
            .collect();
        let routes = Route::find(&logins.command, &targets, |queries| {
            let outputs = self.run_each("reading ssh set-ups", queries, Route::QUERY_TIMEOUT);
            outputs.into_iter().map(|(place, output)| (queries[place].clone(), output)).collect()
        });
        let limit = self.login_timeout.unwrap_or(LOGIN_TIMEOUT.mul_f64(self.pace()));
        let logins = ssh::in_waves(&routes, |wave| {
            let commands = wave.iter().map(|&it| (targets[it].from, routes[it].command(targets[it], "true")));
            let outputs = self.run_each("logging in between nodes", &Vec::from_iter(commands), limit);
            let outputs = outputs.into_iter().map(|(place, output)| (wave[place], output));
            outputs
                .map(|(it, output)| (it, Transcript::through(&routes[it].jumps).conclude(targets[it].name, &output)))
                .collect()
        });
        let logins = logins.into_iter().map(|(it, login)| TreeLogin { parent: tree[it].0, child: tree[it].1, login });
        self.snapshot.tree_logins = self.found(logins.collect());
    }

    /// Runs each command on its node. The outputs come with their places in `commands`.
    fn run_each(
        &mut self,
        label: &'static str,
        commands: &[(NodeId, Vec<String>)],
        limit: Duration,
    ) -> Vec<(usize, Output)> {
        let mut places: BTreeMap<NodeId, Vec<usize>> = BTreeMap::new();
        commands.iter().enumerate().for_each(|(place, (node, _))| places.entry(*node).or_default().push(place));
        let questions = places.iter().map(|(&node, places)| {
            (
                node,
                RunAll {
                    commands: places.iter().map(|&place| Call::Login(commands[place].1.clone())).collect(),
                    limit,
                },
            )
        });
        let answers = self.ask(label, questions);
        answers.into_iter().flat_map(|(node, outputs)| places[&node].iter().copied().zip(outputs)).collect()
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
