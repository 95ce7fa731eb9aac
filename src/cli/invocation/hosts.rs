//! Which hosts a launch is for.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::agent::launchers::Launcher;
use crate::agent::machine::hostname;
use crate::base::text::{self, shorten};
use crate::cli::target::Hosts;
use crate::job::hosts::{HostList, fold};
use crate::job::rankfile::Rankfile;
use crate::job::{Doubt, Environment, HostsGiven, Placement, Premise, Refusal};
use crate::launch::line::JobCommand;
use crate::tools::why::edits;

/// Under Slurm, the job's CPUs on each of its hosts, which may be more than its tasks.
pub fn allocated_cpus(environment: &Environment) -> Result<Vec<u32>> {
    let mut without_tasks = environment.clone();
    without_tasks.retain(|name, _| name.starts_with("SLURM_") && !name.starts_with("SLURM_TASKS_PER_NODE"));
    let hosts = HostList::from_allocation(&without_tasks)?.map(|list| list.hosts).unwrap_or_default();
    Ok(hosts.iter().map(|host| host.slots).collect::<Option<_>>().unwrap_or_default())
}

/// The hosts that were typed, or else the launch line's, the allocation's, a default hostfile's or the rankfile's.
pub fn host_list(
    typed: &Hosts,
    partition: Option<HostList>,
    launch: &JobCommand,
    allocated: Option<&HostList>,
    placement: &mut Placement,
    doubts: &mut Vec<Doubt>,
) -> Result<HostList> {
    let own = match (&typed.hostfile, &typed.list) {
        (Some(path), _) if !path.exists() && looks_like_hosts(path) => {
            bail!("there is no file `{}`; to name the hosts themselves, put -H before them", path.display())
        }
        (Some(path), _) => Some(HostList::read(path)?),
        (None, list) => list.as_deref().map(HostList::from_argument).transpose()?.or(partition),
    };
    let on_line = match (&launch.line.hosts, &launch.line.hostfile) {
        (Some(list), _) => Some(HostList::from_argument(list)?),
        (None, path) => path.as_ref().map(|path| HostList::read(text::of_job(path.as_ref())?)).transpose()?,
    };
    if let (Some(own), Some(on_line)) = (&own, &on_line) {
        let [ours, theirs] = [own, on_line].map(|list| fold(list.hosts.iter().map(|host| &host.name)));
        ensure!(
            ours == theirs,
            "the launch line's hosts are {}, not {}; a launcher follows its own line, so leave the others out",
            shorten(&theirs, 100),
            shorten(&ours, 100)
        );
    }
    if let Some(list) = on_line.or(own).or_else(|| allocated.filter(|_| !launch.stays_here()).cloned()) {
        return Ok(list);
    }
    if let Some(path) = launch.default_hostfile() {
        if let Err(why) = text::of_job(path.as_ref()) {
            doubts.push(Doubt::new(Premise::Hosts, why.to_string(), None));
            return Ok(HostList::this_machine(&hostname()));
        }
        placement.hosts_given = HostsGiven::Hostfile;
        return HostList::read(path.as_ref()).context("cannot take the hosts from the launcher's default hostfile");
    }
    let Some(list) = placement.rankfile.as_ref().and_then(Rankfile::host_list) else {
        return Ok(HostList::this_machine(&hostname()));
    };
    placement.hosts_given = HostsGiven::Rankfile;
    HostList::from_argument(&list).context("cannot take the hosts from the rankfile")
}

/// Puts the hosts that a running launcher uses in place of a hostfile that has changed since, and returns its name.
pub fn set_aside_edited_hostfile(launch: &mut JobCommand, launcher: &Launcher) -> Option<String> {
    let has_changed = |path: &mut String| text::of_job(path.as_ref()).is_ok_and(|it| edits::has_changed(it, launcher));
    let path = launch.line.hostfile.take_if(has_changed)?;
    launch.refusal.take_if(|it| matches!(it, Refusal::NoFile(_)));
    launch.line.hosts.get_or_insert_with(|| edits::hosts_in_use(launcher));
    Some(path)
}

fn looks_like_hosts(path: &Path) -> bool {
    let word = path.to_string_lossy();
    word.contains([',', '[']) || (!word.contains('/') && word.ends_with(|c: char| c.is_ascii_digit()))
}
