//! What this process was started with, which the job must be started with too.

use std::ffi::c_int;
use std::io;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};

use libc::{SIG_DFL, SIG_IGN, SIGALRM, SIGCHLD, SIGUSR1, SIGUSR2, SIGXCPU};

const SIGNALS: RangeInclusive<c_int> = 1..=64;
const STREAMS: RangeInclusive<c_int> = 0..=2;

/// One bit for each signal.
static IGNORED_SIGNALS: AtomicU64 = AtomicU64::new(0);
/// One bit for each standard stream.
static CLOSED_STREAMS: AtomicU8 = AtomicU8::new(0);

/// Before `main`, Rust ignores SIGPIPE and opens /dev/null for each closed stream. The loader calls this earlier still.
#[used]
#[unsafe(link_section = ".init_array")]
static REMEMBER: extern "C" fn() = remember;

extern "C" fn remember() {
    for signal in SIGNALS {
        // SAFETY: an action of zeros is valid, and the call only reads the present one.
        let is_ignored = unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            action.sa_sigaction == SIG_IGN
        };
        IGNORED_SIGNALS.fetch_or(u64::from(is_ignored) << (signal - 1), Ordering::Relaxed);
    }
    for stream in STREAMS {
        // SAFETY: it only reads a descriptor's flags.
        let is_closed = unsafe { libc::fcntl(stream, libc::F_GETFD) } < 0;
        CLOSED_STREAMS.fetch_or(u8::from(is_closed) << stream, Ordering::Relaxed);
    }
}

fn set(signal: c_int, action: libc::sighandler_t) {
    // SAFETY: neither of the two actions runs any code of ours.
    unsafe { libc::signal(signal, action) };
}

/// Schedulers send these as notices to a job, and they must not end us before it starts. Our children ignore them too.
pub fn ignore_notices() {
    for signal in [SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU].into_iter().chain(libc::SIGRTMIN()..=libc::SIGRTMAX()) {
        set(signal, SIG_IGN);
    }
    // While it is ignored, no child can be waited for.
    set(SIGCHLD, SIG_DFL);
}

/// It is the last thing before `exec`. The signal mask is never changed, and so needs no restoring.
pub(super) fn restore() -> io::Result<()> {
    let (ignored, closed) = (IGNORED_SIGNALS.load(Ordering::Relaxed), CLOSED_STREAMS.load(Ordering::Relaxed));
    for signal in SIGNALS {
        set(signal, if ignored >> (signal - 1) & 1 == 1 { SIG_IGN } else { SIG_DFL });
    }
    for stream in STREAMS.filter(|stream| closed >> stream & 1 == 1) {
        // SAFETY: it only sets a descriptor's flags.
        unsafe { libc::fcntl(stream, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
    Ok(())
}
