//! Asking a rank's interpreter what it would import.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::gate::Barred;
use super::{Question, executable, gate};
use crate::base::process;
use crate::base::process::{Ending, Output};
use crate::base::text::shorten;
use crate::facts::{Entry, File, Format, Libraries, PathProbe, PathState, Python, Role};
use crate::job::torch::TorchScript;
use crate::launch::PythonAnswer;
use crate::launch::contexts::python::Run;
use crate::launch::search::RankStart;

/// An interpreter that cannot start at all begins a line with this.
const FATAL_ERROR: &str = "Fatal Python error";

#[derive(Clone, Serialize, Deserialize)]
pub struct AskPython {
    pub start: RankStart,
    /// The job is PyTorch's.
    pub is_torch: bool,
    pub limit: Duration,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum PythonFailure {
    /// It holds the interpreter's own last words.
    CannotStart(String),
    /// It says what else went wrong.
    NoAnswer(String),
}

/// What `python_probe.py` prints.
#[derive(Deserialize)]
struct Printed {
    #[serde(flatten)]
    python: Python,
    extension: Option<String>,
    loaded: Vec<String>,
    torch_script: Option<TorchScript>,
}

impl Question for AskPython {
    type Answer = Result<PythonAnswer, PythonFailure>;

    fn budget(&self) -> Duration {
        self.limit
    }

    fn answer(self) -> Self::Answer {
        let for_torch = if self.is_torch { include_str!("torch_probe.py") } else { "" };
        let tail = [
            include_str!("python_probe.py"),
            include_str!("torch_script.py"),
            for_torch,
            "print('\\n' + json.dumps(facts))",
        ]
        .join("\n");
        let mut command = command(&self.start, &tail).map_err(PythonFailure::NoAnswer)?;
        let output = process::run(&mut command, self.limit, 1 << 20);
        let fatal = output.stderr.lines().find(|line| line.starts_with(FATAL_ERROR));
        let Printed { python, extension, loaded, torch_script } = last_line_of(&output).map_err(|how| match fatal {
            Some(line) => PythonFailure::CannotStart(shorten(line, 300)),
            None => PythonFailure::NoAnswer(how),
        })?;
        let mut libraries = Libraries::default();
        for path in loaded.iter().map(Path::new) {
            executable::note_library(&mut libraries, &path.file_name().unwrap_or_default().to_string_lossy(), path);
        }
        let file =
            File { format: Format::Elf { native: true, libraries: Some(Box::new(libraries)) }, ..File::default() };
        let extension = extension.map(|path| {
            let entry = Entry { real_path: path.clone(), readable: true, file: Some(file), ..Entry::default() };
            PathProbe { role: Role::Extension, path, state: PathState::Found(Box::new(entry)) }
        });
        Ok(PythonAnswer { python, extension, torch_script })
    }
}

/// What `python_reader.py` is told.
#[derive(Serialize)]
struct Request<'a> {
    #[serde(flatten)]
    run: &'a Run<'a>,
    python_path: Option<String>,
    uses_site: bool,
    is_isolated: bool,
    has_safe_path: bool,
}

/// The rank's interpreter, set to run `python_reader.py` and then `tail`. It starts with nothing of the user's in
/// reach, and the reader is told where the job would look.
pub fn command(start: &RankStart, tail: &str) -> Result<Command, String> {
    let run = Run::of(&start.words).ok_or("it is given no script")?;
    let has_flag = |flag: &str| run.flags.iter().any(|it| it == flag);
    let mut command = as_rank(start).map_err(|barred| barred.to_string())?;
    // With -E or -I itself, Python would ignore our PYTHONSAFEPATH too.
    if has_flag("-E") || has_flag("-I") {
        for name in ["PYTHONPATH", "PYTHONHOME", "PYTHONSAFEPATH", "PYTHONNOUSERSITE", "PYTHONPLATLIBDIR"] {
            command.env_remove(name);
        }
    }
    let request = Request {
        run: &run,
        python_path: variable(&command, "PYTHONPATH"),
        uses_site: !has_flag("-S"),
        is_isolated: has_flag("-I"),
        has_safe_path: has_flag("-P") || variable(&command, "PYTHONSAFEPATH").is_some(),
    };
    command.env("CLUSTERCHECK_PYTHON", serde_json::to_string(&request).map_err(|error| error.to_string())?);
    // Python 3.13 imports a module before it runs `-c`, and would look for it in the working directory.
    command.env("PYTHONSAFEPATH", "1");
    for name in ["PYTHONPATH", "PYTHONINSPECT", "PYTHONWARNINGS"] {
        command.env_remove(name);
    }
    if has_flag("-s") || has_flag("-I") {
        command.arg("-s");
    }
    command.args(["-S", "-B", "-c", &[include_str!("python_reader.py"), tail].join("\n")]);
    Ok(command)
}

/// The value that the command would get, unless it is empty.
fn variable(command: &Command, name: &str) -> Option<String> {
    let value = match command.get_envs().find(|(key, _)| *key == name) {
        Some((_, value)) => value?.to_owned(),
        None => std::env::var_os(name)?,
    };
    Some(value.to_string_lossy().into_owned()).filter(|it| !it.is_empty())
}

/// The rank's first word, in its directory and with its variables.
pub(super) fn as_rank(start: &RankStart) -> Result<Command, Barred> {
    let program = start.words.first().map_or("", String::as_str);
    let search_path = start.search.path.value(std::env::var("PATH").ok()).unwrap_or_default();
    let found = process::which_on(search_path.as_ref(), program).filter(|_| !program.contains('/'));
    let mut command = gate::admit(Path::new(&start.directory).join(found.unwrap_or(program.into())))?.command();
    for (name, value) in &start.variables {
        match value {
            Some(value) => command.env(name, value.after(&std::env::var(name).unwrap_or_default().into()).as_str()),
            None => command.env_remove(name),
        };
    }
    for (name, search) in [("PATH", &start.search.path), ("LD_LIBRARY_PATH", &start.search.library_path)] {
        match search.value(std::env::var(name).ok()).filter(|value| !value.is_empty()) {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    if Path::new(&start.directory).is_dir() {
        command.current_dir(&start.directory);
    }
    Ok(command)
}

/// The JSON that a child printed last, or else what went wrong.
pub(super) fn last_line_of<T: serde::de::DeserializeOwned>(output: &Output) -> Result<T, String> {
    let parsed = output.stdout.lines().last().and_then(|line| serde_json::from_str(line).ok());
    parsed.ok_or_else(|| match output.stderr.lines().rfind(|line| !line.trim().is_empty()) {
        _ if output.ending == Ending::TimedOut => format!("no answer in {} s", output.millis / 1000),
        Some(line) => shorten(line.trim(), 300),
        None => "it ended without an answer".to_owned(),
    })
}
