//! Looking inside a rank's container. This binary is bound into it, and runs there in place of the program.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::gate::Barred;
use super::paths::Query;
use super::python::{AskPython, PythonFailure, as_rank, last_line_of};
use super::this_machine::ThisMachine;
use super::{Question, paths};
use crate::base::process;
use crate::base::process::Ending;
use crate::base::text::shorten;
use crate::facts::{Inside, PathProbe, Role};
use crate::job::variables::is_for_ranks;
use crate::job::{Environment, Word};
use crate::launch::PythonAnswer;
use crate::launch::contexts::Context;
use crate::launch::contexts::container::{Entry, Run, without_runscript};
use crate::launch::line::torch;
use crate::launch::search::RankStart;

pub(super) const BOUND_AT: &str = "/.clustercheck";
/// Named like those by which a rank finds its launcher.
const WITNESS: &str = "PMIX_CLUSTERCHECK";

#[derive(Clone, Serialize, Deserialize)]
pub struct EnterContainer {
    pub start: RankStart,
    /// Where the launcher keeps its files on this host.
    pub temporary: String,
    pub limit: Duration,
}

#[derive(Serialize, Deserialize)]
pub enum Entering {
    Entered(Box<View>),
    /// The runtime stops, as it would for the job.
    Refused(String),
    /// It may be only our own look that fails.
    Failed(String),
}

#[derive(Serialize, Deserialize)]
pub struct View {
    pub inside: Inside,
    pub program: Option<PathProbe>,
    pub python: Option<Result<PythonAnswer, PythonFailure>>,
}

/// The child's argument.
#[derive(Serialize, Deserialize)]
struct Look {
    command: Vec<String>,
    temporary: String,
    /// Its device and inode outside.
    temporary_id: Option<(u64, u64)>,
    /// MPI's, outside.
    settings: Environment,
    limit: Duration,
}

fn identity(path: &str) -> Option<(u64, u64)> {
    Path::new(path).metadata().ok().map(|it| (it.dev(), it.ino()))
}

/// The runtime's command up to the image, with this binary bound inside. It cannot change the image.
pub(super) fn command(start: &RankStart, entry: &Entry, binary: &Path) -> Result<Command, Barred> {
    let mut command = as_rank(start)?;
    command.args(entry.arguments()).arg(format!("--bind={}:{BOUND_AT}:ro", binary.display())).arg(entry.image);
    command.env_remove("APPTAINER_WRITABLE").env_remove("SINGULARITY_WRITABLE");
    Ok(command)
}

impl Question for EnterContainer {
    type Answer = Entering;

    fn budget(&self) -> Duration {
        self.limit
    }

    fn answer(self) -> Entering {
        let (Some(Run::Entered(entry)), Ok(binary)) = (Run::of(&self.start.words), std::env::current_exe()) else {
            return Entering::Failed("the runtime's line cannot be read".to_owned());
        };
        let mut settings = process::environment();
        settings.extend(
            self.start.variables.iter().filter_map(|(name, value)| Some((name.clone(), value.as_ref()?.to_string()))),
        );
        settings.retain(|name, _| is_for_ranks(name));
        let (temporary_id, limit) = (identity(&self.temporary), self.limit / 2);
        let look = Look { command: entry.command.clone(), temporary: self.temporary, temporary_id, settings, limit };
        let mut command = match command(&self.start, &entry, &binary) {
            Ok(command) => command,
            Err(barred) => return Entering::Failed(barred.to_string()),
        };
        command.args([BOUND_AT, "agent", "--child", "container", &serde_json::to_string(&look).unwrap_or_default()]);
        command.env(WITNESS, "1");
        let output = process::run(&mut command, self.limit, 1 << 20);
        let complaint =
            output.stderr.lines().find(|line| line.contains("FATAL:") || line.starts_with("Error for command"));
        match (last_line_of(&output), complaint) {
            (Ok(view), _) => Entering::Entered(view),
            (_, Some(line)) if matches!(output.ending, Ending::Exited(_)) && !line.contains(BOUND_AT) => {
                Entering::Refused(shorten(line.rsplit("FATAL:").next().unwrap_or(line).trim(), 300))
            }
            (Err(how), _) => Entering::Failed(how),
        }
    }
}

/// The child's half, inside the container.
pub fn look_as_child(question: &str) -> anyhow::Result<()> {
    let look: Look = serde_json::from_str(question)?;
    let (environment, directory) = (process::environment(), std::env::current_dir()?.to_string_lossy().into_owned());
    let plain = without_runscript(&look.command).filter(|_| !Path::new(&look.command[0]).exists());
    let is_torch_in_sight = torch::Line::among(&Word::all(&look.command)).is_some();
    let context = Context::of(
        &Word::all(&plain.unwrap_or(look.command)),
        &environment,
        &directory,
        &Default::default(),
        &ThisMachine,
    );
    let mut start = RankStart::here(&context.command, &environment, &directory);
    start.search.in_working_directory = false;

    let probe = |path: &String, search| {
        let query = Query { search, ..Query::new(Role::Program, path) };
        PathProbe { role: Role::Program, path: path.clone(), state: paths::inspect(&query, Path::new(&directory)) }
    };
    let program = context.program.as_ref().map(|path| probe(path, Some(start.search.clone())));
    let lacks = |probe: &PathProbe| probe.entry().is_none_or(|entry| !entry.executable);
    let missing_file = context.files.iter().find(|path| probe(path, None).entry().is_none());
    let missing_program = program.as_ref().filter(|it| lacks(it)).map(|it| &it.path).or(missing_file).cloned();

    let mut settings = environment.clone();
    settings
        .extend(start.variables.iter().filter_map(|(name, value)| Some((name.clone(), value.as_ref()?.to_string()))));
    settings.retain(|name, value| is_for_ranks(name) && look.settings.get(name) != Some(value));
    let hidden_torch = context.torch.as_ref().filter(|_| !is_torch_in_sight);
    let hidden_torch = hidden_torch
        .map(|it| format!("a script inside it starts `{}`, whose options are not followed there", it.launcher.name()));
    let inside = Inside {
        unread: context.doubts.first().map(|doubt| doubt.what.clone()).or(hidden_torch),
        keeps_environment: environment.contains_key(WITNESS),
        shares_temporary: identity(&look.temporary) == look.temporary_id,
        settings,
        missing_program,
    };
    let is_asked = context.rank.is_python && inside.missing_program.is_none();
    let python = is_asked.then(|| AskPython { start, is_torch: context.torch.is_some(), limit: look.limit }.answer());
    let view = View { inside, program: program.filter(|it| !lacks(it)), python };
    println!("\n{}", serde_json::to_string(&view)?);
    Ok(())
}
