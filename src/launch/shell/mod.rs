//! Following a shell script without running it. What only running it would tell stays unknown.

mod builtins;
mod conditions;
mod effects;
mod flow;
mod line_ends;
#[cfg(test)]
mod tests;
mod words;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use brush_parser::{ParseError, Parser, ParserOptions, ast};

use self::line_ends::Harm;
use super::System;
use crate::base::span::Span;
use crate::job::variables::{is_modelled, steers_lookups};
use crate::job::{Doubt, Environment, Premise};
use crate::launch::line::streams;

/// Stands for text that is known only when the script runs. No real word can hold it.
pub const UNKNOWN: char = '\0';

const MAX_COMMANDS: usize = 5000;
/// Of functions, sourced files and substitutions.
const MAX_DEPTH: usize = 16;
/// The parser takes time that doubles with each level of brackets.
const MAX_NESTING: i32 = 12;
const MAX_SCRIPT_BYTES: usize = 256 << 10;

pub fn is_known(text: &str) -> bool {
    !text.contains(UNKNOWN)
}

/// A command that the script would run, and that is not the shell's own.
#[derive(Clone, Debug)]
pub struct Invoked {
    pub words: Vec<String>,
    /// Of its first word.
    pub span: Span,
    /// The exported variables whose values are known.
    pub environment: Environment,
    pub directory: String,
    pub doubts: Vec<Doubt>,
    /// The files that its output goes to.
    pub writes: Vec<String>,
    /// Whether its failure keeps the commands after it from running.
    pub is_vital: bool,
}

#[derive(Default)]
pub struct Reading {
    pub commands: Vec<Invoked>,
    /// Where it is certain to end with a failure, or to pass a command over. The label says why.
    pub stop: Option<Span>,
    /// Why a part of it was not followed.
    pub gap: Option<Doubt>,
    /// The files whose Windows line ends break the job. The rest of the reading is as if they had been converted.
    pub broken_by_line_ends: Vec<String>,
    /// The files that have such line ends at all.
    from_windows: BTreeSet<String>,
}

pub struct Start<'a> {
    /// The shell, and its options.
    pub shell: &'a [String],
    /// `$0` and the arguments.
    pub arguments: &'a [String],
    pub environment: &'a Environment,
    pub directory: &'a str,
    /// Whether a variable that is not set here may be set where the script runs.
    pub may_be_set: fn(&str) -> bool,
    /// On a host that may have files which this one lacks.
    pub runs_elsewhere: bool,
}

struct Source {
    name: String,
    text: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Variable {
    /// Only an array has several.
    values: Vec<String>,
    is_exported: bool,
    set_at: Option<Span>,
}

/// What a subshell has a copy of.
#[derive(Clone)]
struct State {
    variables: BTreeMap<String, Variable>,
    functions: BTreeMap<String, (Rc<Source>, Rc<ast::CompoundCommand>)>,
    /// What the `local` variables of the running functions were before.
    shadowed: Vec<(String, Option<Variable>)>,
    arguments: Vec<String>,
    directory: String,
    exits_on_failure: bool,
    /// With `pipefail`, a pipeline fails if any of its commands does.
    has_pipefail: bool,
    refuses_unset: bool,
    /// The commands so far whose changes to the environment are not known.
    doubts: Vec<Doubt>,
}

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Success,
    Failure,
    /// That of a program. A script goes on as if it had worked, and branches on it as if it might not.
    LikelySuccess,
    Unknown,
}

enum Jump {
    /// With where and why, if it is a failure.
    Exit(Option<Span>),
    Return(Status),
    Break,
    Continue,
}

type Flow<T = Status> = Result<T, Jump>;

struct Shell<'a> {
    system: &'a dyn System,
    may_be_set: fn(&str) -> bool,
    runs_elsewhere: bool,
    /// The one file whose Windows line ends are not converted.
    unconverted: Option<&'a str>,
    /// As `sh` is on Debian and Ubuntu.
    is_dash: bool,
    state: State,
    source: Rc<Source>,
    /// The command that is being followed.
    at: Span,
    /// In text that was parsed by itself, such as a substitution, whose positions are not the file's.
    is_in_fragment: bool,
    /// The condition, if there is one, that may keep this command from running.
    branch: Option<Span>,
    /// Its failure ends no script, even under `set -e`.
    is_tested: bool,
    /// What the commands of a substitution have printed.
    output: String,
    depth: usize,
    commands_left: usize,
    reading: Reading,
}

pub fn read(name: &str, text: &str, start: &Start, system: &dyn System) -> Reading {
    let mut reading = follow(name, text, start, None, system);
    for file in std::mem::take(&mut reading.from_windows) {
        match line_ends::harm(&reading, &follow(name, text, start, Some(&file), system), system) {
            Harm::Nothing => {}
            Harm::ChangesValues => {
                let what = format!("{file} has Windows line ends, which add a character to a value that the job gets");
                let doubt = Doubt::new(Premise::Ranks, what, None);
                reading.commands.iter_mut().for_each(|command| command.doubts.push(doubt.clone()));
            }
            Harm::BreaksJob => reading.broken_by_line_ends.push(file),
        }
    }
    reading
}

