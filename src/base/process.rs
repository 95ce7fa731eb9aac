//! Child processes that cannot prompt, flood, outstay a deadline or outlive us.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::io::{Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{Pid, Resource, Rlimit, Signal};
use serde::{Deserialize, Serialize};

use crate::base::installed;

/// Each names files whose code a shell, or the loader, runs in every program that it starts.
const HOOKS: [&str; 4] = ["BASH_ENV", "ENV", "LD_PRELOAD", "LD_AUDIT"];
const MAX_THREADS: usize = 16;
const SLOW_ITEM: Duration = Duration::from_millis(60);
/// How long to wait for room under `ulimit -u`. Our other children and threads are short-lived.
const WAIT_FOR_ROOM: Duration = Duration::from_millis(300);

static RUNNING: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Exited(i32),
    Signalled,
    TimedOut,
    /// It wrote more than the cap allows.
    Flooded,
    /// `stderr` says why.
    NotStarted,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Output {
    pub ending: Ending,
    pub stdout: String,
    pub stderr: String,
    pub millis: u64,
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.ending == Ending::Exited(0)
    }

    pub fn not_started(reason: impl ToString) -> Self {
        Self { ending: Ending::NotStarted, stdout: String::new(), stderr: reason.to_string(), millis: 0 }
    }
}

/// Our own variables, but for those that are not text.
pub fn environment() -> BTreeMap<String, String> {
    std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())).collect()
}

/// # Safety
/// No other thread may be at work.
pub unsafe fn replace_environment(variables: &BTreeMap<String, String>) {
    let names = Vec::from_iter(std::env::vars_os().map(|(name, _)| name));
    // SAFETY: the caller has promised it.
    unsafe {
        names.iter().for_each(|name| std::env::remove_var(name));
        variables.iter().filter(|(name, _)| !name.is_empty()).for_each(|(name, value)| std::env::set_var(name, value));
    }
}

/// As a shell would find it.
pub fn which(name: &str) -> Option<PathBuf> {
    which_on(&std::env::var_os("PATH").unwrap_or_default(), name)
}

pub fn which_on(path: &OsStr, name: &str) -> Option<PathBuf> {
    if name.contains('/') {
        return Some(PathBuf::from(name)).filter(|it| is_executable(it));
    }
    std::env::split_paths(path).map(|folder| folder.join(name)).find(|it| is_executable(it))
}

pub fn is_executable(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
}

/// Makes a write past `ulimit -f` an error like any other. A handler, unlike ignoring the signal, is not inherited.
pub fn survive_file_size_limit() {
    let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Default::default());
}

/// The system's own copy, whatever a module or a start-up file has put first on `PATH`.
pub fn system_tool(name: &'static str) -> Command {
    let mut command = Command::new(name);
    command.env("PATH", format!("/usr/bin:/bin:{}", std::env::var("PATH").unwrap_or_default()));
    command
}

/// For our own script, or a site's, under the `PATH` that we were given.
pub fn shell() -> Command {
    Command::new("/bin/sh")
}

/// This same binary.
pub fn ourselves() -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.arg0("clustercheck");
    command
}

/// A file with no name, which needs no room on any disk.
pub fn memory_file(contents: &[u8]) -> io::Result<std::fs::File> {
    let mut file = std::fs::File::from(rustix::fs::memfd_create("clustercheck", rustix::fs::MemfdFlags::CLOEXEC)?);
    file.write_all(contents)?;
    file.rewind()?;
    Ok(file)
}

/// Keeps in each of `HOOKS` only the files that came with the system or with a package.
fn drop_own_hooks(command: &mut Command) {
    for name in HOOKS {
        let given = command.get_envs().find(|(key, _)| *key == name).map(|(_, value)| value.map(OsStr::to_owned));
        let Some(value) = given.unwrap_or_else(|| std::env::var_os(name)) else { continue };
        let value = value.to_string_lossy();
        let kept = Vec::from_iter(value.split([' ', ':']).filter(|file| installed::is_packaged(Path::new(file))));
        if kept.is_empty() {
            command.env_remove(name);
        } else {
            command.env(name, kept.join(":"));
        }
    }
}

/// Gives the child a session of its own, so that it has no terminal to prompt on and can be killed with its
/// descendants. It gets `on_our_death` when the calling thread ends, and none of the user's code is loaded into it.
pub fn detach(command: &mut Command, on_our_death: Option<Signal>) -> &mut Command {
    drop_own_hooks(command);
    // SAFETY: both are bare system calls, which are safe between fork and exec.
    unsafe {
        command.pre_exec(move || {
            rustix::process::setsid()?;
            Ok(rustix::process::set_parent_process_death_signal(on_our_death)?)
        })
    }
}

