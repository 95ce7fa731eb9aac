//! Where a rank's program and libraries are looked for: behind wrappers, in a Python environment, in a container.

pub mod container;
pub mod python;

use std::path::Path;

use super::System;
use super::line::scripts::{ShellScript, interpreter};
use super::line::{command, torch};
use super::shell::{Invoked, Start, UNKNOWN, is_known, locate};
use super::{abi, shell};
use crate::base::span::Span;
use crate::job::{Doubt, Environment, INHERITED, Premise, Rank, RankCommand};
use crate::launch::search::Search;

const MAX_WRAPPERS: usize = 8;
/// Each host has its own value of these, which a wrapper usually adds to.
const SEARCH_PATHS: [&str; 3] = ["PATH", "LD_LIBRARY_PATH", "PYTHONPATH"];
/// With `run`, they start a program in an environment of their own making.
const MANAGERS: [&str; 8] = ["conda", "mamba", "micromamba", "uv", "poetry", "pixi", "pipenv", "pdm"];

/// What a rank's command leads to.
#[derive(Default)]
pub struct Context {
    pub rank: Rank,
    /// None if it is not known.
    pub program: Option<String>,
    pub command: RankCommand,
    /// The scripts that an interpreter is given.
    pub files: Vec<String>,
    pub doubts: Vec<Doubt>,
    /// The line of the PyTorch launcher that stands before the program.
    pub torch: Option<torch::Line>,
    /// The words of each command such as `taskset -c 3` that stands before the program.
    pub plain_wrappers: Vec<Vec<String>>,
    /// Where a wrapper script ends without starting the program. It is known only for one rank, on its host.
    pub stop: Option<Span>,
    pub is_of_one_rank: bool,
}

impl Context {
    pub fn of(words: &[String], environment: &Environment, directory: &str, system: &dyn System) -> Self {
        Self::default().followed(words, environment, directory, system)
    }

    /// On the rank's own host, with the variables that its launcher has given it.
    pub fn of_one_rank(words: &[String], environment: &Environment, directory: &str, system: &dyn System) -> Self {
        Self { is_of_one_rank: true, ..Self::default() }.followed(words, environment, directory, system)
    }

    fn followed(self, words: &[String], environment: &Environment, directory: &str, system: &dyn System) -> Self {
        let mut context = self;
        context.command.words = words.to_vec();
        for _ in 0..MAX_WRAPPERS {
            if !context.unwrap(environment, directory, system) {
                break;
            }
        }
        if let Some(program) = context.command.words.first_mut() {
            hide_quoted_arguments(program, directory, system);
        }
        let words = &context.command.words;
        if let Some(run) = container::Run::of(words) {
            context.torch = torch::Line::among(words);
            context.rank.wrappers.push(words[0].clone());
            (context.program, context.rank.container) = (run.program(), Some(run.usage()));
        } else {
            context.program = words.first().map(|word| context.place(word, false));
            context.rank.is_python = words.first().is_some_and(|word| python::is_interpreter(word));
            let script = python::Run::of(words).and_then(|run| run.script().map(str::to_owned));
            match script.or(command::script(words).cloned()) {
                Some(script) if is_known(&script) => context.files.push(context.place(&script, true)),
                Some(_) => context.doubt("which script the ranks run is known only when the job runs"),
                None => {}
            }
        }
        context.note_other_launchers();
        context.command.words.iter_mut().for_each(|word| *word = word.replace(UNKNOWN, "?"));
        context
    }

    fn doubt(&mut self, what: impl Into<String>) {
        self.doubts.push(Doubt::new(Premise::Line, what, None));
    }

    fn note_other_launchers(&mut self) {
        let words = &self.command.words;
        let is_managed = |first: &&String| {
            MANAGERS.contains(&command::file_name(first)) && words.get(1).is_some_and(|it| it == "run")
        };
        if let Some(manager) = words.first().filter(is_managed) {
            self.doubt(format!(
                "what `{manager} run` starts is not followed; name the environment's own program instead"
            ));
        } else if let Some(other) = command::unknown_launcher(words) {
            self.doubt(format!("clustercheck does not know how `{}` starts its workers", other.name));
        }
    }

