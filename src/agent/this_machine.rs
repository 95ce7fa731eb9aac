//! The launch host, as `launch` asks about it.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::container::{EnterContainer, Entering};
use super::paths::{Inspect, Query};
use super::python::AskPython;
use super::{Question, gate, mounts, set_up};
use crate::base::account::Account;
use crate::base::process::Output;
use crate::base::{installed, output, process, text};
use crate::facts::{Libraries, Role};
use crate::job::Environment;
use crate::launch::search::{RankStart, Search};
use crate::launch::{Call, InsideContainer, Program, PythonAnswer, SetUp, System};

const QUERY_TIMEOUT: Duration = Duration::from_secs(10);
const READER_TIMEOUT: Duration = Duration::from_secs(1);
const LOADER_TIMEOUT: Duration = Duration::from_secs(4);
const MAX_TEXT_BYTES: usize = 1 << 20;
/// Slurm lists each node of a large cluster once for each partition.
const MAX_ANSWER_BYTES: usize = 32 << 20;

pub struct ThisMachine;

impl System for ThisMachine {
    fn call(&self, call: &Call) -> Output {
        let (command, limit) = match call.program {
            Program::System(name) => {
                let mut command = process::system_tool(name);
                command.env_clear().envs(call.environment).env("PATH", "/usr/bin:/bin").current_dir(call.directory);
                (Ok(command), READER_TIMEOUT)
            }
            Program::Installed(path) => {
                let mut command = gate::admit(path).map(|it| it.command()).map_err(|barred| barred.to_string());
                command.iter_mut().for_each(|it| _ = it.env_clear().envs(call.environment).current_dir(call.directory));
                (command, QUERY_TIMEOUT)
            }
            Program::Tool(path) => (set_up::tool(path, call), set_up::TIMEOUT),
        };
        command.map_or_else(Output::not_started, |mut it| {
            process::feed(it.args(call.arguments), call.input, limit, MAX_TEXT_BYTES)
        })
    }

    fn set_up(&self, file: &Path, arguments: &[String], environment: &Environment) -> Option<SetUp> {
        set_up::source(file, arguments, environment)
    }

    fn is_installed(&self, path: &Path) -> bool {
        installed::is_packaged(path)
    }

    fn is_on_file_server(&self, path: &Path) -> bool {
        let nearest = path.ancestors().find_map(|it| it.canonicalize().ok());
        nearest.and_then(|it| mounts::holding(&it)).is_some_and(|mount| mount.is_remote())
    }

    fn size(&self, path: &Path) -> Option<u64> {
        path.metadata().ok().filter(|file| file.is_file()).map(|file| file.len())
    }

    fn feed(&self, program: &Path, arguments: &[&str], variables: &[(&str, Option<&str>)], input: &str) -> Output {
        let given = variables.iter().rfind(|(name, _)| *name == "PATH").and_then(|(_, value)| *value);
        let mut command = match given.map_or_else(|| gate::admit(program), |it| gate::admit_on(it.as_ref(), program)) {
            Ok(admitted) => admitted.command(),
            Err(barred) => return Output::not_started(barred),
        };
        for (name, value) in variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        process::feed(command.args(arguments), input, QUERY_TIMEOUT, MAX_ANSWER_BYTES)
    }

    fn admits(&self, program: &Path) -> bool {
        gate::admit(Path::new(".").join(program)).is_ok()
    }

    fn protect(&self, path: &Path) {
        output::protect(path);
    }

    fn is_stream(&self, path: &Path) -> bool {
        text::is_stream(path)
    }

    fn read(&self, path: &Path) -> Result<String> {
        text::read(text::of_job(path)?, MAX_TEXT_BYTES as u64)
    }

    fn read_script(&self, path: &Path) -> Option<String> {
        let mut head = [0; 256];
        let length = std::fs::File::open(Some(path).filter(|it| it.is_file() && !text::is_stream(it))?)
            .and_then(|mut it| it.read(&mut head))
            .ok()?;
        (!head[..length].contains(&0)).then(|| self.read(path).ok()).flatten()
    }

    fn ask_python(&self, start: RankStart) -> Option<PythonAnswer> {
        AskPython { start, is_torch: false, limit: QUERY_TIMEOUT }.answer().ok()
    }

    fn look_inside(&self, start: RankStart) -> Option<InsideContainer> {
        let question = EnterContainer { start, temporary: String::new(), limit: QUERY_TIMEOUT };
        let Entering::Entered(view) = question.answer() else { return None };
        let probe = view.python.and_then(|answer| answer.ok()?.extension).or(view.program);
        Some(InsideContainer {
            libraries: probe.and_then(|it| it.libraries().cloned()),
            settings: view.inside.settings,
        })
    }

    fn list(&self, folder: &Path) -> Vec<String> {
        folder.read_dir().into_iter().flatten().flatten().filter_map(|it| it.file_name().into_string().ok()).collect()
    }

    fn real_path(&self, path: &Path) -> Option<PathBuf> {
        path.canonicalize().ok()
    }

    fn is_directory(&self, path: &Path) -> bool {
        path.is_dir()
    }

    fn may_create(&self, path: &Path) -> bool {
        let absolute = std::path::absolute(path).unwrap_or_default();
        let nearest = absolute.ancestors().find(|it| it.exists());
        nearest.is_none_or(|it| it == absolute || rustix::fs::access(it, rustix::fs::Access::WRITE_OK).is_ok())
    }

    fn which(&self, name: &str, path: Option<&str>) -> Option<PathBuf> {
        path.map_or_else(|| process::which(name), |path| process::which_on(path.as_ref(), name))
    }

    fn libraries(&self, program: &str, directory: &str, search: Search) -> Option<Libraries> {
        let queries = vec![Query { search: Some(search), ..Query::new(Role::Program, program) }];
        let working_directory = std::path::absolute(directory).ok()?.to_string_lossy().into_owned();
        Inspect { queries, working_directory, limit: LOADER_TIMEOUT }.answer()?.first()?.libraries().cloned()
    }

    fn login_shell(&self) -> Option<String> {
        Some(Account::of(rustix::process::getuid().as_raw(), Duration::from_secs(2))?.shell)
    }

    fn is_root(&self) -> bool {
        rustix::process::geteuid().is_root()
    }
}