/// Tries again for a moment while the limit on processes refuses a child or a thread.
pub fn when_there_is_room<T>(mut start: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let began = Instant::now();
    loop {
        match start() {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock && began.elapsed() < WAIT_FOR_ROOM => {
                std::thread::sleep(Duration::from_millis(10));
            }
            started => return started,
        }
    }
}

/// Unlike `thread::spawn`, it does not panic under a tight limit.
pub fn start_thread(work: impl FnOnce() + Clone + Send + 'static) -> io::Result<JoinHandle<()>> {
    when_there_is_room(|| std::thread::Builder::new().spawn(work.clone()))
}

/// Signals a detached child that has not been waited for, and its descendants.
pub fn signal_group(child: &Child, signal: Signal) {
    let _ = rustix::process::kill_process_group(Pid::from_child(child), signal);
}

/// Kills whatever `run` is waiting for, on any thread.
pub fn kill_all_running() {
    for &group in RUNNING.lock().unwrap_or_else(PoisonError::into_inner).iter() {
        let _ = rustix::process::kill_process_group(group, Signal::KILL);
    }
}

/// Waits until one of `fds` is ready, or `timeout` passes.
pub fn poll(fds: &mut [PollFd], timeout: Duration) {
    let timeout = Timespec { tv_sec: timeout.as_secs() as _, tv_nsec: timeout.subsec_nanos() as _ };
    // An interrupted wait is only a short one; callers loop.
    let _ = rustix::event::poll(fds, Some(&timeout));
}

static OPEN_FILES: LazyLock<Rlimit> = LazyLock::new(|| rustix::process::getrlimit(Resource::Nofile));

/// Lifts this process's limit on open files as far as it may.
pub fn raise_open_files() {
    let _ = rustix::process::setrlimit(Resource::Nofile, Rlimit { current: OPEN_FILES.maximum, ..*OPEN_FILES });
}

/// Gives a child the limit on open files that we were started with.
pub fn restore_open_files(command: &mut Command) -> &mut Command {
    let limit = *OPEN_FILES;
    // SAFETY: a bare system call, which is safe between fork and exec.
    unsafe { command.pre_exec(move || Ok(rustix::process::setrlimit(Resource::Nofile, limit)?)) }
}

/// How many more descriptors this process can count on, beyond a few for itself.
pub fn spare_descriptors() -> usize {
    let limit = rustix::process::getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    usize::try_from(limit).unwrap_or(usize::MAX).saturating_sub(8)
}

/// Maps on one thread while that is quick, and then on as many as may each run a child. Unlike a pool's, these
/// threads never spin, which counts when every agent runs at once.
pub fn map_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    map_starting_with(1, items, work)
}