    /// A path as seen from the directory that the ranks start in.
    fn place(&self, path: &str, is_file: bool) -> String {
        let moved = self.command.directory.as_ref().filter(|_| is_file || path.contains('/'));
        moved.map_or(path.to_owned(), |directory| locate(directory, path))
    }

    /// The launcher's, with the wrappers' changes.
    fn environment(&self, outer: &Environment) -> Environment {
        let mut environment = outer.clone();
        for (name, value) in &self.command.variables {
            match value {
                Some(value) => environment
                    .insert(name.clone(), value.replace(INHERITED, outer.get(name).map_or("", String::as_str))),
                None => environment.remove(name),
            };
        }
        environment
    }

    /// Takes off one wrapper, and returns whether there was one.
    fn unwrap(&mut self, outer: &Environment, start: &str, system: &dyn System) -> bool {
        let (words, environment) = (self.command.words.clone(), self.environment(outer));
        let directory = self.command.directory.clone().unwrap_or(start.to_owned());
        let Some(first) = words.first().filter(|it| is_known(it)) else { return false };
        let (variables, inner) = command::past_wrappers(&words);
        if inner.len() < words.len() {
            // `time` and the like are the shell's own in a script, and programs on a launch line.
            self.rank.wrappers.extend((self.rank.wrappers.is_empty() && !first.contains('=')).then(|| first.clone()));
            self.command
                .variables
                .extend(variables.iter().map(|(name, it)| ((*name).to_owned(), it.map(str::to_owned))));
            self.plain_wrappers.push(words[..words.len() - inner.len()].to_vec());
            self.command.words = inner.to_vec();
        } else if let Some(line) = torch::Line::of(&words).filter(|_| self.torch.is_none()) {
            let is_module = !line.python.is_empty();
            self.rank.wrappers.extend((!is_module).then(|| self.place(first, false)));
            let python =
                if is_module { line.python.clone() } else { vec![python_of(first, &environment, &directory, system)] };
            self.command.words = line.worker(python);
            line.doubt.iter().for_each(|what| self.doubt(what));
            self.torch = Some(line);
        } else if command::unknown_launcher(&words).is_some() || container::Run::of(&words).is_some() {
            return false;
        } else if let Some(script) = ShellScript::of(&words, &environment, &directory, system) {
            let Some(chosen) = self.choose(&script, outer, &directory, system) else { return false };
            self.rank.wrappers.push(self.place(first, false));
            self.files.extend(script.path.filter(|_| !script.is_executed).map(|_| self.place(&script.name, true)));
            let unset = environment.keys().filter(|it| !is_for_one_rank(it) && !chosen.environment.contains_key(*it));
            self.command.variables.extend(unset.map(|name| (name.clone(), None)));
            let is_changed =
                |(name, value): &(String, String)| outer.get(name) != Some(value) && *value != INHERITED.to_string();
            self.command
                .variables
                .extend(chosen.environment.into_iter().filter(is_changed).map(|(name, it)| (name, Some(it))));
            self.command.directory = Some(chosen.directory).filter(|it| it != start && is_known(it));
            self.command.words = chosen.words;
        } else {
            let on_path =
                || Some(system.which(first, environment.get("PATH").map(String::as_str))?.to_str()?.to_owned());
            let Some(path) = Some(locate(&directory, first)).filter(|_| first.contains('/')).or_else(on_path) else {
                return false;
            };
            let text = system.read_script(Path::new(&path)).unwrap_or_default();
            let is_python = |words: &Vec<&str>| words.first().is_some_and(|it| python::is_interpreter(it));
            let Some(named) = interpreter(&text).filter(is_python) else { return false };
            self.rank.wrappers.push(self.place(first, false));
            self.command.words =
                named.into_iter().map(str::to_owned).chain([path]).chain(words[1..].iter().cloned()).collect();
        }
        true
    }

