//! From what follows `--` to its launch lines, through scripts and `sbatch`.

use std::path::Path;

use super::batch::Submission;
use super::{command, streams};
use crate::base::span::Span;
use crate::job::{Doubt, Environment, Premise, Script, ScriptFault};
use crate::launch::System;
use crate::launch::shell;
use crate::launch::shell::{Invoked, Start, is_known, locate};

/// Each is checked by a survey of its own.
const MAX_LAUNCHES: usize = 8;
const MAX_DEPTH: usize = 4;
const SHELLS: [&str; 5] = ["sh", "bash", "dash", "ksh", "zsh"];

/// A launch line, or a program, with what it is started in.
#[derive(Clone)]
pub struct Found {
    pub words: Vec<String>,
    pub environment: Environment,
    /// That of the shell in which clustercheck was typed.
    pub inherited: Environment,
    pub directory: String,
    pub script: Option<Script>,
    /// The script has `clustercheck run --` in front of it.
    pub is_guarded: bool,
    pub doubts: Vec<Doubt>,
    /// The user has asked for its launcher to be run, whatever that is.
    pub trusts_launcher: bool,
    /// Whether its failure keeps the script's later launches from running.
    is_vital: bool,
    /// The script's commands before it.
    pub(super) earlier: Vec<Invoked>,
}

/// A command that has a shell read a script.
pub struct ShellScript {
    pub name: String,
    pub text: String,
    /// `$0` and the arguments.
    pub arguments: Vec<String>,
    /// The shell, and its options.
    pub shell: Vec<String>,
    /// The file is itself the command, so the kernel reads its first line.
    pub is_executed: bool,
    /// None for the text of `-c`.
    pub path: Option<String>,
}

/// The words of a script's first line, past `env`.
pub fn interpreter(text: &str) -> Option<Vec<&str>> {
    let words = text.lines().next()?.strip_prefix("#!")?.split_whitespace();
    Some(words.skip_while(|word| word.ends_with("/env") || *word == "-S").collect())
}

/// The shell that a script's first line names, with its options; none if it names another interpreter.
pub(super) fn shell_for(text: &str) -> Option<Vec<String>> {
    let words = interpreter(text).unwrap_or(vec!["bash"]);
    is_shell(words.first()?).then(|| words.into_iter().map(str::to_owned).collect())
}

pub fn is_shell(program: &str) -> bool {
    SHELLS.contains(&command::file_name(program))
}

impl ShellScript {
    pub fn of(words: &[String], environment: &Environment, directory: &str, system: &dyn System) -> Option<Self> {
        let (first, rest) = words.split_first().filter(|(first, _)| is_known(first))?;
        if !is_shell(first) {
            let on_path =
                || Some(system.which(first, environment.get("PATH").map(String::as_str))?.to_str()?.to_owned());
            let path = if first.contains('/') { locate(directory, first) } else { on_path()? };
            let text = system.read_script(Path::new(&path))?;
            let shell = shell_for(&text).filter(|shell| system.which(&shell[0], None).is_some())?;
            let arguments = [std::slice::from_ref(if first.contains('/') { first } else { &path }), rest].concat();
            return Some(Self { name: first.clone(), shell, text, arguments, is_executed: true, path: Some(path) });
        }
        let (options, operands) = rest.split_at(rest.iter().take_while(|word| word.starts_with(['-', '+'])).count());
        let (operand, arguments) = operands.split_first().filter(|(operand, _)| is_known(operand))?;
        let shell = words[..=options.len()].to_vec();
        if options.iter().any(|option| !option.starts_with("--") && option.contains('c')) {
            let arguments = if arguments.is_empty() { vec![first.clone()] } else { arguments.to_vec() };
            return Some(Self {
                name: format!("{first} -c"),
                shell,
                text: operand.clone(),
                arguments,
                is_executed: false,
                path: None,
            });
        }
        let path = locate(directory, operand);
        let text = system.read_script(Path::new(&path))?;
        Some(Self {
            name: operand.clone(),
            shell,
            text,
            arguments: operands.to_vec(),
            is_executed: false,
            path: Some(path),
        })
    }

    fn is_users_own(&self, system: &dyn System) -> bool {
        self.is_executed && self.path.as_ref().is_some_and(|path| !system.admits(Path::new(path)))
    }