/// The same, with that many threads from the start.
pub fn map_starting_with<T: Sync, R: Send>(threads: usize, items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let (next, (sender, receiver)) = (AtomicUsize::new(0), mpsc::channel());
    let take_turns = |sender: mpsc::Sender<(usize, R)>| {
        let mut index = next.fetch_add(1, Ordering::Relaxed);
        while let Some(item) = items.get(index) {
            let _ = sender.send((index, work(item)));
            index = next.fetch_add(1, Ordering::Relaxed);
        }
    };
    let mut results = Vec::with_capacity(items.len());
    std::thread::scope(|scope| {
        let add_thread = || {
            let sender = sender.clone();
            std::thread::Builder::new().spawn_scoped(scope, || take_turns(sender)).is_ok()
        };
        let mut room = (spare_descriptors() / 7).min(MAX_THREADS).saturating_sub(1);
        if !add_thread() {
            take_turns(sender.clone());
        }
        room -= (1..threads.min(room).min(items.len())).filter(|_| add_thread()).count();
        while results.len() < items.len() {
            match receiver.recv_timeout(SLOW_ITEM) {
                Ok(result) => results.push(result),
                Err(_) => {
                    let wanted = room.min(items.len().saturating_sub(next.load(Ordering::Relaxed)));
                    room -= (0..wanted).filter(|_| add_thread()).count();
                }
            }
        }
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Runs `command` with no input, keeping at most `cap` bytes of each stream. A child that is stuck in the kernel
/// is abandoned.
pub fn run(command: &mut Command, limit: Duration, cap: usize) -> Output {
    feed(command, "", limit, cap)
}

/// The same, with this text as its input.
pub fn feed(command: &mut Command, input: &str, limit: Duration, cap: usize) -> Output {
    let started = Instant::now();
    let stdin = if input.is_empty() { Ok(Stdio::null()) } else { memory_file(input.as_bytes()).map(Stdio::from) };
    match stdin {
        Ok(stdin) => command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()),
        Err(error) => return Output::not_started(error),
    };
    let mut kept = [Vec::new(), Vec::new()];
    detach(command, Some(Signal::KILL));
    let ending = match when_there_is_room(|| command.spawn()) {
        Ok(mut child) => {
            let group = Pid::from_child(&child);
            RUNNING.lock().unwrap_or_else(PoisonError::into_inner).push(group);
            let ending = collect(&mut child, &mut kept, started + limit, cap);
            RUNNING.lock().unwrap_or_else(PoisonError::into_inner).retain(|&other| other != group);
            ending
        }
        Err(error) => {
            kept[1] = format!("{}: {error}", command.get_program().display()).into_bytes();
            Ending::NotStarted
        }
    };
    let [stdout, stderr] = kept.map(|bytes| String::from_utf8_lossy(&bytes[..bytes.len().min(cap)]).into_owned());
    Output { ending, stdout, stderr, millis: started.elapsed().as_millis() as u64 }
}

fn collect(child: &mut Child, kept: &mut [Vec<u8>; 2], deadline: Instant, cap: usize) -> Ending {
    let pipes: [Option<OwnedFd>; 2] = [child.stdout.take().map(Into::into), child.stderr.take().map(Into::into)];
    let mut pipes = pipes.map(|pipe| pipe.map(std::fs::File::from));
    let mut pause = Duration::from_micros(100);
    let cut_off = loop {
        // Asked before reading, so that nothing written ahead of the exit is missed.
        let exited = has_exited(child);
        let open = pipes.iter().any(Option::is_some);
        let wait = match (exited, open) {
            (true, _) => Duration::ZERO,
            (false, true) => Duration::from_millis(50),
            (false, false) => pause,
        };
        pause = if open { pause } else { (pause * 2).min(Duration::from_millis(50)) };
        let progressed = drain(&mut pipes, kept, wait);
        if kept.iter().any(|bytes| bytes.len() > cap) {
            break Some(Ending::Flooded);
        } else if exited && !progressed {
            break None;
        } else if Instant::now() >= deadline {
            break Some(Ending::TimedOut);
        }
    };
    // Also after a clean exit: whatever it left in the background is ours to end.
    signal_group(child, Signal::KILL);
    cut_off
        .unwrap_or_else(|| child.wait().ok().and_then(|status| status.code()).map_or(Ending::Signalled, Ending::Exited))
}

/// Leaves the child unreaped, so that its group's id cannot be reused before we signal it.
pub fn has_exited(child: &Child) -> bool {
    use rustix::process::{WaitId, WaitIdOptions};
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    !matches!(rustix::process::waitid(WaitId::Pid(Pid::from_child(child)), options), Ok(None))
}

fn drain(pipes: &mut [Option<std::fs::File>; 2], kept: &mut [Vec<u8>; 2], wait: Duration) -> bool {
    let mut fds: Vec<PollFd> = pipes.iter().flatten().map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
    poll(&mut fds, wait);
    let ready: Vec<bool> = fds.iter().map(|fd| !fd.revents().is_empty()).collect();
    let open = pipes.iter_mut().zip(kept).filter(|(pipe, _)| pipe.is_some());
    let mut buffer = [0; 16 << 10];
    for ((pipe, bytes), _) in open.zip(&ready).filter(|(_, ready)| **ready) {
        match pipe.as_mut().map(|file| file.read(&mut buffer)) {
            Some(Ok(length @ 1..)) => bytes.extend(&buffer[..length]),
            Some(Err(error)) if error.kind() == io::ErrorKind::Interrupted => {}
            _ => *pipe = None,
        }
    }
    ready.contains(&true)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str, limit_ms: u64) -> Output {
        run(Command::new("sh").args(["-c", script]), Duration::from_millis(limit_ms), 1000)
    }

    #[test]
    fn keeps_both_streams_and_the_status() {
        let output = shell("echo out; echo err >&2; exit 7", 60_000);
        assert_eq!((output.ending, &*output.stdout, &*output.stderr), (Ending::Exited(7), "out\n", "err\n"));
    }

    #[test]
    fn a_stuck_item_does_not_hold_up_the_rest() {
        let (finished, wait) = mpsc::sync_channel(1);
        let wait = Mutex::new(wait);
        let work = |&item: &u32| {
            match item {
                0 => wait.lock().unwrap().recv().unwrap(),
                3 => finished.send(()).unwrap(),
                _ => {}
            }
            item * 2
        };
        assert_eq!(map_parallel(&[0, 1, 2, 3], work), [0, 2, 4, 6]);
    }

    #[test]
    fn cuts_off_a_hang_and_a_flood() {
        assert_eq!(shell("sleep 600", 50).ending, Ending::TimedOut);
        let flood = shell("yes", 60_000);
        assert_eq!((flood.ending, flood.stdout.len()), (Ending::Flooded, 1000));
    }

    #[test]
    fn does_not_wait_for_what_was_left_in_the_background() {
        assert_eq!(shell("sleep 600 & echo done", 60_000).ending, Ending::Exited(0));
    }
}
