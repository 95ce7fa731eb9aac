//! Becoming the user's job, so that it has the process, the signals and the streams that it would have had without us.

pub mod inherited;
mod output;
pub mod watcher;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;

use crate::agent::gate;
use crate::base::process::which;

/// As much as bash reads to tell a script from a program.
const FIRST_BYTES: u64 = 80;

/// Does with the line what a shell's `exec` would. It returns only if the job cannot be started.
pub fn become_job(line: &[OsString]) -> io::Error {
    let variables = Vec::from_iter(line.iter().map_while(|word| assignment(word)));
    let Some((program, arguments)) = line[variables.len()..].split_first() else {
        return io::Error::new(io::ErrorKind::NotFound, "the line names no program");
    };
    variables.into_iter().for_each(|(name, value)| set_variable(name, Some(value)));
    let file = which(&program.to_string_lossy());
    // A shell puts the path of the program in `_`, and Open MPI's is read from there.
    if let Some(file) = file.as_ref().filter(|_| std::env::var_os("_").is_some_and(|it| is_this_program(&it))) {
        set_variable("_".as_ref(), Some(file.as_os_str()));
    }
    let mut command = gate::requested(program).command();
    if let Some(script) = file.filter(|file| is_bare_script(file)) {
        command = gate::requested(if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" }).command();
        command.arg("--").arg(script);
    }
    // SAFETY: `exec` does not fork, so the closure runs in this very process.
    unsafe { command.args(arguments).pre_exec(inherited::restore) }.exec()
}

/// Unlike `Command::env`, it leaves the other variables in their order.
pub fn set_variable(name: &OsStr, value: Option<&OsStr>) {
    // SAFETY: `run` has no other thread at work.
    unsafe {
        match value {
            Some(value) => std::env::set_var(name, value),
            None => std::env::remove_var(name),
        }
    }
}

fn assignment(word: &OsStr) -> Option<(&OsStr, &OsStr)> {
    let bytes = word.as_bytes();
    let (name, rest) = bytes.split_at(bytes.iter().position(|&byte| byte == b'=')?);
    if name.is_empty() || name.contains(&b'/') {
        return None;
    }
    Some((OsStr::from_bytes(name), OsStr::from_bytes(&rest[1..])))
}

fn is_this_program(path: &OsStr) -> bool {
    Path::new(path).canonicalize().is_ok_and(|path| std::env::current_exe().is_ok_and(|own| own == path))
}

/// The kernel refuses a script with no `#!` line, and a shell then runs it itself.
fn is_bare_script(file: &Path) -> bool {
    let mut start = Vec::new();
    let is_read = File::open(file).and_then(|file| file.take(FIRST_BYTES).read_to_end(&mut start)).is_ok();
    let first_line = start.split(|&byte| byte == b'\n').next().unwrap_or_default();
    is_read && !start.starts_with(b"#!") && !start.starts_with(b"\x7fELF") && !first_line.contains(&0)
}