    /// What keeps the kernel from starting it.
    fn faults(&self, caller: &Found, system: &dyn System) -> Vec<ScriptFault> {
        let Some(path) = self.path.as_ref().filter(|_| self.is_executed) else { return Vec::new() };
        let first_line = self.text.split('\n').next().unwrap_or_default();
        let line_ends = first_line.starts_with("#!") && first_line.ends_with('\r');
        let is_barred = system.which(path, None).is_none();
        let faults = [(line_ends, ScriptFault::WindowsLineEnds), (is_barred, ScriptFault::NotExecutable)];
        let may_be_mended = caller.maker_of(path).is_some();
        faults.into_iter().filter(|(is_there, _)| *is_there && !may_be_mended).map(|(_, fault)| fault).collect()
    }
}

impl Found {
    pub fn typed(words: &[String], environment: Environment, directory: String) -> Self {
        Self {
            words: words.to_vec(),
            inherited: environment.clone(),
            environment,
            directory,
            script: None,
            is_guarded: false,
            is_vital: false,
            doubts: Vec::new(),
            trusts_launcher: false,
            earlier: Vec::new(),
        }
    }

    /// At least one. A command that is no script, or a script that launches nothing, stands for itself.
    pub fn launches(mut self, system: &dyn System) -> Vec<Self> {
        streams::hide(&mut self.words, &self.directory, system);
        let mut found: Vec<Self> = Vec::new();
        for launch in self.follow(0, system) {
            let is_same = |other: &Self| {
                (&other.words, &other.directory, &other.environment)
                    == (&launch.words, &launch.directory, &launch.environment)
            };
            found.extend((!found.iter().any(is_same)).then_some(launch));
        }
        if let Some(span) = found.get(MAX_LAUNCHES).map(|it| it.script.as_ref().and_then(|it| it.launch_line.clone())) {
            found.truncate(MAX_LAUNCHES);
            let what = format!("only the first {MAX_LAUNCHES} different launches were checked");
            found[MAX_LAUNCHES - 1].doubts.push(Doubt::new(Premise::Ranks, what, span));
        }
        // The last launch that is sure to be tried is work that an earlier one's failure need not cost.
        let last = found.iter().rposition(|it| it.doubts.iter().all(|doubt| doubt.about != Premise::Reached));
        for launch in found.iter_mut().take(last.unwrap_or(0)).filter(|it| !it.is_vital && !it.words.is_empty()) {
            launch.doubts.push(Doubt::goes_on_after(launch.script.as_ref().and_then(|it| it.launch_line.clone())));
        }
        if found.is_empty() { vec![self] } else { found }
    }

    fn follow(&self, depth: usize, system: &dyn System) -> Vec<Self> {
        let (variables, words) = command::past_wrappers(&self.words);
        let mut inner = Self { words: words.to_vec(), ..self.clone() };
        command::apply(&variables, &mut inner.environment);
        if depth == MAX_DEPTH {
            return Vec::new();
        }
        let script = ShellScript::of(words, &inner.environment, &inner.directory, system);
        // A script of the user's is read, even if it is called `mpirun` or `sbatch`.
        let is_own = script.as_ref().is_some_and(|script| script.is_users_own(system));
        if let Some(submission) = Submission::of(&inner).filter(|_| !is_own) {
            let (outer, script) = submission.start(&inner, system);
            let launches = script.map(|script| outer.read(&script, depth, system)).unwrap_or_default();
            return if launches.is_empty() { vec![Self { words: Vec::new(), ..outer }] } else { launches };
        }
        let is_launch = command::is_launch(&self.words);
        let Some(script) = script.filter(|_| is_own || !is_launch) else {
            return Vec::from_iter(is_launch.then(|| self.clone()));
        };
        let outer = inner.script.get_or_insert(Script {
            path: script.name.clone(),
            launch_line: None,
            faults: Vec::new(),
            batch: None,
        });
        outer.add_faults(&script.name, script.faults(self, system));
        let launches = inner.read(&script, depth, system);
        if launches.is_empty() && is_launch { vec![self.clone()] } else { launches }
    }

