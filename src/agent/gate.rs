//! The one gate in front of every program whose name comes from the user. A name only claims that a file is a
//! launcher or an interpreter. The file is run if it is seen to be one: a part of an installation, or a site's file.

use std::ffi::OsStr;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::base::text::wildcard_matches;
use crate::base::{installed, process};
use crate::job::Word;
use crate::launch::line::command::past_wrappers;

/// A program that may be run. Only this file makes one.
pub struct Admitted(PathBuf);

#[derive(Debug)]
pub enum Barred {
    Absent(PathBuf),
    /// It may be the user's own script or program.
    NotInstalled(PathBuf),
}

/// Programs that are installed together.
struct Kind {
    names: &'static str,
    /// An installation has one of these, as seen from the program's own folder.
    companions: &'static str,
    /// A script is the maker's own only if it holds all of these. Where there are none, the maker ships no script.
    script_marks: &'static [&'static str],
}

const KINDS: [Kind; 18] = [
    Kind {
        names: "mpirun mpiexec orterun prterun prte orted prted oshrun ompi_info prte_info \
            mpichversion mpiname mpivars",
        companions: "orted prted hydra_pmi_proxy pmi_proxy ../libexec/prted ../lib/libopen-pal.so*",
        script_marks: &["Copyright", "Intel Corporation", "mpiexec.hydra", "I_MPI_"],
    },
    Kind {
        names: "fi_info ucx_info",
        companions: "../lib*/libfabric.so* ../lib*/libucp.so* ../lib/*/libucp.so* \
            ../../lib/libfabric* ../../lib/libmpi*",
        script_marks: &[],
    },
    Kind {
        names: "srun salloc sbatch scontrol sinfo squeue scancel sacct",
        companions: "scontrol srun",
        script_marks: &[],
    },
    Kind { names: "munge unmunge", companions: "munge unmunge", script_marks: &[] },
    Kind { names: "qrsh qconf", companions: "qrsh qconf", script_marks: &[] },
    Kind {
        names: "apptainer singularity",
        companions: "../libexec/apptainer ../libexec/singularity ../lib/*/apptainer ../lib/*/singularity",
        script_marks: &[],
    },
    Kind { names: "python*", companions: "../lib*/python* ../pyvenv.cfg", script_marks: &[] },
    // pip writes these two lines where the interpreter's path is too long for a first line.
    Kind { names: "torchrun accelerate deepspeed", companions: "python*", script_marks: &["'''exec'", "sys.exit("] },
    Kind {
        names: "ld-linux* ld-2.* ld64.so* ld-lsb*",
        companions: "libc.so.6 ../lib*/libc.so.6 ../lib/*/libc.so.6",
        script_marks: &[],
    },
    Kind { names: "lmod", companions: "../init/bash", script_marks: &["Lmod", "McLay"] },
    Kind { names: "modulecmd modulecmd.tcl", companions: "../init ../share/modules", script_marks: &["MODULECMD.TCL"] },
    Kind { names: "conda", companions: "../conda-meta/conda-*", script_marks: &["from conda.cli import main"] },
    Kind { names: "mamba micromamba", companions: "../conda-meta ../micromamba ../../micromamba", script_marks: &[] },
    Kind { names: "spack", companions: "../lib/spack/spack", script_marks: &["SPACK_PYTHON", "spack_installable"] },
    Kind { names: "gdb", companions: "../share/gdb", script_marks: &[] },
    Kind { names: "eu-stack", companions: "../lib*/libdw.so* ../lib/*/libdw.so*", script_marks: &[] },
    Kind { names: "py-spy", companions: "../lib*/python*/*-packages/py_spy* ../conda-meta", script_marks: &[] },
    Kind { names: PLAIN_WRAPPERS, companions: "ls numastat", script_marks: &[] },
];
/// They only set limits, CPUs or variables, and then run the rest of their line.
const PLAIN_WRAPPERS: &str = "env nice ionice stdbuf taskset numactl";
/// Nothing shows that one of these is installed, so it passes only as a site's file.
const SITE_LAUNCHERS: &str = "ibrun aprun jsrun lrun flux mpirun_rsh mpprun";
/// Packagers add these to a launcher's name. Any other ending is a user's, as in `mpirun.case1`.
const ENDINGS: [&str; 8] = [".openmpi", ".mpich", ".hydra", ".mvapich", ".mvapich2", ".impi", ".real", ".orig"];
/// The paths of the files that installations have a shell read in.
const SET_UP_FILES: &str = "/etc/profile /etc/bashrc /etc/bash.bashrc */profile.d/* */init/*sh */init/profile \
    */setvars.sh */oneapi-vars.sh */env/vars.sh */bin/*vars.sh */setup-env.sh */GMXRC */GMXRC.bash */etc/bashrc \
    */activate.d/* */deactivate.d/* */hpcx-init.sh";
