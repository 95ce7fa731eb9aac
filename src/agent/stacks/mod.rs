//! Where each rank is in its code. This look touches the running job, so it is made only on request.

mod debuggers;
mod safety_catch;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use self::debuggers::Debugger;
use super::activity::state;
use super::processes::{self, Process};
use super::{Question, read_small};
use crate::base::process;

/// For all the ranks of one host. A debugger is given what is left of it.
const LIMIT: Duration = Duration::from_secs(45);
const DEBUGGERS_AT_ONCE: usize = 4;

#[derive(Clone, Serialize, Deserialize)]
pub struct TakeStacks {
    pub pids: Vec<u32>,
}

/// The names of the functions of a process's main thread, innermost first. No argument or value is ever kept.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stack {
    pub native: Vec<String>,
    /// Each with its file and line. None if the process is not Python's.
    pub python: Option<Result<Vec<String>, NoStack>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum NoStack {
    /// With the value of `kernel.yama.ptrace_scope`, if that forbids it.
    NotAllowed {
        scope: Option<u8>,
    },
    NoDebugger,
    /// It is stopped, traced, or inside a file system, where a debugger would wake it or wait for ever.
    Held,
    Ended,
    OutOfTime,
    /// With the debugger's name and its last words.
    Failed(String),
}

impl Question for TakeStacks {
    type Answer = Vec<Result<Stack, NoStack>>;

    fn budget(&self) -> Duration {
        LIMIT + Duration::from_secs(5)
    }

    fn answer(self) -> Self::Answer {
        let deadline = Instant::now() + LIMIT;
        let shares = Vec::from_iter(self.pids.chunks(self.pids.len().div_ceil(DEBUGGERS_AT_ONCE).max(1)));
        let take_all = |pids: &&[u32]| Vec::from_iter(pids.iter().map(|&pid| take(pid, deadline)));
        process::map_parallel(&shares, take_all).concat()
    }
}

fn take(pid: u32, deadline: Instant) -> Result<Stack, NoStack> {
    let process = processes::one(pid).filter(Process::is_ours).ok_or(NoStack::Ended)?;
    if matches!(state(pid), Some('T' | 't' | 'D')) || process.status("TracerPid:").is_some_and(|it| it != 0) {
        return Err(NoStack::Held);
    }
    // The kernel opens a process's memory on the same terms as it lets a debugger attach.
    if std::fs::File::open(format!("/proc/{pid}/mem")).is_err_and(|it| it.kind() == ErrorKind::PermissionDenied) {
        return Err(not_allowed());
    }
    let program = std::fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default();
    let folders = search_path(&process);
    let frames = |debugger: Debugger| debugger.frames(pid, &folders, deadline);
    let is_python = program.file_name().is_some_and(|name| name.to_string_lossy().starts_with("python"));
    let python = is_python.then(|| frames(Debugger::PySpy));
    let native = frames(Debugger::EuStack).or_else(|first| {
        frames(Debugger::Gdb).map_err(|second| if second == NoStack::NoDebugger { first } else { second })
    });
    match (native, &python) {
        (Ok(native), _) => Ok(Stack { native, python }),
        (Err(_), Some(Ok(_))) => Ok(Stack { native: Vec::new(), python }),
        (Err(reason), _) => Err(reason),
    }
}

fn not_allowed() -> NoStack {
    let scope = read_small("/proc/sys/kernel/yama/ptrace_scope").and_then(|it| it.parse().ok());
    NoStack::NotAllowed { scope: scope.filter(|it| *it > 0) }
}

/// pip puts py-spy beside the job's own Python, or in `~/.local/bin`. Neither need be on any `PATH`.
fn search_path(process: &Process) -> OsString {
    let variables = process.environment().unwrap_or_default();
    let words = process.words().unwrap_or_default();
    let beside_program = words.first().and_then(|it| Path::new(it).parent()).map(Path::to_owned);
    let of_pip = variables.get("HOME").map(|home| Path::new(home).join(".local/bin"));
    let paths = [variables.get("PATH").map(OsString::from), std::env::var_os("PATH"), Some("/usr/bin".into())];
    let on_paths = paths.iter().flatten().flat_map(std::env::split_paths);
    let folders = beside_program.into_iter().chain(on_paths).chain(of_pip).filter(|it: &PathBuf| it.is_absolute());
    std::env::join_paths(folders).unwrap_or_default()
}
