//! All that this part may learn of the launch host by itself.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::base::process::{Ending, Output};
use crate::facts::{Libraries, PathProbe, Python};
use crate::job::Environment;
use crate::job::torch::TorchScript;
use crate::launch::search::{RankStart, Search};

pub struct InsideContainer {
    /// Its program's.
    pub libraries: Option<Libraries>,
    /// Those of MPI that are not as outside.
    pub settings: Environment,
}

/// A program that the reading of a script asks.
pub struct Call<'a> {
    pub program: Program<'a>,
    pub arguments: &'a [String],
    /// It gets no other variable.
    pub environment: &'a Environment,
    pub directory: &'a str,
    pub input: &'a str,
}

pub enum Program<'a> {
    /// The system's own copy of a tool that only reads.
    System(&'static str),
    /// It is run if it passes the gate.
    Installed(&'a Path),
    /// The same, for one such as Lmod, which prints code for the shell.
    Tool(&'a Path),
}

/// What a shell has after it has read in an installation's set-up file.
#[derive(Default)]
pub struct SetUp {
    pub exported: Environment,
    /// The new variables, exported or not.
    pub others: Environment,
    pub functions: Vec<String>,
    pub succeeded: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PythonAnswer {
    pub python: Python,
    /// mpi4py's own library, with those that it has loaded.
    pub extension: Option<PathProbe>,
    pub torch_script: Option<TorchScript>,
}

pub trait System {
    fn call(&self, call: &Call) -> Output;

    /// None if the file may be the user's own, and so may only be read.
    fn set_up(&self, file: &Path, arguments: &[String], environment: &Environment) -> Option<SetUp>;

    /// Whether it came with the system or a package, or this user cannot change it.
    fn is_installed(&self, path: &Path) -> bool;

    /// Whether it is, or would be, on a file system that other hosts mount too.
    fn is_on_file_server(&self, path: &Path) -> bool;

    /// None unless it is a plain file.
    fn size(&self, path: &Path) -> Option<u64>;

    /// Runs a program that only prints facts, if it passes the gate. A variable with no value is unset.
    fn feed(&self, program: &Path, arguments: &[&str], variables: &[(&str, Option<&str>)], input: &str) -> Output;

    /// Whether this file is seen to be what its name says, and so may be run. Any other is the user's own.
    fn admits(&self, program: &Path) -> bool;

    /// Notes a file that the job may use, so that no output of ours replaces it.
    fn protect(&self, path: &Path);

    /// Whether it is a pipe, a FIFO, a terminal or a name for stdin.
    fn is_stream(&self, path: &Path) -> bool;

    /// A small text file. A stream is never opened.
    fn read(&self, path: &Path) -> Result<String>;

    /// The text of a file, as it is; none if it is a program in machine code, or cannot be read.
    fn read_script(&self, path: &Path) -> Option<String>;

    /// The names in a directory.
    fn list(&self, folder: &Path) -> Vec<String>;

    /// With links followed; none if it does not exist.
    fn real_path(&self, path: &Path) -> Option<PathBuf>;

    fn is_directory(&self, path: &Path) -> bool;

    /// Whether it exists, or this user could make it.
    fn may_create(&self, path: &Path) -> bool;

    /// As a shell would find it, with this `PATH` or our own.
    fn which(&self, name: &str, path: Option<&str>) -> Option<PathBuf>;

    /// What the loader finds for a program that is started in `directory`.
    fn libraries(&self, program: &str, directory: &str, search: Search) -> Option<Libraries>;

    fn ask_python(&self, start: RankStart) -> Option<PythonAnswer>;

    fn look_inside(&self, start: RankStart) -> Option<InsideContainer>;

    /// That of the user's account; not `$SHELL`, which the user may have changed since logging in.
    fn login_shell(&self) -> Option<String>;

    fn is_root(&self) -> bool;

    /// The same as `feed`, with no input.
    fn run(&self, program: &Path, arguments: &[&str], variables: &[(&str, Option<&str>)]) -> Output {
        self.feed(program, arguments, variables, "")
    }

    /// What a program prints, on both streams. It is empty if the program was not started.
    fn ask(&self, program: &Path, arguments: &[&str]) -> String {
        let output = self.run(program, arguments, &[]);
        if output.ending == Ending::NotStarted { String::new() } else { output.stdout + &output.stderr }
    }

    fn exists(&self, path: &Path) -> bool {
        self.real_path(path).is_some()
    }
}

/// The launch host, as seen from a script that has changed its directory and its variables.
pub struct Within<'a> {
    pub system: &'a dyn System,
    /// Empty if it is our own.
    pub directory: &'a str,
    pub environment: Environment,
}

impl Within<'_> {
    fn place(&self, path: &Path) -> PathBuf {
        Path::new(self.directory).join(path)
    }
}

impl System for Within<'_> {
    fn call(&self, call: &Call) -> Output {
        self.system.call(call)
    }

    fn set_up(&self, file: &Path, arguments: &[String], environment: &Environment) -> Option<SetUp> {
        self.system.set_up(&self.place(file), arguments, environment)
    }

    fn is_installed(&self, path: &Path) -> bool {
        self.system.is_installed(&self.place(path))
    }

    fn is_on_file_server(&self, path: &Path) -> bool {
        self.system.is_on_file_server(&self.place(path))
    }

    fn size(&self, path: &Path) -> Option<u64> {
        self.system.size(&self.place(path))
    }

    fn feed(&self, program: &Path, arguments: &[&str], variables: &[(&str, Option<&str>)], input: &str) -> Output {
        let own = self.environment.iter().map(|(name, value)| (name.as_str(), Some(value.as_str())));
        self.system.feed(program, arguments, &Vec::from_iter(own.chain(variables.iter().copied())), input)
    }

    fn admits(&self, program: &Path) -> bool {
        self.system.admits(program)
    }

    fn protect(&self, path: &Path) {
        self.system.protect(&self.place(path));
    }

    fn is_stream(&self, path: &Path) -> bool {
        self.system.is_stream(&self.place(path))
    }

    fn read(&self, path: &Path) -> Result<String> {
        self.system.read(&self.place(path))
    }

    fn read_script(&self, path: &Path) -> Option<String> {
        self.system.read_script(&self.place(path))
    }

    fn list(&self, folder: &Path) -> Vec<String> {
        self.system.list(&self.place(folder))
    }

    fn real_path(&self, path: &Path) -> Option<PathBuf> {
        self.system.real_path(&self.place(path))
    }

    fn is_directory(&self, path: &Path) -> bool {
        self.system.is_directory(&self.place(path))
    }

    fn may_create(&self, path: &Path) -> bool {
        self.system.may_create(&self.place(path))
    }

    fn which(&self, name: &str, path: Option<&str>) -> Option<PathBuf> {
        let name = if name.contains('/') { self.place(Path::new(name)) } else { name.into() };
        self.system.which(name.to_str()?, path.or(self.environment.get("PATH").map(String::as_str)))
    }

    fn libraries(&self, program: &str, directory: &str, search: Search) -> Option<Libraries> {
        self.system.libraries(program, self.place(Path::new(directory)).to_str()?, search)
    }

    fn ask_python(&self, start: RankStart) -> Option<PythonAnswer> {
        self.system.ask_python(start)
    }

    fn look_inside(&self, start: RankStart) -> Option<InsideContainer> {
        self.system.look_inside(start)
    }

    fn login_shell(&self) -> Option<String> {
        self.system.login_shell()
    }

    fn is_root(&self) -> bool {
        self.system.is_root()
    }
}
