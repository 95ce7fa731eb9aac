//! Where a rank's program and libraries are looked for: behind wrappers, in a Python environment, in a container.

pub mod container;
pub mod python;

use std::path::Path;

use super::System;
use super::line::scripts::{ShellScript, interpreter};
use super::line::{command, torch};
use super::shell::files::Files;
use super::shell::{Exported, Invoked, Place, Start, locate};
use super::{abi, shell};
use crate::base::span::Span;
use crate::job::{ContainerUse, Doubt, Environment, Mistake, Premise, Rank, RankCommand, Sequel, Word};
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
    /// The words of `command`, with what is open in them.
    pub words: Vec<Word>,
    pub mistakes: Vec<Mistake>,
    /// The scripts that an interpreter is given.
    pub files: Vec<String>,
    pub doubts: Vec<Doubt>,
    /// The line of the PyTorch launcher that stands before the program.
    pub torch: Option<torch::Line>,
    /// The words of each command such as `taskset -c 3` that stands before the program.
    pub plain_wrappers: Vec<Vec<Word>>,
    /// Where a wrapper script ends without starting the program. It is known only for one rank, on its host.
    pub stop: Option<Span>,
    pub is_of_one_rank: bool,
    /// As the script that holds the launch has left them.
    written: Files,
}

impl Context {
    pub fn of(
        words: &[Word],
        environment: &Environment,
        directory: &str,
        written: &Files,
        system: &dyn System,
    ) -> Self {
        Self { written: written.clone(), ..Self::default() }.followed(words, environment, directory, system)
    }

    /// On the rank's own host, with the variables that its launcher has given it.
    pub fn of_one_rank(words: &[String], environment: &Environment, directory: &str, system: &dyn System) -> Self {
        Self { is_of_one_rank: true, ..Self::default() }.followed(&Word::all(words), environment, directory, system)
    }

    fn followed(mut self, words: &[Word], environment: &Environment, directory: &str, system: &dyn System) -> Self {
        self.words = words.to_vec();
        for _ in 0..MAX_WRAPPERS {
            if !self.unwrap(environment, directory, system) {
                break;
            }
        }
        let (words, mut texts) = (self.words.clone(), Word::texts(&self.words));
        texts.first_mut().into_iter().for_each(|program| hide_quoted_arguments(program, directory, system));
        if let Some(run) = container::Run::of(&texts) {
            self.torch = torch::Line::among(&words);
            self.rank.wrappers.push(texts[0].clone());
            let arguments =
                if let container::Run::Entered(entry) = &run { entry.command.len() - 1 } else { words.len() };
            (self.program, self.rank.container) = match words[..words.len() - arguments].iter().all(Word::has_shape) {
                true => (run.program(), Some(run.usage())),
                false => (None, Some(ContainerUse::Unentered("a word that is not known".to_owned()))),
            };
        } else {
            self.program = texts.first().map(|word| self.place(word, false));
            self.rank.is_python = words.first().is_some_and(|word| python::is_interpreter(word));
            let of_python =
                python::Run::of(&texts).and_then(|run| words.iter().find(|it| Some(it.as_str()) == run.script()));
            match of_python.or(command::script(&words)) {
                Some(script) if script.has_shape() => self.files.push(self.place(script, true)),
                Some(_) => self.doubt("which script the ranks run is known only when the job runs"),
                None => {}
            }
        }
        self.note_other_launchers();
        self.command.words = texts;
        self
    }

    fn doubt(&mut self, what: impl Into<String>) {
        self.doubts.push(Doubt::new(Premise::Line, what, None));
    }