/// A maker's own set-up file that a user has installed: its name, a file beside it, and words that it holds.
const VENDORS_SET_UP: [(&str, &str, &str); 2] = [
    ("setvars.sh", "*/latest/env/vars.sh", "Intel Corporation"),
    ("setup-env.sh", "../../lib/spack/spack", "_spack_shell_wrapper"),
];
const MAX_SCRIPT_BYTES: u64 = 64 << 10;

impl Admitted {
    pub fn command(&self) -> Command {
        Command::new(&self.0)
    }
}

impl fmt::Display for Barred {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent(path) => write!(out, "{} was not found", path.display()),
            Self::NotInstalled(path) => {
                write!(out, "{} may be your own file, and clustercheck never runs those", path.display())
            }
        }
    }
}

impl std::error::Error for Barred {}

/// A bare name is sought on our own `PATH`.
pub fn admit(program: impl AsRef<Path>) -> Result<Admitted, Barred> {
    admit_on(&std::env::var_os("PATH").unwrap_or_default(), program.as_ref())
}

/// For a bare name, the first on `search_path` that passes. A user's wrapper may stand before it.
pub fn admit_on(search_path: &OsStr, program: &Path) -> Result<Admitted, Barred> {
    let candidates: Vec<PathBuf> = if program.components().count() > 1 {
        vec![program.to_owned()]
    } else {
        std::env::split_paths(search_path).map(|folder| folder.join(".").join(program)).collect()
    };
    let mut barred = Barred::Absent(program.to_owned());
    for path in candidates.into_iter().filter(|path| process::is_executable(path)) {
        // An absolute path stays right in a child that starts in another directory.
        let absolute = std::path::absolute(&path).unwrap_or_else(|_| path.clone());
        if passes(&absolute) {
            return Ok(Admitted(absolute));
        }
        if matches!(barred, Barred::Absent(_)) {
            barred = Barred::NotInstalled(path);
        }
    }
    Err(barred)
}

/// Whether a shell of ours may read this file in. Any other is only followed.
pub fn is_set_up_file(path: &Path) -> bool {
    let Ok(real) = path.canonicalize() else { return false };
    let is_named_so =
        |place: &Path| SET_UP_FILES.split_whitespace().any(|it| wildcard_matches(it, &place.to_string_lossy()));
    let is_vendors = VENDORS_SET_UP.iter().any(|(name, companion, mark)| {
        let holds_mark = || crate::base::text::read(&real, 1 << 20).is_ok_and(|text| text.contains(mark));
        real.ends_with(name) && real.parent().is_some_and(|folder| has_match(folder, companion)) && holds_mark()
    });
    let is_sites = installed::is_unchangeable(&real)
        || (real.starts_with("/etc") || real.starts_with("/usr")) && installed::is_roots(&real);
    is_vendors || (is_sites && (is_named_so(path) || is_named_so(&real)))
}

/// For a command that starts with `numactl`, `taskset` or the like: those wrappers, and the words that they would run.
pub fn plain_wrappers(words: &[String]) -> Option<(Command, &[String])> {
    let inner = &words[words.len() - past_wrappers(&Word::all(words)).1.len()..];
    let (first, rest) = words[..words.len() - inner.len()].split_first()?;
    let is_wrapper = |word: &String| is_named(Path::new(word), PLAIN_WRAPPERS);
    // A word that was taken for an option's value must not be a program, and `env -S` takes a whole command.
    let may_run = |word: &String| {
        let found = process::which(word).or_else(|| process::which(&format!("./{word}")));
        found.map_or(word.starts_with("--s") || word.contains("-S") || word.starts_with("PATH="), |path| {
            !is_wrapper(word) || !passes(&path)
        })
    };
    if !is_wrapper(first) || rest.iter().any(may_run) {
        return None;
    }
    let mut command = admit(first).ok()?.command();
    command.args(rest);
    Some((command, inner))
}

/// The ssh command that the launcher is set to use. Only that one tells whether the launcher's logins work.
pub fn login_client(program: &str) -> Admitted {
    Admitted(program.into())
}

/// What the user has told us in so many words to run, as with `run` and `trial`. No check may call this.
pub fn requested(program: impl Into<PathBuf>) -> Admitted {
    Admitted(program.into())
}

