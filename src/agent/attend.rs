//! Attending a rehearsal on this host: offering the stand-in, watching its processes, and leaving nothing behind.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use rustix::process::{Pid, Signal, geteuid};
use serde::{Deserialize, Serialize};

use super::processes::Process;
use super::sockets::SocketState;
use super::{Question, processes, read_small, sockets};
use crate::base::text::wildcard_matches;

/// A link needs no room, and works even where programs may not be run.
const LINK_FOLDERS: [&str; 3] = ["/tmp", "/dev/shm", "/var/tmp"];
/// What the MPIs leave in a temporary directory when their processes are killed. `#` stands for this user's id.
const LEFTOVERS: &str = "ompi.*.# prte.*.# prted.*.# prterun.*.# *_segment.*.#.* hydra_hwloc_xmlfile_*";
/// The same in `/dev/shm`, where they keep their shared memory.
const SHARED_MEMORY: &str = "vader_segment.* sm_segment.* open_mpi.0* mpich_shar_tmp* mpich_shm_* Intel_MPI_* \
    ucx_shm_posix_* psm2_shm.* psm3_shm.*";
const MPI_PROGRAMS: &str = "mpirun* mpiexec* orte* prte* *pmi_proxy hydra_*";
/// For a process that is told to stop to tidy up after itself.
const GRACE: Duration = Duration::from_millis(500);

/// The rehearsal that must be swept up if the launch host goes away.
static ATTENDED: Mutex<Option<Attended>> = Mutex::new(None);

struct Attended {
    traces: Traces,
    told: Instant,
    /// The shared-memory files that its processes were seen to use.
    mapped: BTreeSet<PathBuf>,
}

/// What tells a rehearsal's processes and files from the user's others.
#[derive(Clone, Serialize, Deserialize)]
pub struct Traces {
    /// Random. It is in the arguments or the variables of most of its processes.
    pub mark: String,
    /// Hydra gives its proxies no variable, so they are known by the options that name their launcher's port.
    pub contacts: BTreeSet<String>,
    pub age: Duration,
}

fn attended() -> MutexGuard<'static, Option<Attended>> {
    ATTENDED.lock().unwrap_or_else(PoisonError::into_inner)
}

fn attend(traces: Traces, more: BTreeSet<PathBuf>) {
    let mut attended = attended();
    let mut mapped = attended.take().filter(|it| it.traces.mark == traces.mark).map(|it| it.mapped).unwrap_or_default();
    mapped.extend(more);
    *attended = Some(Attended { traces, told: Instant::now(), mapped });
}

/// Asks for the paths under which a launcher can start this binary here.
#[derive(Clone, Serialize, Deserialize)]
pub struct OfferStandIn {
    pub traces: Traces,
    /// Make links of one name on every host, since the hosts' own copies have no path in common.
    pub links: bool,
    /// The agent is about to be ended, and another will sweep up.
    pub leaves: bool,
}

impl Question for OfferStandIn {
    type Answer = Vec<String>;

    fn budget(&self) -> Duration {
        Duration::from_secs(4)
    }

    fn answer(self) -> Vec<String> {
        let Ok(binary) = std::env::current_exe() else { return Vec::new() };
        let links = self.traces.links().filter(|_| self.links);
        // A machine that is listed under two names has two agents, and the other may have made the link.
        let is_ours = |link: &PathBuf| link.symlink_metadata().is_ok_and(|it| it.uid() == geteuid().as_raw());
        let made = Vec::from_iter(links.filter(|link| symlink(&binary, link).is_ok() || is_ours(link)));
        if !self.leaves {
            attend(self.traces, BTreeSet::new());
        }
        [binary].into_iter().chain(made).filter_map(|path| path.into_os_string().into_string().ok()).collect()
    }
}

/// One look at the rehearsal's processes.
#[derive(Clone, Serialize, Deserialize)]
pub struct WatchRehearsal(pub Traces);

#[derive(Default, Serialize, Deserialize)]
pub struct Glimpse {
    pub processes: usize,
    /// It grows while they load code or touch new memory. A rank that only spins as it waits leaves it still.
    pub page_faults: u64,
    /// The peers that do not answer a call, or do not acknowledge what was sent.
    pub unanswered: BTreeSet<SocketAddr>,
    pub contacts: BTreeSet<String>,
}

impl Question for WatchRehearsal {
    type Answer = Glimpse;

    fn budget(&self) -> Duration {
        Duration::from_secs(4)
    }

