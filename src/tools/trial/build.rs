//! Getting a program that passes real messages, from whatever this MPI and this machine offer.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::Stage;
use crate::base::process::which;
use crate::base::{process, text};
use crate::job::Family;

const BUILD_TIMEOUT: Duration = Duration::from_secs(30);
/// It travels in the ranks' arguments, of which Hydra takes a thousand.
const MAX_PROGRAM_BYTES: u64 = 256 << 10;
const WORD_LENGTH: &str = "1000";
const MAX_OUTPUT_BYTES: usize = 1 << 20;

pub struct Messenger {
    pub kind: Kind,
    /// For a person.
    pub title: String,
    /// What follows the probe.
    pub words: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Own,
    Imb,
}

/// The error says why there is no program.
pub fn compile(stage: &Stage) -> Result<Messenger, String> {
    let folder = stage.folder.path();
    std::fs::write(folder.join("messenger.c"), include_str!("messenger.c"))
        .map_err(|error| format!("cannot write in {}: {error}", folder.display()))?;
    let mut reason = "this MPI has no mpicc, and no C compiler fits it".to_owned();
    for (title, mut compiler, libraries) in compilers(stage) {
        compiler
            .args(["-s", "-o", "messenger", "messenger.c"])
            .args(libraries)
            .current_dir(folder)
            .env("TMPDIR", folder);
        let built = process::run(&mut compiler, BUILD_TIMEOUT, MAX_OUTPUT_BYTES);
        if built.succeeded() {
            let words = ["unpack", "exchange", "--"].map(str::to_owned).into_iter().chain(pack(folder)?).collect();
            return Ok(Messenger { kind: Kind::Own, title: format!("a program built with {title}"), words });
        }
        let said = built.stderr.lines().find(|line| line.contains("rror")).or(built.stderr.lines().next());
        reason = format!("{title} cannot build a program: {}", text::shorten(said.unwrap_or("it failed"), 200));
    }
    Err(reason)
}

/// Each with its name, and the options that must follow the source.
fn compilers(stage: &Stage) -> Vec<(&'static str, Command, Vec<String>)> {
    let directory = Path::new(&stage.launcher.directory);
    // Debian keeps every MPI's wrapper in one directory.
    let debian = if stage.family == Family::OpenMpi { "mpicc.openmpi" } else { "mpicc.mpich" };
    let wrapper = [debian, "mpicc"].map(|name| directory.join(name)).into_iter().find(|path| path.is_file());
    let system = ["cc", "gcc", "clang"].into_iter().find_map(which);
    let mut all = Vec::new();
    all.extend(wrapper.iter().map(|wrapper| ("mpicc", Command::new(wrapper), Vec::new())));
    if let Some((wrapper, system)) = wrapper.zip(system.as_ref()) {
        let mut command = Command::new(wrapper);
        command.envs(["OMPI_CC", "MPICH_CC", "I_MPI_CC"].map(|name| (name, system)));
        all.push(("mpicc and the system's compiler", command, Vec::new()));
    }
    let folders = ["../lib", "../lib/release", "../lib64"].map(|folder| directory.join(folder));
    let runtime = folders.iter().find(|folder| folder.join("libmpi.so.12").is_file());
    if let Some((runtime, system)) = runtime.zip(system).filter(|_| stage.family != Family::OpenMpi) {
        let runtime = runtime.display();
        let options = vec![
            "-DMPICH_ABI".to_owned(),
            format!("{runtime}/libmpi.so.12"),
            format!("-Wl,--allow-shlib-undefined,-rpath,{runtime}"),
        ];
        all.push(("the system's compiler", Command::new(system), options));
    }
    all
}

fn pack(folder: &Path) -> Result<Vec<String>, String> {
    let program = folder.join("messenger");
    if program.metadata().is_ok_and(|file| file.len() > MAX_PROGRAM_BYTES) {
        return Err(format!("mpicc's program is over the limit of {}", text::size(MAX_PROGRAM_BYTES)));
    }
    let packed =
        process::run(Command::new("base64").args(["-w", WORD_LENGTH]).arg(program), BUILD_TIMEOUT, MAX_OUTPUT_BYTES);
    match packed.succeeded() {
        true => Ok(packed.stdout.lines().map(str::to_owned).collect()),
        false => Err(format!("base64 failed: {}", packed.stderr.trim())),
    }
}

/// Intel's benchmark, if it came with this MPI.
pub fn benchmark(stage: &Stage, ranks: usize) -> Option<Messenger> {
    let path = Some(PathBuf::from(&stage.launcher.directory).join("IMB-MPI1")).filter(|path| path.is_file())?;
    let (path, ranks) = (path.to_string_lossy(), ranks.to_string());
    let words = ["run", &path, "Alltoall", "-npmin", &ranks, "-msglog", "14:14", "-iter", "2"];
    Some(Messenger { kind: Kind::Imb, title: "IMB-MPI1".to_owned(), words: words.map(str::to_owned).to_vec() })
}
