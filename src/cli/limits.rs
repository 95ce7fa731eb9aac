//! This process's own `ulimit`s: working within them, and naming the one that stops the check.

use std::alloc::{GlobalAlloc, Layout, System};
use std::fmt;
use std::process::ExitCode;
use std::sync::RwLock;
use std::thread::Builder;

use anyhow::Error;
use rustix::process::{Resource, getrlimit};

use crate::base::text::size;
use crate::rules::Code;
use crate::rules::finding::{Finding, Fix};
use crate::rules::report::{Report, Status, Verdict};
use crate::survey::OwnAgentFailure;

const OWN_STACK_BYTES: u64 = 2 << 20;
/// With less, ssh, a shell or a launcher may crash as it starts.
const MIN_STACK_BYTES: u64 = 256 << 10;
const MIN_MEMORY_BYTES: u64 = 256 << 20;
/// The processes and threads, and also the open files, that a check needs besides one for each host.
const OVERHEAD: usize = 24;
/// Under a lower limit, a thread for each core may be too many.
const AMPLE_PROCESSES: u64 = 4096;

/// What is reported when a child or a thread of ours cannot start, or dies.
const SYMPTOMS: [Code; 14] = [
    Code::DnsUnchecked,
    Code::MpiDaemonBroken,
    Code::MpiNotInspected,
    Code::MpiUnmodelled,
    Code::PathsUnchecked,
    Code::PingpongUnmeasured,
    Code::SshAgentCannotRun,
    Code::SshAgentLost,
    Code::SshClosed,
    Code::SshJumpHost,
    Code::SshLoginFailed,
    Code::SshNoClient,
    Code::SchedulerStepFailed,
    NOT_TRIED,
];
/// The one symptom that blames nobody.
const NOT_TRIED: Code = Code::SshNotTried;

fn below(resource: Resource, enough: u64) -> Option<u64> {
    getrlimit(resource).current.filter(|&limit| limit < enough)
}

/// Runs the program with a stack that is large enough, and with no thread that it can do without.
pub fn within(program: fn() -> ExitCode) -> ExitCode {
    let has_little_memory = below(Resource::As, u64::MAX).is_some();
    #[cfg(target_env = "gnu")]
    if has_little_memory {
        // SAFETY: no other thread has started. Each one's own arena would take 64 MiB of the address space.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
    let run = move || {
        if has_little_memory || below(Resource::Nproc, AMPLE_PROCESSES).is_some() {
            let _ = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global();
        }
        program()
    };
    // `ulimit -s` binds only the first thread.
    let thread =
        below(Resource::Stack, OWN_STACK_BYTES).map(|_| Builder::new().stack_size(OWN_STACK_BYTES as usize).spawn(run));
    match thread {
        Some(Ok(thread)) => thread.join().unwrap_or(Verdict::Unknown.exit_status(false).into()),
        _ => run(),
    }
}

/// The limits that are too tight for a check of this many hosts, in words.
fn tight(hosts: usize) -> Vec<String> {
    let needed = hosts + OVERHEAD;
    let memory = below(Resource::As, MIN_MEMORY_BYTES);
    let processes = (memory.is_none() && !may_start(needed)).then(|| match below(Resource::Nproc, u64::MAX) {
        Some(limit) => format!("`ulimit -u` allows {limit} processes, and about {needed} must be free"),
        None => format!("there is no room for {needed} more processes; see `pids.max` of the control group"),
    });
    let files = below(Resource::Nofile, needed as u64)
        .map(|limit| format!("`ulimit -n` allows {limit} open files, and about {needed} are needed"));
    let memory = memory.map(|limit| format!("`ulimit -v` allows only {} of memory", size(limit)));
    let stack = below(Resource::Stack, MIN_STACK_BYTES)
        .map(|limit| format!("`ulimit -s` allows only {} of stack", size(limit)));
    [processes, files, memory, stack].into_iter().flatten().collect()
}

/// Only trying tells, since the limit also counts the user's other processes.
fn may_start(threads: usize) -> bool {
    let gate = RwLock::new(());
    std::thread::scope(|scope| {
        let _shut = gate.write();
        (0..threads.min(AMPLE_PROCESSES as usize))
            .all(|_| Builder::new().stack_size(64 << 10).spawn_scoped(scope, || drop(gate.read())).is_ok())
    })
}

/// The limits, if they can be the reason for a failure with this message of the system's.
pub fn behind(message: &str) -> Option<String> {
    let signs = ["temporarily unavailable", "Too many open files", "allocate"];
    signs.iter().any(|sign| message.contains(sign)).then(complaint)?
}

fn complaint() -> Option<String> {
    let limits = tight(1);
    (!limits.is_empty()).then(|| format!("{TOO_TIGHT}: {}", limits.join("; ")))
}

const TOO_TIGHT: &str = "a limit on this machine is too tight for clustercheck";

/// This error names the limits already.
#[derive(Debug)]
struct Explained(String);

impl fmt::Display for Explained {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// Puts the limits ahead of an error that they can have caused.
pub fn explain(error: Error) -> Error {
    if error.is::<Explained>() {
        return error;
    }
    let message = format!("{error:#}");
    let limits = if error.is::<OwnAgentFailure>() { complaint() } else { behind(&message) };
    limits.map_or(error, |limits| Error::msg(Explained(format!("{limits} ({message})"))))
}

/// Under a tight limit, takes out the findings that may blame a host for it, and returns one that names the limit.
pub fn take_blame(report: &mut Report) -> Option<Finding> {
    let is_symptom = |finding: &Finding| SYMPTOMS.iter().any(|code| finding.code == *code);
    let limits = report.findings.iter().any(is_symptom).then(|| tight(report.hosts.len()));
    let limits = limits.filter(|it| !it.is_empty())?;
    let folded = Vec::from_iter(report.findings.extract_if(.., |it| is_symptom(it) && it.code != NOT_TRIED));
    for row in report.checks.iter_mut().filter(|row| folded.iter().any(|it| it.area() == row.id)) {
        if Status::of(report.findings.iter().filter(|it| it.area() == row.id)) != Status::Fail {
            (row.status, row.detail) = (Status::Unknown, "cut short by a limit on this machine".to_owned());
        }
    }
    let finding = Finding::unknown(Code::SystemCheckLimited, format!("{TOO_TIGHT}: {}", limits.join("; ")))
        .seen_all(folded.into_iter().map(|it| format!("probably for that reason: {}", it.summary)))
        .effect("the findings here are true, but the other checks were not made")
        .fix(Fix::advice("raise that limit, or check fewer hosts at a time"));
    Some(finding)
}

/// The system's allocator. Where Rust would abort for lack of memory, it names the limit and exits as `unknown`.
pub struct Allocator;

fn or_exit(memory: *mut u8) -> *mut u8 {
    if memory.is_null() {
        let words = b"error: clustercheck ran out of memory; see `ulimit -v` and `ulimit -d`\n";
        // Two bare system calls, which need no memory.
        let _ = rustix::io::write(rustix::stdio::stderr(), words);
        signal_hook::low_level::exit(Verdict::Unknown.exit_status(false).into());
    }
    memory
}

// SAFETY: every call is passed on unchanged.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        or_exit(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        or_exit(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        or_exit(unsafe { System.realloc(memory, layout, size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        unsafe { System.dealloc(memory, layout) }
    }
}
