//! Deciding which hosts are this machine, and starting an agent on the others as the launcher would reach them.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rustix::fs::{Access, access};

use super::{Options, Survey};
use crate::agent::gate;
use crate::agent::machine::{Describe, now};
use crate::agent::ssh_probe::SendFullSize;
use crate::facts::{Cause, LAUNCH, Login, Node, NodeId, Stage, Via};
use crate::job::Job;
use crate::job::hosts::{Host, Scheduler};
use crate::launch::{Launch, Logins, StartedBy};
use crate::survey::OwnAgentFailure;
use crate::survey::connectors::ssh::Target;
use crate::survey::connectors::{Bootstrap, Connector, Destination, OWN_TASK, Qrsh, Srun, Ssh};

const MAX_STALLS_PROBED: usize = 64;

pub fn connector(job: &Job, via: Via, agent: Option<&str>) -> Result<Box<dyn Connector>> {
    let (mut bootstrap, logins) = (Bootstrap::new(agent)?, Launch::of(job).startup().logins);
    bootstrap.runs_profile = logins.run_profile();
    Ok(match via {
        Via::Ssh => {
            // A script or a wrapper may take away the keys that our own ssh has.
            let runs_as_we_do = !job.is_bare() && job.script.is_none() && job.unstored.line.wrappers.is_empty();
            let may_lend = runs_as_we_do && logins.free_variable().is_some();
            Box::new(Ssh { client: logins.command, bootstrap, may_lend })
        }
        Via::BuiltinSsh => {
            let client = ["/proc/self/exe", "builtin-ssh"].map(String::from).to_vec();
            Box::new(Ssh { client, bootstrap, may_lend: false })
        }
        Via::Qrsh => {
            ensure!(has_qrsh(job), "--via qrsh works only inside a parallel job of Grid Engine");
            Box::new(Qrsh { qrsh: gate::admit("qrsh")?, bootstrap })
        }
        Via::Srun => {
            let outside =
                "--via srun works only inside a Slurm allocation, or with --partition; run this under salloc or sbatch";
            let allocated = job.slurm_allocation().context(outside)?.hosts.clone();
            let limits_option = job.unstored.starter_options.iter().rfind(|it| it.starts_with("--propagate")).cloned();
            Box::new(Srun { allocated, bootstrap, limits_option })
        }
    })
}

fn has_qrsh(job: &Job) -> bool {
    job.allocation.as_ref().is_some_and(|it| it.scheduler == Scheduler::Sge) && gate::admit("qrsh").is_ok()
}

impl Survey {
    pub(super) fn connect(
        &mut self,
        options: &Options,
        remote: impl FnOnce(&Job, Via) -> Result<Box<dyn Connector>>,
    ) -> Result<()> {
        ensure!(
            options.via != Some(Via::BuiltinSsh) || cfg!(feature = "builtin-ssh"),
            "this build has no built-in ssh client; use --via ssh, or build with `--features builtin-ssh`"
        );
        self.resolve_at_launch();
        if self.fall_back_on_addresses() {
            self.resolve_at_launch();
        }
        self.sort_hosts()?;
        let job = self.snapshot.job.clone();
        let startup = Launch::of(&job).startup();
        let via = options.via.unwrap_or_else(|| match startup.logins.are_made {
            false if job.slurm_allocation().is_some() => Via::Srun,
            false if has_qrsh(&job) => Via::Qrsh,
            _ => Via::Ssh,
        });
        let launch = &self.snapshot.nodes[LAUNCH];
        let own_task = launch.listed.first().filter(|_| via.is_step() && startup.started_by == StartedBy::Scheduler);
        let own_task = own_task.map(|&entry| &job.hosts.hosts[entry]);
        if self.snapshot.nodes.len() == 1 && own_task.is_none() {
            return Ok(());
        }
        self.snapshot.via = via;
        self.log_in(&job, &startup.logins, own_task, &*remote(&job, via)?);
        let asked = now();
        let started = (1..self.snapshot.nodes.len()).chain([OWN_TASK]).map(|node| (node, Describe));
        let machines = self.ask("describing hosts", started);
        let answered = now();
        for (node, machine) in machines {
            match self.snapshot.nodes.get_mut(node) {
                Some(node) => {
                    node.clock_skew = machine.clock - machine.clock.clamp(asked, answered.max(asked));
                    node.machine = Some(machine);
                }
                None => self.snapshot.nodes[LAUNCH].machine.iter_mut().for_each(|own| own.take_limits_of(&machine)),
            }
        }
        self.probe_stalls();
        Ok(())
    }

    /// After `Fleet::end_steps`. A host that does not come back is only not swept.
    pub(super) fn start_agents_again(&mut self) {
        let (snapshot, job) = (&self.snapshot, &self.snapshot.job);
        let Ok(connector) = connector(job, snapshot.via, self.agent.as_deref()) else { return };
        let hosts = snapshot.remotes().map(|host| (host.id, &job.hosts.hosts[host.node.listed[0]]));
        let destinations = hosts.map(|(node, host)| Destination { node, target: Target::from_here(host, &host.name) });
        connector.start(&mut self.fleet, destinations.collect());
    }