    /// The command of a wrapper script that is the rank's program.
    fn choose(
        &mut self,
        script: &ShellScript,
        outer: &Environment,
        directory: &str,
        system: &dyn System,
    ) -> Option<Invoked> {
        let mut environment = self.environment(outer);
        environment.retain(|name, _| self.is_of_one_rank || !is_for_one_rank(name));
        for name in SEARCH_PATHS {
            let value = self.command.variables.get(name).cloned().unwrap_or(Some(INHERITED.to_string()));
            environment.extend(value.map(|value| (name.to_owned(), value)));
        }
        let start = Start {
            shell: &script.shell,
            arguments: &script.arguments,
            environment: &environment,
            directory,
            may_be_set: if self.is_of_one_rank { |_| false } else { is_for_one_rank },
            // A folder that this rank does not make may be made by another.
            runs_elsewhere: !self.is_of_one_rank || script.text.contains("mkdir"),
        };
        let reading = shell::read(&script.name, &script.text, &start, system);
        let mut commands = Vec::from_iter(reading.commands.into_iter().filter(|it| !it.is_plain_tool()));
        let may_use_mpi = |command: &Invoked| {
            let words = command::past_wrappers(&command.words).1;
            let search = Search::on(outer);
            words[0].contains(['/', UNKNOWN])
                || python::is_interpreter(&words[0])
                || torch::Line::of(words).is_some()
                || container::Run::of(words).is_some()
                || system.libraries(&words[0], directory, search).is_some_and(|it| abi::loads_mpi(&it))
        };
        if self.is_of_one_rank && reading.stop.is_some() && !commands.iter().any(may_use_mpi) {
            self.stop = reading.stop;
            return None;
        }
        if commands.len() > 1 && commands.iter().any(may_use_mpi) {
            commands.retain(may_use_mpi);
        }
        self.doubts.extend(reading.gap);
        let mut chosen = commands.pop()?;
        let program = |command: &Invoked| command::past_wrappers(&command.words).1[0].clone();
        if let Some(other) = commands.iter().find(|other| program(other) != program(&chosen)) {
            let what = format!("{} starts several programs, and only the last was checked", script.name);
            self.doubts.push(Doubt::new(Premise::Ranks, what, other.span.clone()));
        }
        if !is_known(&program(&chosen)) || !is_known(&chosen.directory) {
            let what = "which program the ranks run, or where, is known only when the job runs";
            self.doubts.push(Doubt::new(Premise::Line, what, chosen.span));
            return None;
        }
        // A wrapper that branches, on the rank for one, starts its program in each branch.
        chosen.doubts.retain(|doubt| doubt.about != Premise::Reached);
        self.doubts.append(&mut chosen.doubts);
        Some(chosen)
    }
}

/// Quotes around a whole command make its arguments a part of the program's name, which reports show.
fn hide_quoted_arguments(program: &mut String, directory: &str, system: &dyn System) {
    let Some((name, rest)) = program.split_once(' ') else { return };
    let has_arguments = program.contains(" -") || rest.contains('=');
    if has_arguments && !system.exists(Path::new(&locate(directory, program))) {
        *program = format!("{name} …");
    }
}

/// The interpreter of a script that pip installed. It is a bare name if `PATH` leads to it, since each host has its own.
fn python_of(script: &str, environment: &Environment, directory: &str, system: &dyn System) -> String {
    let search = environment.get("PATH").map(String::as_str);
    let path = if script.contains('/') { Some(locate(directory, script).into()) } else { system.which(script, search) };
    let text = path.and_then(|path| system.read_script(&path)).unwrap_or_default();
    // A path too long for the first line is on the second.
    let mut words = text.lines().take(2).flat_map(|line| line.trim_start_matches("#!").split([' ', '"']));
    let named = words.find(|word| python::is_interpreter(word)).unwrap_or("python3");
    let name = command::file_name(named);
    let is_on_path = !script.contains('/') && system.which(name, search).is_some_and(|found| found == Path::new(named));
    if is_on_path { name } else { named }.to_owned()
}

/// Whether a launcher gives each rank its own value of it.
fn is_for_one_rank(name: &str) -> bool {
    let starts = [
        "OMPI_COMM_",
        "PMI",
        "MPI_LOCAL",
        "MV2_COMM_",
        "SLURM_PROCID",
        "SLURM_LOCALID",
        "SLURM_NODEID",
        "SLURM_STEP",
        "SLURMD_",
    ];
    starts.iter().any(|start| name.starts_with(start))
}