    fn note_other_launchers(&mut self) {
        let words = &self.words;
        let is_managed =
            |first: &&Word| MANAGERS.contains(&command::file_name(first)) && words.get(1).is_some_and(|it| it == "run");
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
    fn exported(&self, outer: &Environment) -> Exported {
        let place = self.runs();
        let own = outer.iter().filter(|(name, _)| place.keeps(name));
        let mut exported = Exported::from_iter(own.map(|(name, value)| (name.clone(), value.as_str().into())));
        exported.extend(
            SEARCH_PATHS.into_iter().filter(|_| place == Place::AnyRank).map(|it| (it.to_owned(), Word::inherited())),
        );
        for (name, value) in &self.command.variables {
            match value {
                Some(value) => exported.insert(name.clone(), value.clone()),
                None => exported.remove(name),
            };
        }
        exported
    }

    /// The same on this machine.
    pub fn environment(&self, outer: &Environment) -> Environment {
        let mut exported = self.exported(outer);
        for (name, value) in &mut exported {
            *value = value.after(&outer.get(name).map_or("", String::as_str).into());
        }
        shell::environment_of(&exported)
    }

    fn runs(&self) -> Place {
        if self.is_of_one_rank { Place::OneRank } else { Place::AnyRank }
    }

    /// Takes off one wrapper, and returns whether there was one.
    fn unwrap(&mut self, outer: &Environment, start: &str, system: &dyn System) -> bool {
        let (words, environment) = (self.words.clone(), self.environment(outer));
        let directory = self.command.directory.clone().unwrap_or(start.to_owned());
        let Some(first) = words.first().filter(|it| it.has_shape()) else { return false };
        let (variables, inner) = command::past_wrappers(&words);
        if inner.len() < words.len() {
            // `time` and the like are the shell's own in a script, and programs on a launch line.
            self.rank
                .wrappers
                .extend((self.rank.wrappers.is_empty() && !first.contains('=')).then(|| first.to_string()));
            self.command.variables.extend(variables.iter().map(|(name, it)| ((*name).to_owned(), it.map(Word::from))));
            self.plain_wrappers.push(words[..words.len() - inner.len()].to_vec());
            self.words = inner.to_vec();
        } else if let Some(mut line) = torch::Line::of(&words).filter(|_| self.torch.is_none()) {
            line.read_configuration(&environment, &directory, system);
            let is_module = line.is_module;
            self.rank.wrappers.extend((!is_module).then(|| self.place(first, false)));
            let python = if is_module {
                line.python.clone()
            } else {
                vec![python_of(first, &environment, &directory, system).into()]
            };
            line.python.clone_from(&python);
            self.words = line.worker(python);
            line.doubt.iter().for_each(|what| self.doubt(what));
            self.torch = Some(line);
        } else if command::unknown_launcher(&words).is_some() || container::Run::of(&Word::texts(&words)).is_some() {
            return false;
        } else if let Some(script) = ShellScript::of(&words, &environment, &directory, &self.written, system) {
            let Some(chosen) = self.choose(&script, outer, &directory, system) else { return false };
            self.rank.wrappers.push(self.place(first, false));
            self.files.extend(script.path.filter(|_| !script.is_executed).map(|_| self.place(&script.name, true)));
            let (before, after) = (self.exported(outer), chosen.variables.exported());
            let unset = before.keys().filter(|name| !after.contains_key(*name));
            self.command.variables.extend(unset.map(|name| (name.clone(), None)));
            let changed = after.into_iter().filter(|(name, value)| before.get(name) != Some(value));
            self.command.variables.extend(changed.map(|(name, value)| (name, Some(value))));
            self.command.directory = Some(chosen.directory.to_string()).filter(|it| it != start);
            self.words = chosen.words;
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
            self.words = [&Word::all(&named), &[path.into()][..], &words[1..]].concat();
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
        let start = Start {
            shell: &script.shell,
            arguments: &script.arguments,
            exported: &self.exported(outer),
            inherited: outer,
            directory: &directory.into(),
            files: &self.written,
            place: self.runs(),
        };
        let reading = shell::read(&script.name, &script.text, &start, system);
        let (failure, mut commands) = (reading.first_failure(), reading.commands);
        // On this machine only what the script's own text or the module system shows is sure.
        let is_sure =
            |it: &Mistake| it.sequel == Sequel::Fails && matches!(it.kind, crate::job::MistakeKind::Syntax(_));
        self.mistakes.extend(reading.mistakes.into_iter().map(|(_, it)| it).filter(is_sure));
        let may_use_mpi = |command: &Invoked| {
            let words = command::past_wrappers(&command.words).1;
            let search = Search::on(outer);
            words[0].contains('/')
                || !words[0].has_shape()
                || python::is_interpreter(&words[0])
                || torch::Line::of(words).is_some()
                || container::Run::of(&Word::texts(words)).is_some()
                || system.libraries(&words[0], directory, search).is_some_and(|it| abi::loads_mpi(&it))
        };
        if self.is_of_one_rank && failure.is_some() && !commands.iter().any(may_use_mpi) {
            self.stop = failure;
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
        if !program(&chosen).has_shape() || !chosen.directory.has_shape() {
            let what = "which program the ranks run, or where, is known only when the job runs";
            self.doubts.push(Doubt::new(Premise::Line, what, chosen.span));
            return None;
        }
        // A wrapper that branches, on the rank for one, starts its program in each branch.
        chosen.doubts.retain(|doubt| doubt.about != Premise::Reached);
        if chosen.doubts.is_empty() {
            self.doubts.extend(chosen.variables.doubts(self.runs()));
        }
        self.doubts.extend(chosen.doubts.iter().cloned());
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

/// The interpreter of a script that pip installed.
/// It is a bare name if `PATH` leads to it, since each host has its own.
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
