//! How each tool is asked for a stack, and how its answer is read.

use std::ffi::OsStr;
use std::path::Path;
use std::time::Instant;

use serde::Deserialize;

use super::safety_catch::SafetyCatch;
use super::{NoStack, not_allowed};
use crate::agent::gate;
use crate::base::process::{self, Ending};
use crate::base::text::shorten;

const MAX_OUTPUT_BYTES: usize = 4 << 20;
const MAX_FRAMES: usize = 256;
const MAX_NAME_CHARACTERS: usize = 80;
/// With these, gdb reads no start-up file, no script that comes with a program, and nothing from the network.
const GDB_SETTINGS: [&str; 5] =
    ["auto-load off", "debuginfod enabled off", "print frame-arguments none", "print address off", "width 0"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Debugger {
    EuStack,
    Gdb,
    PySpy,
}

#[derive(Deserialize)]
struct PythonThread {
    thread_name: Option<String>,
    frames: Vec<PythonFrame>,
}

#[derive(Deserialize)]
struct PythonFrame {
    name: String,
    filename: String,
    line: i64,
}

impl Debugger {
    fn name(self) -> &'static str {
        match self {
            Self::EuStack => "eu-stack",
            Self::Gdb => "gdb",
            Self::PySpy => "py-spy",
        }
    }

    fn arguments(self, pid: u32) -> Vec<String> {
        let words = |line: &str| Vec::from_iter(line.split(' ').map(str::to_owned));
        match self {
            Self::EuStack => words(&format!("-1 -n {MAX_FRAMES} -p {pid}")),
            // It then only reads the process's memory, and does not pause it.
            Self::PySpy => words(&format!("dump --json --nonblocking --pid {pid}")),
            Self::Gdb => {
                let settings = GDB_SETTINGS.map(|it| format!("-iex=set {it}"));
                [words(&format!("-nx -batch -p {pid}")), settings.into(), vec![format!("-ex=bt {MAX_FRAMES}")]].concat()
            }
        }
    }

    /// Innermost first, and never empty.
    pub fn frames(self, pid: u32, search_path: &OsStr, deadline: Instant) -> Result<Vec<String>, NoStack> {
        let program = gate::admit_on(search_path, Path::new(self.name())).map_err(|_| NoStack::NoDebugger)?;
        let limit = deadline.checked_duration_since(Instant::now()).ok_or(NoStack::OutOfTime)?;
        let failed = |said: &str| NoStack::Failed(format!("{}: {}", self.name(), shorten(said, 200)));
        let mut command = program.command();
        // The user's variables could name a debuginfod server, or modules for the Python inside gdb.
        command.args(self.arguments(pid)).env_clear().env("PYTHONNOUSERSITE", "1").current_dir("/");
        let catch = SafetyCatch::set(pid, &mut command).map_err(|error| failed(&error.to_string()))?;
        let output = process::run(&mut command, limit, MAX_OUTPUT_BYTES);
        if matches!(output.ending, Ending::Exited(_) | Ending::NotStarted) {
            catch.lift();
        }
        let frames = self.read(&output.stdout);
        if !frames.is_empty() {
            return Ok(frames.iter().take(MAX_FRAMES).map(|it| shorten(it, MAX_NAME_CHARACTERS)).collect());
        }
        if output.ending == Ending::TimedOut {
            return Err(NoStack::OutOfTime);
        }
        if ["Operation not permitted", "Permission Denied"].iter().any(|it| output.stderr.contains(it)) {
            return Err(not_allowed());
        }
        Err(failed(output.stderr.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("it printed no stack")))
    }

    fn read(self, output: &str) -> Vec<String> {
        if self != Self::PySpy {
            return output.lines().filter_map(function_in).collect();
        }
        let threads: Vec<PythonThread> = serde_json::from_str(output).unwrap_or_default();
        // The main thread is the oldest, and has its name only once the module `threading` is loaded.
        let main = threads.iter().find(|it| it.thread_name.as_deref() == Some("MainThread")).or(threads.last());
        let frame = |it: &PythonFrame| {
            format!("{} at {}:{}", it.name, it.filename.rsplit('/').next().unwrap_or_default(), it.line)
        };
        main.iter().flat_map(|thread| &thread.frames).map(frame).collect()
    }
}

/// Of a frame as gdb or eu-stack prints it. None for any other line, and for a function with no name.
fn function_in(line: &str) -> Option<String> {
    let (_, rest) = line.strip_prefix('#')?.split_once(' ')?;
    let rest = rest.trim_start();
    let rest = if rest.starts_with("0x") { rest.split_once(' ')?.1.trim_start_matches("in ") } else { rest };
    let rest = rest.replace("(anonymous namespace)::", "");
    let name = rest.split(['(', '@']).next()?.trim();
    (!name.is_empty() && name != "??").then(|| name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_names_of_functions_are_kept() {
        let gdb =
            "0x7f in poll () from /lib/libc.so.6\n#0  0x00007f1 in __GI___poll (fds=0x5, key=\"secret\") at poll.c:29
#1  ?? () from /lib/libmpi.so\n#2  c10d::(anonymous namespace)::wait(int) ()\n#10 main ()\n[Inferior 1 detached]";
        assert_eq!(Debugger::Gdb.read(gdb), ["__GI___poll", "c10d::wait", "main"]);
        let eu_stack = "TID 7:\n#0  0x00007f1 read\n#1  0x00007f2\n#2  0x00007f3 __libc_start_main@@GLIBC_2.34";
        assert_eq!(Debugger::EuStack.read(eu_stack), ["read", "__libc_start_main"]);
        let py_spy = r#"[{"thread_name": null, "frames": [{"name": "step", "filename": "/a/b.py", "line": 3}]}]"#;
        assert_eq!(Debugger::PySpy.read(py_spy), ["step at b.py:3"]);
    }
}