fn follow(name: &str, text: &str, start: &Start, unconverted: Option<&str>, system: &dyn System) -> Reading {
    let exported = |value: &String| Variable { values: vec![value.clone()], is_exported: true, set_at: None };
    let state = State {
        variables: start.environment.iter().map(|(name, value)| (name.clone(), exported(value))).collect(),
        functions: BTreeMap::new(),
        shadowed: Vec::new(),
        arguments: start.arguments.to_vec(),
        directory: start.directory.to_owned(),
        exits_on_failure: false,
        has_pipefail: false,
        refuses_unset: false,
        doubts: Vec::new(),
    };
    let source = Rc::new(Source { name: name.to_owned(), text: String::new() });
    let mut shell = Shell {
        system,
        may_be_set: start.may_be_set,
        runs_elsewhere: start.runs_elsewhere,
        unconverted,
        is_dash: system
            .which(&start.shell[0], None)
            .and_then(|it| system.real_path(&it))
            .is_some_and(|it| it.ends_with("dash")),
        state,
        at: source.span(1, 0, 0),
        source,
        is_in_fragment: false,
        branch: None,
        is_tested: false,
        output: String::new(),
        depth: 0,
        commands_left: MAX_COMMANDS,
        reading: Reading::default(),
    };
    let options = Vec::from_iter(start.shell[1..].iter().map(String::as_str));
    if options.iter().any(|option| *option == "--login" || (!option.starts_with("--") && option.contains('l'))) {
        shell.lose_track("a login shell first reads start-up files, which are not followed");
    }
    shell.set_options(&Vec::from_iter(options.into_iter().filter(|option| !option.starts_with("--"))));
    if let Err(Jump::Exit(Some(stop))) = shell.run_file(name, text) {
        shell.reading.stop = Some(stop);
    }
    shell.reading
}

/// `path` as seen from `directory`, with `.` and `..` taken out as `cd` does.
pub fn locate(directory: &str, path: &str) -> String {
    let mut located = PathBuf::new();
    for part in Path::new(directory).join(path).components() {
        match part {
            Component::ParentDir if located.file_name().is_some_and(|it| is_known(&it.to_string_lossy())) => {
                _ = located.pop()
            }
            _ => located.push(part),
        }
    }
    located.to_string_lossy().into_owned()
}

impl Source {
    fn span(&self, line: usize, column: usize, length: usize) -> Span {
        let text = self.text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
        Span::in_script(&self.name, line, &String::from_iter(text.chars().skip(column).take(length)))
    }
}

/// The error is the line at which the parser gave up.
fn parse(text: &str) -> Result<ast::Program, usize> {
    let last_line = text.lines().count().max(1);
    let mut depths = text.chars().scan(0, |depth: &mut i32, c| {
        *depth = (*depth + i32::from("({".contains(c)) - i32::from(")}".contains(c))).max(0);
        Some(*depth)
    });
    if text.len() > MAX_SCRIPT_BYTES || depths.any(|depth| depth > MAX_NESTING) {
        return Err(1);
    }
    Parser::new(text.as_bytes(), &ParserOptions::default()).parse_program().map_err(|error| match error {
        ParseError::ParsingNear(at) | ParseError::Tokenizing { position: Some(at), .. } => at.line.min(last_line),
        _ => last_line,
    })
}

