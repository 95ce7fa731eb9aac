//! Ending what a launcher leaves behind: a daemon that cannot call home never hears that the job is over.

use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::is_this_machine;
use super::launch::{memory_file, wait};
use crate::agent::{processes, read_small};
use crate::base::process::{Ending, Output};
use crate::base::{process, text};
use crate::job::Job;
use crate::job::hosts::Scheduler;
use crate::survey::connectors::ssh;
use crate::survey::connectors::ssh::{Route, Target, Transcript};

const SWEEP_TIMEOUT: Duration = Duration::from_secs(5);
const HOSTS_AT_ONCE: usize = 64;
const MAX_LOG_BYTES: u64 = 64 << 10;

/// What to look for.
pub struct Traces {
    marks: Vec<String>,
    /// How old the launch's files can be.
    minutes: u64,
}

pub fn traces(mark: &str, age: Duration) -> Traces {
    Traces { marks: marks(mark), minutes: age.as_secs() / 60 + 2 }
}

/// Text that only this launch's processes have in their arguments or environment. Hydra gives its proxies no
/// variable, so they are known by the port that they call, which the launcher's own children show.
fn marks(mark: &str) -> Vec<String> {
    let file = |pid: u32, name: &str| read_small(format!("/proc/{pid}/{name}")).unwrap_or_default();
    let mut marks = vec![mark.to_owned()];
    for process in processes::all().iter().filter(|process| file(process.pid, "environ").contains(mark)) {
        let contact = contact_in(&file(process.pid, "cmdline"));
        marks.extend(contact.filter(|contact| !marks.contains(contact)));
    }
    marks
}

fn contact_in(command_line: &str) -> Option<String> {
    let words: Vec<&str> = command_line.split(['\0', ' ']).collect();
    (0..words.len()).find_map(|start| match words[start..] {
        ["--control-port", contact, ..] => Some(format!("--control-port {contact} ")),
        ["--upstream-host", host, "--upstream-port", port, ..] => {
            Some(format!("--upstream-host {host} --upstream-port {port} "))
        }
        _ => None,
    })
}

pub fn here(traces: &Traces) {
    run_all(vec![Command::new("/bin/sh")], traces);
}

/// Goes the way that the launcher went. A scheduler other than Slurm is left to end its own tasks.
pub fn elsewhere(job: &Job, traces: &Traces) {
    let logins = crate::launch::Launch::of(job).startup().logins;
    if let Some(allocation) = job.allocation.as_ref().filter(|_| !logins.are_made) {
        let nodes = allocation.hosts.len().to_string();
        let mut srun = Command::new("srun");
        srun.args(["-N", &nodes, "-n", &nodes, "--ntasks-per-node=1", "--mpi=none", "--input=all", "--chdir=/"]);
        srun.arg("/bin/sh").env("SLURM_OVERLAP", "1").env_remove("SLURM_HOSTFILE").env_remove("SLURM_DISTRIBUTION");
        run_all(Vec::from_iter((allocation.scheduler == Scheduler::Slurm).then_some(srun)), traces);
        return;
    }
    let remote = job.hosts.hosts.iter().filter(|host| !is_this_machine(&host.name));
    let targets: Vec<Target> = remote.map(|host| Target::from_here(host, logins.name(&host.name))).collect();
    let routes = Route::find_here(&logins.command, &targets, None);
    let sweep = |places: &[usize]| {
        let shells = places.iter().map(|&it| ssh::unprompted(&routes[it].command(targets[it], "/bin/sh")));
        let outputs = places.iter().zip(run_all(shells.collect(), traces));
        Vec::from_iter(outputs.filter_map(|(&it, output)| {
            Some((it, Transcript::through(&routes[it].jumps).conclude(targets[it].name, &output?)))
        }))
    };
    ssh::in_waves(&routes, |wave| wave.chunks(HOSTS_AT_ONCE).flat_map(sweep).collect());
}

/// The script goes in on stdin, so that the sweep does not bear the marks itself.
fn run_all(shells: Vec<Command>, traces: &Traces) -> Vec<Option<Output>> {
    let script = format!(
        "minutes={}\nset -- {}\n{}",
        traces.minutes,
        text::command_line(&traces.marks),
        include_str!("sweep.sh")
    );
    let start = |mut shell: Command| {
        let log = memory_file("").ok()?;
        shell.stdin(memory_file(&script).ok()?).stdout(Stdio::null()).stderr(log.try_clone().ok()?);
        Some((process::detach(&mut shell, None).spawn().ok()?, log))
    };
    let (children, started): (Vec<_>, _) = (shells.into_iter().map(start).collect(), Instant::now());
    let outputs = children.into_iter().map(|running| {
        let (mut child, mut log) = running?;
        wait(&child, || started.elapsed() > SWEEP_TIMEOUT);
        let has_exited = process::has_exited(&child);
        process::signal_group(&child, Signal::KILL);
        let status = child.try_wait().ok().flatten().and_then(|status| status.code());
        let mut said = Vec::new();
        log.rewind().and_then(|()| log.take(MAX_LOG_BYTES).read_to_end(&mut said)).ok()?;
        Some(Output {
            ending: if has_exited { status.map_or(Ending::Signalled, Ending::Exited) } else { Ending::TimedOut },
            stdout: String::new(),
            stderr: String::from_utf8_lossy(&said).into_owned(),
            millis: started.elapsed().as_millis() as u64,
        })
    });
    outputs.collect()
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn only_a_marked_process_is_ended() {
        let mark = format!("trial-of-test-{}-", std::process::id());
        let sleep = |value: &str| Command::new("sleep").arg("600").env("SOME_NAME", value).spawn().unwrap();
        let (mut marked, mut other) = (sleep(&mark), sleep("another job"));
        here(&Traces { marks: vec![mark], minutes: 0 });
        let survives = other.try_wait().unwrap().is_none();
        other.kill().and_then(|()| other.wait()).unwrap();
        assert!(survives);
        assert_eq!(marked.wait().unwrap().signal(), Some(libc::SIGTERM));
    }

    #[test]
    fn a_proxy_is_known_by_its_whole_port() {
        let contact = contact_in("ssh\0-x\0b\0/bin/hydra_pmi_proxy\0--control-port\0a:4000\0--rmk\0user");
        assert_eq!(contact.as_deref(), Some("--control-port a:4000 "));
    }
}