    fn answer(self) -> Glimpse {
        let (members, all) = (self.0.members(), sockets::all().unwrap_or_default());
        let inodes = BTreeSet::from_iter(members.iter().flat_map(Process::sockets).map(|(_, inode)| inode));
        let own = all.iter().filter(|socket| inodes.contains(&socket.inode));
        let unanswered =
            own.filter(|it| it.state == SocketState::SynSent || (it.unacknowledged > 0 && it.retransmits > 0));
        let glimpse = Glimpse {
            processes: members.len(),
            page_faults: members.iter().map(|process| process.page_faults).sum(),
            unanswered: unanswered.map(|socket| socket.peer).collect(),
            contacts: members.iter().filter_map(|process| contact_in(&process.words()?.join(" "))).collect(),
        };
        attend(self.0, members.iter().flat_map(mapped_files).filter(|it| it.starts_with("/dev/shm")).collect());
        glimpse
    }
}

/// Ends what is left of the rehearsal, and removes its files.
#[derive(Clone, Serialize, Deserialize)]
pub struct SweepRehearsal(pub Traces);

impl Question for SweepRehearsal {
    type Answer = ();

    fn budget(&self) -> Duration {
        Duration::from_secs(4)
    }

    fn answer(self) {
        attend(self.0, BTreeSet::new());
        sweep();
    }
}

/// Does nothing unless a rehearsal is being attended.
pub fn sweep() {
    // The lock is held to the end, so that no other thread exits the process first.
    let mut attended = attended();
    let Some(Attended { mut traces, told, mut mapped }) = attended.take() else { return };
    traces.age += told.elapsed();
    // The user's next job may start while this one is being ended.
    if !has_mpi_job_beside(&traces.members()) {
        mapped.extend(traces.new_temporary_files().into_iter().filter(|path| is_leftover(path)));
    }
    for signal in [Signal::TERM, Signal::KILL] {
        let (members, signalled) = (traces.members(), Instant::now());
        mapped.extend(members.iter().flat_map(mapped_files).filter(|it| it.starts_with("/dev/shm")));
        for pid in members.iter().filter_map(|process| Pid::from_raw(process.pid as i32)) {
            let _ = rustix::process::kill_process(pid, signal);
        }
        while !members.is_empty() && signalled.elapsed() < GRACE && !traces.members().is_empty() {
            std::thread::sleep(Duration::from_millis(10));
        }
    }
    let is_marked = |path: &PathBuf| is_named(path, &format!("clustercheck-{}.*", traces.mark));
    let (own, mut leftovers): (Vec<PathBuf>, _) = traces.new_temporary_files().into_iter().partition(is_marked);
    // Nothing in such a name says whose it is, so it stays if another MPI job of this user is alive here.
    if leftovers.iter().any(|path| !mapped.contains(path)) && has_mpi_job_beside(&[]) {
        leftovers.retain(|path| mapped.contains(path));
    }
    leftovers.retain(|path| mapped.contains(path) || is_leftover(path));
    for path in leftovers.into_iter().chain(own).chain(traces.links()) {
        let _ = std::fs::remove_file(&path).or_else(|_| std::fs::remove_dir_all(&path));
    }
}

impl Traces {
    fn links(&self) -> impl Iterator<Item = PathBuf> + use<> {
        let name = format!("clustercheck-{}", self.mark);
        LINK_FOLDERS.map(|folder| Path::new(folder).join(&name)).into_iter()
    }

    /// The marked processes, and all that they have started.
    fn members(&self) -> Vec<Process> {
        let mut all = processes::all();
        let is_young = |process: &Process| process.age_seconds < self.age.as_secs_f64() + 5.0 && process.state != 'Z';
        let is_marked = |process: &&Process| {
            let file =
                |name| read_small(format!("/proc/{}/{name}", process.pid)).unwrap_or_default().replace('\0', " ");
            let text = file("cmdline") + " " + &file("environ");
            text.contains(&self.mark) || self.contacts.iter().any(|contact| text.contains(contact))
        };
        let marked = all.iter().filter(|it| is_young(it) && it.is_ours()).filter(is_marked);
        let marked = BTreeSet::from_iter(marked.map(|process| process.pid));
        let descendants = all.iter().filter(|it| processes::ancestry(&all, it.pid).any(|pid| marked.contains(&pid)));
        let members = BTreeSet::from_iter(descendants.map(|process| process.pid));
        // A shared connection's master outlives the login that started it, and may serve the user's other logins.
        let is_ssh_master = |it: &Process| it.words().is_some_and(|words| words.concat().ends_with("[mux]"));
        all.retain(|process| members.contains(&process.pid) && is_young(process) && !is_ssh_master(process));
        all
    }

    /// This user's, made or changed since the rehearsal began.
    fn new_temporary_files(&self) -> Vec<PathBuf> {
        let began = SystemTime::now() - self.age - Duration::from_secs(1);
        let is_new = |file: std::fs::Metadata| {
            file.uid() == geteuid().as_raw() && file.created().or(file.modified()).is_ok_and(|time| time >= began)
        };
        let folders = BTreeSet::from([std::env::temp_dir(), "/tmp".into(), "/dev/shm".into()]);
        let entries = folders.into_iter().flat_map(|folder| folder.read_dir().into_iter().flatten().flatten());
        entries.filter(|entry| entry.metadata().is_ok_and(is_new)).map(|entry| entry.path()).collect()
    }
}