/// A traced child stops before the program's first instruction, and is killed there.
pub fn load_without_running(program: &Path) -> std::io::Result<()> {
    let mut command = Command::new(program.canonicalize()?);
    // SAFETY: only system calls are made between fork and exec.
    unsafe {
        command.pre_exec(|| {
            let is_held = libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) == 0
                && libc::sigprocmask(libc::SIG_SETMASK, &std::mem::zeroed(), std::ptr::null_mut()) == 0
                && libc::ptrace(libc::PTRACE_TRACEME, 0, 0usize, 0usize) == 0;
            is_held.then_some(()).ok_or(std::io::Error::from_raw_os_error(libc::ENOTSUP))
        });
    }
    let mut child = command.spawn()?;
    child.kill()?;
    child.wait().map(drop)
}

fn passes(path: &Path) -> bool {
    let Ok(real) = path.canonicalize() else { return false };
    [path, &real].into_iter().any(|place| is_sites_file(place, &real) || is_part_of_installation(place, &real))
}

fn is_named(place: &Path, names: &str) -> bool {
    let name = place.file_name().unwrap_or_default().to_string_lossy();
    let stem = ENDINGS.iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(&name);
    names.split(' ').any(|pattern| wildcard_matches(pattern, stem))
}

fn is_sites_file(place: &Path, real: &Path) -> bool {
    let Some(folder) = place.parent() else { return false };
    let is_known = is_named(place, SITE_LAUNCHERS) || KINDS.iter().any(|kind| is_named(place, kind.names));
    // A colleague's job script cannot be changed by this user either.
    let is_among_programs = folder.ends_with("bin") || installed::is_roots(real);
    is_known && is_among_programs && installed::is_unchangeable(folder) && installed::is_unchangeable(real)
}

fn is_part_of_installation(place: &Path, real: &Path) -> bool {
    let (Some(kind), Some(folder)) = (KINDS.iter().find(|kind| is_named(place, kind.names)), place.parent()) else {
        return false;
    };
    let mut companions = kind.companions.split(' ').filter(|companion| !place.ends_with(companion));
    is_makers_own(real, kind) && companions.any(|companion| has_match(folder, companion))
}

fn is_makers_own(path: &Path, kind: &Kind) -> bool {
    let mut head = Vec::new();
    if File::open(path).and_then(|file| file.take(MAX_SCRIPT_BYTES).read_to_end(&mut head)).is_err() {
        return false;
    }
    if head.starts_with(b"\x7fELF") {
        return true;
    }
    let text = String::from_utf8_lossy(&head);
    !kind.script_marks.is_empty() && kind.script_marks.iter().all(|mark| text.contains(mark))
}

fn has_match(folder: &Path, pattern: &str) -> bool {
    let (first, rest) = pattern.split_once('/').unwrap_or((pattern, ""));
    let leads_on = |path: PathBuf| if rest.is_empty() { path.exists() } else { has_match(&path, rest) };
    if !first.contains('*') {
        return leads_on(folder.join(first));
    }
    let mut entries = folder.read_dir().into_iter().flatten().flatten();
    entries.any(|entry| wildcard_matches(first, &entry.file_name().to_string_lossy()) && leads_on(entry.path()))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn put(folder: &Path, name: &str, contents: &[u8]) -> PathBuf {
        let path = folder.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o555)).unwrap();
        path
    }

    #[test]
    fn a_name_alone_admits_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let passes = |name, contents: &[u8]| admit(put(folder.path(), name, contents)).is_ok();
        let (script, program) = (b"#!/bin/sh\nmpiexec.hydra ./a\n", b"\x7fELF");
        assert!(!passes("job/mpirun", script) && !passes("job/mpiexec", program) && !passes("job/sbatch", script));
        put(folder.path(), "bin/hydra_pmi_proxy", program);
        assert!(passes("bin/mpiexec.hydra", program));
        // A user may keep their own files beside an installation's.
        assert!(
            !passes("bin/mpirun", script) && !passes("bin/mpirun.case1", program) && !passes("bin/solver", program)
        );
    }

    #[test]
    fn a_wrapper_on_the_path_is_passed_over() {
        let folder = tempfile::tempdir().unwrap();
        put(folder.path(), "own/srun", b"#!/bin/sh\n");
        put(folder.path(), "slurm/scontrol", b"\x7fELF");
        let real = put(folder.path(), "slurm/srun", b"\x7fELF");
        let search_path = std::env::join_paths(["own", "slurm"].map(|name| folder.path().join(name))).unwrap();
        assert_eq!(admit_on(&search_path, Path::new("srun")).unwrap().0, real);
    }
}