    fn sort_hosts(&mut self) -> Result<()> {
        let launch = self.snapshot.reached(LAUNCH).context(OwnAgentFailure::Silent)?;
        let job = &self.snapshot.job;
        let chosen = Launch::of(job);
        let (local, remote): (Vec<usize>, Vec<usize>) =
            (0..job.hosts.hosts.len()).partition(|&it| chosen.is_local(&job.hosts.hosts[it].name, launch));
        drop(chosen);
        let name = |entry: usize| job.shown_name(&job.hosts.hosts[entry]).clone();
        let nodes = &mut self.snapshot.nodes;
        if let Some(&first) = local.first() {
            nodes[LAUNCH].name = name(first);
        }
        nodes[LAUNCH].listed = local;
        nodes.extend(remote.into_iter().map(|entry| Node {
            name: name(entry),
            listed: vec![entry],
            ..Node::default()
        }));
        Ok(())
    }

    fn log_in(&mut self, job: &Job, logins: &Logins, own_task: Option<&Host>, connector: &dyn Connector) {
        let as_listed = |node: NodeId| {
            let host = &job.hosts.hosts[self.snapshot.nodes[node].listed[0]];
            Destination { node, target: Target::from_here(host, &host.name) }
        };
        let listed: Vec<Destination> = (1..self.snapshot.nodes.len()).map(as_listed).collect();
        let as_launched = listed.iter().map(|&Destination { node, target }| {
            let name = logins.name(target.name);
            Destination { node, target: Target { name, ..target } }
        });
        let mut again = Vec::new();
        let own_task = own_task.map(|host| Destination { node: OWN_TASK, target: Target::from_here(host, &host.name) });
        for (node, login) in connector.start(&mut self.fleet, as_launched.chain(own_task).collect()) {
            use Cause::{HostKeyChanged, HostKeyUnknown, KeyRefused, PasswordWanted, Unresolvable};
            let may_be_the_name = matches!(
                login.cause(),
                Some(Unresolvable | HostKeyUnknown | HostKeyChanged | KeyRefused | PasswordWanted)
            );
            if node == OWN_TASK {
                self.snapshot.steps.own_task = Some(login);
            } else if may_be_the_name && login.name != listed[node - 1].target.name {
                self.snapshot.nodes[node].short_name_login = Some(login);
                again.push(listed[node - 1]);
            } else {
                self.snapshot.nodes[node].login = Some(login);
            }
        }
        for (node, login) in connector.start(&mut self.fleet, again) {
            self.snapshot.nodes[node].login = Some(login);
        }
        self.snapshot.nodes.iter_mut().filter_map(|node| node.login.as_mut()).for_each(look_at_blamed_file);
    }

    /// A login that connects and then falls silent may be losing its first full-size packet.
    fn probe_stalls(&mut self) {
        let has_stalled = |login: &Login| {
            let is_silent = matches!(login.cause(), Some(Cause::Silent | Cause::TimedOut));
            is_silent && (Stage::Connected..=Stage::Shell).contains(&login.stage)
        };
        let logins = self.snapshot.nodes.iter().enumerate().filter_map(|(id, node)| Some((id, node.login.as_ref()?)));
        let stalled =
            logins.filter(|(_, login)| has_stalled(login)).filter_map(|(id, login)| Some((id, login.address?)));
        let (nodes, servers): (Vec<NodeId>, Vec<_>) = stalled.take(MAX_STALLS_PROBED).unzip();
        if nodes.is_empty() {
            return;
        }
        let verdicts = self.ask_one(LAUNCH, SendFullSize { servers }).unwrap_or_default();
        for (node, _) in nodes.into_iter().zip(verdicts).filter(|(_, is_lost)| *is_lost) {
            self.snapshot.nodes[node].login.get_or_insert_default().fail(Cause::LargePacketsLost, Vec::new());
        }
    }
}

/// Whether its fix needs root.
fn look_at_blamed_file(login: &mut Login) {
    if let Some(jump) = &mut login.jump_failure {
        return look_at_blamed_file(&mut jump.login);
    }
    let Some(file) = login.blamed_file().map(Path::new) else { return };
    let is_ours = match login.cause() {
        Some(Cause::BadConfiguration) => {
            file.metadata().is_ok_and(|it| it.uid() == rustix::process::geteuid().as_raw())
        }
        // ssh-keygen writes a new file beside the old one.
        _ => file.ancestors().take(2).all(|path| access(path, Access::WRITE_OK).is_ok()),
    };
    login.failure.iter_mut().for_each(|failure| failure.is_file_foreign = !is_ours);
}