fn is_leftover(path: &Path) -> bool {
    let is_shared_memory = path.starts_with("/dev/shm") && path.is_file() && is_named(path, SHARED_MEMORY);
    is_shared_memory || is_named(path, &LEFTOVERS.replace('#', &geteuid().as_raw().to_string()))
}

fn is_named(path: &Path, patterns: &str) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    patterns.split_whitespace().any(|pattern| wildcard_matches(pattern, &name))
}

fn mapped_files(process: &Process) -> Vec<PathBuf> {
    let maps = read_small(format!("/proc/{}/maps", process.pid)).unwrap_or_default();
    maps.lines().filter_map(|line| Some(line[line.find('/')?..].into())).collect()
}

fn has_mpi_job_beside(members: &[Process]) -> bool {
    let is_other = |process: &&Process| members.iter().all(|member| member.pid != process.pid);
    processes::all().iter().filter(|process| process.is_ours() && process.state != 'Z').filter(is_other).any(
        |process| {
            is_named(Path::new(&process.name), MPI_PROGRAMS)
                || mapped_files(process).iter().any(|it| is_named(it, "libmpi*"))
        },
    )
}

fn contact_in(command_line: &str) -> Option<String> {
    let words: Vec<&str> = command_line.split(' ').collect();
    (0..words.len()).find_map(|start| match words[start..] {
        ["--control-port", contact, ..] => Some(format!("--control-port {contact} ")),
        ["--upstream-host", host, "--upstream-port", port, ..] => {
            Some(format!("--upstream-host {host} --upstream-port {port} "))
        }
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::os::unix::process::ExitStatusExt;
    use std::process::{Command, Stdio};

    use super::*;

    /// A process attends one rehearsal at a time.
    static TURN: Mutex<()> = Mutex::new(());

    fn traces(mark: String) -> Traces {
        Traces { mark, contacts: BTreeSet::new(), age: Duration::from_secs(60) }
    }

    #[test]
    fn only_a_marked_process_is_ended() {
        let _turn = TURN.lock();
        let mark = format!("rehearsal-of-test-{}-", std::process::id());
        let sleep = |value: &str| Command::new("sleep").arg("600").env("SOME_NAME", value).spawn().unwrap();
        let (mut marked, mut other) = (sleep(&mark), sleep("another job"));
        // A process that is still starting shows no variables yet.
        while std::fs::read(format!("/proc/{}/environ", marked.id())).unwrap().is_empty() {
            std::thread::yield_now();
        }
        SweepRehearsal(traces(mark)).answer();
        let survives = other.try_wait().unwrap().is_none();
        other.kill().and_then(|()| other.wait()).unwrap();
        assert!(survives);
        assert_eq!(marked.wait().unwrap().signal(), Some(libc::SIGTERM));
    }

    #[test]
    fn a_second_sweep_returns_only_when_the_first_is_done() {
        let _turn = TURN.lock();
        let traces = traces(format!("stubborn-rehearsal-of-test-{}-", std::process::id()));
        let mut stubborn = Command::new("bash")
            .args(["-c", "trap 'echo told' TERM; echo started; while :; do read -rt 0.01; done", &traces.mark])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut said = BufReader::new(stubborn.stdout.take().unwrap()).lines().map(Result::unwrap);
        assert_eq!(said.next().unwrap(), "started");
        let first = std::thread::spawn({
            let traces = traces.clone();
            || SweepRehearsal(traces).answer()
        });
        assert_eq!(said.next().unwrap(), "told");
        sweep();
        let left = traces.members().len();
        first.join().unwrap();
        assert_eq!((left, stubborn.wait().unwrap().signal()), (0, Some(libc::SIGKILL)));
    }

    #[test]
    fn a_users_own_file_is_no_leftover() {
        let own =
            ["/tmp/mpich_build.log", "/tmp/pmix-src", "/tmp/ompi.log", "/dev/shm/prte.txt", "/tmp/Intel_MPI_notes"];
        assert!(!own.iter().any(|path| is_leftover(Path::new(path))));
        for session in ["ompi.a", "prterun.a.939", "prted.b.694"] {
            assert!(is_leftover(Path::new(&format!("/tmp/{session}.{}", geteuid().as_raw()))), "{session}");
        }
    }

    #[test]
    fn a_proxy_is_known_by_its_whole_port() {
        let contact = contact_in("ssh -x b /bin/hydra_pmi_proxy --control-port a:4000 --rmk user");
        assert_eq!(contact.as_deref(), Some("--control-port a:4000 "));
    }
}