    /// `self` has the environment and the directory that the script starts in.
    fn read(&self, script: &ShellScript, depth: usize, system: &dyn System) -> Vec<Self> {
        let is_batch = self.script.as_ref().is_some_and(|it| it.batch.is_some());
        let start = Start {
            shell: &script.shell,
            arguments: &script.arguments,
            environment: &self.environment,
            directory: &self.directory,
            may_be_set: if is_batch { |_| true } else { |_| false },
            runs_elsewhere: is_batch,
        };
        let reading = shell::read(&script.name, &script.text, &start, system);
        let mut outer = self.script.clone();
        for file in &reading.broken_by_line_ends {
            outer.iter_mut().for_each(|outer| outer.add_faults(file, [ScriptFault::WindowsLineEnds]));
        }
        let (mut launches, mut hidden) = (Vec::new(), None);
        for (index, command) in reading.commands.iter().enumerate().filter(|(_, it)| !it.is_plain_tool()) {
            let inner = Self {
                words: command::past_guard(&command.words).to_vec(),
                environment: command.environment.clone(),
                inherited: self.inherited.clone(),
                trusts_launcher: self.trusts_launcher,
                directory: command.directory.clone(),
                script: outer.clone().map(|it| Script { launch_line: Some(command.span.clone()), ..it }),
                // A script ends as its last command does.
                is_vital: command.is_vital || (self.is_vital && index + 1 == reading.commands.len()),
                is_guarded: command::is_guarded(&command.words),
                doubts: self.doubts.iter().chain(&command.doubts).chain(&reading.gap).cloned().collect(),
                earlier: [&self.earlier, &reading.commands[..index]].concat(),
            };
            let found = inner.follow(depth + 1, system);
            if found.is_empty()
                && (!is_known(&command.words[0]) || command::mentions_launcher(&command.words.join(" ")))
            {
                hidden.get_or_insert(Doubt::new(
                    Premise::Line,
                    "this command may start a job, and is not followed",
                    command.span.clone(),
                ));
            }
            launches.extend(found);
            if launches.len() > 4 * MAX_LAUNCHES {
                break;
            }
        }
        let mut nothing = Self { words: Vec::new(), is_guarded: false, script: outer, ..self.clone() };
        let names_launcher = command::mentions_launcher(&script.text);
        if let Some(doubt) = reading.gap.or(hidden).filter(|_| names_launcher || !launches.is_empty() || is_batch) {
            launches.iter_mut().for_each(|it| it.doubts.push(Doubt { about: Premise::Ranks, ..doubt.clone() }));
            nothing.doubts.extend([Doubt { about: Premise::Hosts, ..doubt }]);
        } else if let Some((stop, outer)) = reading.stop.filter(|_| names_launcher).zip(nothing.script.as_mut()) {
            outer.add_faults(&script.name, [ScriptFault::Stops(stop)]);
        } else if names_launcher && launches.is_empty() {
            let what = format!("{} names a launcher, but no line that starts it was reached", script.name);
            nothing.doubts.push(Doubt::new(Premise::Hosts, what, None));
        } else {
            return launches;
        }
        if launches.is_empty() { vec![nothing] } else { launches }
    }

    pub fn is_named_earlier(&self, file: &str) -> bool {
        self.earlier.iter().any(|command| command.names(file) && !command::is_launch(&command.words))
    }

    /// The earlier command that may make or change this file.
    pub fn maker_of(&self, file: &str) -> Option<&Span> {
        let copies = |command: &Invoked| command.words.iter().any(|it| COPIERS.contains(&command::file_name(it)));
        let place = |words: &[String]| words.iter().position(|word| word == file);
        // A launch that has the file in the same place needs it as this one does.
        let needs_it_too = |command: &Invoked| {
            command::is_launch(&command.words)
                && place(&self.words).is_some()
                && place(&command.words) == place(&self.words)
        };
        let may_make = |command: &&Invoked| copies(command) || (command.may_make(file) && !needs_it_too(command));
        self.earlier.iter().rfind(may_make).map(|command| &command.span)
    }
}

/// They may put files on other hosts.
const COPIERS: [&str; 10] = ["cp", "scp", "rsync", "sbcast", "pdcp", "pdsh", "clush", "ssh", "tar", "make"];
