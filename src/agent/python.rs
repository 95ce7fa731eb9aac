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
use crate::facts::{Entry, File, Format, Libraries, PYTHON_IS_BROKEN, PathProbe, PathState, Python, Role};
use crate::job::INHERITED;
use crate::launch::contexts::python::Run;
use crate::launch::search::RankStart;

#[derive(Clone, Serialize, Deserialize)]
pub struct AskPython {
    pub start: RankStart,
    /// The job is PyTorch's.
    pub is_torch: bool,
    pub limit: Duration,
}

#[derive(Serialize, Deserialize)]
pub struct PythonAnswer {
    pub python: Python,
    /// mpi4py's own library, with those that it has loaded.
    pub extension: Option<PathProbe>,
}

/// What `python_probe.py` prints.
#[derive(Deserialize)]
struct Printed {
    #[serde(flatten)]
    python: Python,
    extension: Option<String>,
    loaded: Vec<String>,
}

impl Question for AskPython {
    /// The error is what went wrong.
    type Answer = Result<PythonAnswer, String>;

    fn budget(&self) -> Duration {
        self.limit
    }

    fn answer(self) -> Self::Answer {
        let run = Run::of(&self.start.words).ok_or("it is given no script")?;
        let mut command = as_rank(&self.start).map_err(|barred| barred.to_string())?;
        let for_torch = if self.is_torch { include_str!("torch_probe.py") } else { "" };
        let source = [include_str!("python_probe.py"), for_torch, "print('\\n' + json.dumps(facts))"].join("\n");
        command.args(&run.flags).args(["-B", "-c", &source]);
        command.env("CLUSTERCHECK_PYTHON", serde_json::to_string(&run).map_err(|error| error.to_string())?);
        let output = process::run(&mut command, self.limit, 1 << 20);
        let fatal = output.stderr.lines().find(|line| line.starts_with(PYTHON_IS_BROKEN));
        let Printed { python, extension, loaded } =
            last_line_of(&output).map_err(|how| fatal.map_or(how, |it| shorten(it, 300)))?;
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
        Ok(PythonAnswer { python, extension })
    }
}

/// The rank's first word, in its directory and with its variables.
pub(super) fn as_rank(start: &RankStart) -> Result<Command, Barred> {
    let program = start.words.first().map_or("", String::as_str);
    let search_path = start.search.path.value(std::env::var("PATH").ok()).unwrap_or_default();
    let found = process::which_on(search_path.as_ref(), program).filter(|_| !program.contains('/'));
    let mut command = gate::admit(Path::new(&start.directory).join(found.unwrap_or(program.into())))?.command();
    for (name, value) in &start.variables {
        match value {
            Some(value) => command.env(name, value.replace(INHERITED, &std::env::var(name).unwrap_or_default())),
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