impl Shell<'_> {
    fn run_file(&mut self, name: &str, text: &str) -> Flow {
        if text.contains("\r\n") {
            self.reading.from_windows.insert(name.to_owned());
        }
        let text = if self.unconverted == Some(name) { text.to_owned() } else { text.replace("\r\n", "\n") };
        let source = Rc::new(Source { name: name.to_owned(), text });
        match parse(&source.text) {
            Ok(program) => self.within(source, |shell| shell.run_program(&program)),
            Err(line) => {
                let what = format!("{name} has a syntax error, or is too large or too deeply nested to follow");
                self.give_up(what, source.span(line, 0, 0))
            }
        }
    }

    /// For the text of `eval`, or of a substitution.
    fn run_fragment(&mut self, text: &str) -> Flow {
        let Ok(program) = parse(text) else { return Ok(self.lose_track("this line cannot be read")) };
        let source = self.source.clone();
        self.within(source, |shell| {
            shell.is_in_fragment = true;
            shell.run_program(&program)
        })
    }

    fn within(&mut self, source: Rc<Source>, run: impl FnOnce(&mut Self) -> Flow) -> Flow {
        if self.depth == MAX_DEPTH {
            return self
                .give_up("its functions or files call each other too deeply to follow".to_owned(), self.at.clone());
        }
        let outer =
            (std::mem::replace(&mut self.source, source), std::mem::take(&mut self.is_in_fragment), self.at.clone());
        self.depth += 1;
        let flow = run(self);
        self.depth -= 1;
        (self.source, self.is_in_fragment, self.at) = outer;
        flow
    }

    fn give_up(&mut self, what: String, span: Span) -> Flow {
        self.reading.gap.get_or_insert(Doubt::new(Premise::Line, what, span));
        self.commands_left = 0;
        Err(Jump::Exit(None))
    }

    /// Notes that this command changes the environment in a way that is not known.
    fn lose_track(&mut self, what: impl Into<String>) -> Status {
        self.state.doubts.push(Doubt::new(Premise::Environment, what, self.at.clone()));
        Status::LikelySuccess
    }

    /// The same, for code that is not seen at all, and so may also write any file.
    fn run_unseen(&mut self, what: &str) -> Status {
        self.record(Vec::new(), vec![UNKNOWN.to_string()]);
        self.lose_track(what)
    }

    /// Any word of a command may be a file, and so may what follows its `=`.
    fn protect(&self, word: &str) {
        let names = [word].into_iter().chain(word.split_once('=').map(|(_, value)| value));
        for path in names.map(|name| locate(&self.state.directory, name)).filter(|path| is_known(path)) {
            self.system.protect(Path::new(&path));
        }
    }

    /// Notes a line that only bash can run.
    fn need_bash(&mut self) {
        if self.is_dash {
            self.lose_track("this needs bash, and `sh` is dash here; start the script with #!/bin/bash");
        }
    }

    fn failure(&self, why: impl Into<String>) -> Jump {
        Jump::Exit(Some(Span { label: why.into(), ..self.at.clone() }))
    }

    fn set(&mut self, name: &str, values: Vec<String>) {
        let variable = self.state.variables.entry(name.to_owned()).or_default();
        (variable.values, variable.set_at) = (values, Some(self.at.clone()));
    }

    fn shadow(&mut self, name: &str) {
        self.state.shadowed.push((name.to_owned(), self.state.variables.get(name).cloned()));
    }

    /// Undoes every `shadow` but the first `kept`.
    fn restore(&mut self, kept: usize) {
        let shadowed = self.state.shadowed.split_off(kept.min(self.state.shadowed.len()));
        for (name, before) in shadowed.into_iter().rev() {
            match before {
                Some(variable) => self.state.variables.insert(name, variable),
                None => self.state.variables.remove(&name),
            };
        }
    }

    /// None if it is certainly not set.
    fn values(&self, name: &str) -> Option<Vec<String>> {
        const THE_SHELLS_OWN: [&str; 8] =
            ["RANDOM", "SECONDS", "HOSTNAME", "UID", "EUID", "LINENO", "OSTYPE", "BASH_VERSION"];
        match (name, self.state.variables.get(name)) {
            ("PWD", _) => Some(vec![self.state.directory.clone()]),
            ("BASH_SOURCE", _) if self.depth == 1 => self.state.arguments.first().map(|it| vec![it.clone()]),
            ("BASH_SOURCE", _) => Some(vec![self.source.name.clone()]),
            (_, Some(variable)) if !variable.values.is_empty() || variable.set_at.is_some() => {
                Some(variable.values.clone())
            }
            _ if (self.may_be_set)(name) || THE_SHELLS_OWN.contains(&name) || !self.state.doubts.is_empty() => {
                Some(vec![UNKNOWN.to_string()])
            }
            _ => None,
        }
    }

    fn value(&self, name: &str) -> String {
        self.values(name).and_then(|values| values.into_iter().next()).unwrap_or_default()
    }

    fn record(&mut self, mut words: Vec<String>, writes: Vec<String>) {
        words.iter().chain(&writes).for_each(|word| self.protect(word));
        streams::hide(&mut words, &self.state.directory, self.system);
        let (mut environment, mut doubts) = (Environment::new(), self.state.doubts.clone());
        for (name, variable) in self.state.variables.iter().filter(|(_, it)| it.is_exported) {
            match variable.values.first() {
                Some(value) if is_known(value) => _ = environment.insert(name.clone(), value.clone()),
                Some(value) if is_modelled(name) || steers_lookups(name) => {
                    // Of a list of directories, those that are known are still searched.
                    let known = Vec::from_iter(value.split(':').filter(|it| is_known(it) && name.ends_with("PATH")));
                    environment.extend((!known.is_empty()).then(|| (name.clone(), known.join(":"))));
                    let what = format!("the value of {name} is known only when the script runs");
                    doubts.extend(
                        self.state
                            .doubts
                            .is_empty()
                            .then(|| Doubt::new(Premise::Environment, what, variable.set_at.clone())),
                    );
                }
                _ => {}
            }
        }
        let condition = self.branch.clone();
        doubts.extend(condition.map(|span| Doubt::new(Premise::Reached, "the launch depends on a condition", span)));
        let (span, directory) = (self.at.clone(), self.state.directory.clone());
        let is_vital = self.state.exits_on_failure && !self.is_tested;
        self.reading.commands.push(Invoked { words, span, environment, directory, doubts, writes, is_vital });
    }
}
