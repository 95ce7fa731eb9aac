//! From what follows `--` to its launch lines, through scripts and `sbatch`.

use std::path::Path;

use super::applications::Applications;
pub use super::found::Found;
use super::{command, streams};
use crate::job::{Doubt, Environment, Mistake, MistakeKind, Premise, Remainder, Script, ScriptFault, Sequel, Word};
use crate::launch::System;
use crate::launch::batch::Submission;
use crate::launch::shell;
use crate::launch::shell::files::{Files, Made, Presence, Use};
use crate::launch::shell::{Invoked, Reading, Start, locate};

/// Each is checked by a survey of its own.
const MAX_LAUNCHES: usize = 8;
const MAX_DEPTH: usize = 4;
const SHELLS: [&str; 5] = ["sh", "bash", "dash", "ksh", "zsh"];

/// A command that has a shell read a script.
pub struct ShellScript {
    pub name: String,
    pub text: String,
    /// `$0` and the arguments.
    pub arguments: Vec<Word>,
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
pub fn shell_for(text: &str) -> Option<Vec<String>> {
    let words = interpreter(text).unwrap_or(vec!["bash"]);
    is_shell(words.first()?).then(|| words.into_iter().map(str::to_owned).collect())
}

/// The kernel gives the interpreter all that follows its name as one word.
fn first_line_fault(line: &str, system: &dyn System) -> Option<String> {
    let line = line.strip_prefix("#!")?.trim();
    let (program, argument) = line.split_once([' ', '\t']).map_or((line, ""), |(program, rest)| (program, rest.trim()));
    if system.which(program, Some("")).is_none() {
        return Some(format!("there is no {program}"));
    }
    let is_split = argument.contains([' ', '\t']) && !argument.starts_with("-S");
    is_split.then(|| format!("{program} gets `{argument}` as one word; give the options to `set` in the next line"))
}

pub fn is_shell(program: &str) -> bool {
    SHELLS.contains(&command::file_name(program))
}

impl ShellScript {
    pub fn of(
        words: &[Word],
        environment: &Environment,
        directory: &str,
        files: &Files,
        system: &dyn System,
    ) -> Option<Self> {
        let read = |path: &str| match files.presence(&path.into(), Use::Data, system) {
            Presence::Made(Made::File(text)) if text.has_shape() => Some(text.to_string()),
            _ => system.read_script(Path::new(path)),
        };
        let (first, rest) = words.split_first().filter(|(first, _)| first.has_shape())?;
        if !is_shell(first) {
            let on_path =
                || Some(system.which(first, environment.get("PATH").map(String::as_str))?.to_str()?.to_owned());
            let path = if first.contains('/') { locate(directory, first) } else { on_path()? };
            let text = read(&path)?;
            let shell = shell_for(&text).filter(|it| system.which(command::file_name(&it[0]), None).is_some())?;
            let arguments = [&[if first.contains('/') { first.clone() } else { path.as_str().into() }], rest].concat();
            return Some(Self { name: first.to_string(), shell, text, arguments, is_executed: true, path: Some(path) });
        }
        let (options, operands) = rest.split_at(rest.iter().take_while(|word| word.starts_with(['-', '+'])).count());
        let (operand, arguments) = operands.split_first().filter(|(operand, _)| operand.has_shape())?;
        let shell = Word::texts(&words[..=options.len()]);
        if options.iter().any(|option| !option.starts_with("--") && option.contains('c')) {
            let arguments = if arguments.is_empty() { vec![first.clone()] } else { arguments.to_vec() };
            return Some(Self {
                name: format!("{first} -c"),
                shell,
                text: operand.to_string(),
                arguments,
                is_executed: false,
                path: None,
            });
        }
        let path = locate(directory, operand);
        let text = read(&path)?;
        Some(Self {
            name: operand.to_string(),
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
        if let Some(why) = first_line_fault(first_line, system).filter(|_| !line_ends) {
            return vec![ScriptFault::Stops(crate::base::span::Span {
                label: why,
                ..crate::base::span::Span::in_script(&self.name, 1, "#!")
            })];
        }
        let may_be_mended = caller.maker_of(path, Use::Program, system).is_some();
        faults.into_iter().filter(|(is_there, _)| *is_there && !may_be_mended).map(|(_, fault)| fault).collect()
    }
}

/// What is at hand while scripts are followed.
#[derive(Clone, Copy)]
struct Follower<'a> {
    applications: &'a Applications,
    system: &'a dyn System,
    depth: usize,
}

impl Found {
    /// At least one. A command that is no script, or a script that launches nothing, stands for itself.
    pub fn launches(mut self, applications: &Applications, system: &dyn System) -> Vec<Self> {
        streams::hide(&mut self.words, &self.directory, system);
        let mut found: Vec<Self> = Vec::new();
        for launch in self.follow(Follower { applications, system, depth: 0 }) {
            // Lines that run side by side may be the parts of one job.
            let is_same = |other: &Self| {
                (&other.words, &other.place, &other.exported) == (&launch.words, &launch.place, &launch.exported)
                    && !(launch.is_in_background && super::torch::Line::among(&launch.words).is_some())
            };
            found.extend((!found.iter().any(is_same)).then_some(launch));
        }
        if let Some(span) = found.get(MAX_LAUNCHES).map(Self::span) {
            found.truncate(MAX_LAUNCHES);
            let (last, what) = (&mut found[MAX_LAUNCHES - 1], format!("the launches after the first {MAX_LAUNCHES}"));
            match &mut last.request {
                Some(request) => request.remainders.push(Remainder::Other(what)),
                None => last.doubts.push(Doubt::new(Premise::Ranks, format!("{what} were not checked"), span)),
            }
        }
        // The last launch that is sure to be tried is work that an earlier one's failure need not cost. Before
        // submission, it costs nothing to mend the earlier one too.
        let last = found.iter().rposition(|it| it.doubts.iter().all(|doubt| doubt.about != Premise::Reached));
        let earlier = found.iter_mut().take(last.unwrap_or(0));
        for launch in earlier.filter(|it| !it.is_vital && !it.words.is_empty() && it.request.is_none()) {
            launch.doubts.push(Doubt::goes_on_after(launch.span()));
        }
        let maker = found.iter().find_map(|it| it.files.maker_of_any(Use::Data));
        let made = maker.map(|span| Remainder::FilesMadeBy { line: span.line });
        for launch in &mut found {
            launch.request.iter_mut().for_each(|request| request.remainders.extend(made.clone()));
            launch.follow_env(system);
            launch.use_originals(system);
        }
        if found.is_empty() { vec![self] } else { found }
    }

    fn follow(&self, follower: Follower) -> Vec<Self> {
        let (mut inner, system) = (self.past_wrappers(), follower.system);
        if follower.depth == MAX_DEPTH {
            return Vec::new();
        }
        let script = ShellScript::of(&inner.words, &inner.environment, &inner.directory, &inner.files, system);
        // A script of the user's is read, even if it is called `mpirun` or `sbatch`.
        let is_own = script.as_ref().is_some_and(|script| script.is_users_own(system));
        if let Some(submission) = Submission::of(&inner, system).filter(|_| !is_own) {
            let (outer, script) = submission.start(&inner, system);
            let launches = script.map(|script| outer.read(&script, true, follower)).unwrap_or_default();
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
        let launches = inner.read(&script, false, follower);
        if launches.is_empty() && is_launch { vec![self.clone()] } else { launches }
    }

    /// One of the commands of a script that starts in `self`.
    fn at(&self, command: &Invoked, system: &dyn System) -> Self {
        let mut doubts = Vec::from_iter(self.doubts.iter().chain(&command.doubts).cloned());
        if doubts.iter().all(|doubt| doubt.about != Premise::Environment) {
            doubts.extend(command.variables.doubts(self.runs()));
        }
        let mut found = Self {
            words: command::past_guard(&command.words).to_vec(),
            exported: command.variables.exported(),
            place: command.directory.clone(),
            script: self.script.clone().map(|it| Script { launch_line: Some(command.span.clone()), ..it }),
            is_vital: command.is_vital,
            is_guarded: command::is_guarded(&command.words),
            is_in_background: self.is_in_background || command.is_in_background,
            doubts,
            files: command.files.clone(),
            ..self.clone()
        };
        found.settle(system);
        found
    }

    /// `self` has the environment and the directory that the script starts in.
    fn read(&self, script: &ShellScript, is_submitted: bool, follower: Follower) -> Vec<Self> {
        let system = follower.system;
        let start = Start {
            shell: &script.shell,
            arguments: &script.arguments,
            exported: &self.exported,
            inherited: &self.environment,
            directory: &self.place,
            files: &self.files,
            place: self.runs(),
        };
        let mut reading = shell::read(&script.name, &script.text, &start, system);
        let mut outer = self.clone();
        outer.texts.push((script.name.clone(), script.text.as_str().into()));
        for file in &reading.broken_by_line_ends {
            outer.script.iter_mut().for_each(|outer| outer.add_faults(file, [ScriptFault::WindowsLineEnds]));
        }
        let (mut launches, mut places, mut hidden) = (Vec::new(), Vec::new(), None);
        for (index, command) in reading.commands.iter().enumerate() {
            let is_certain = command.doubts.iter().all(|doubt| doubt.about != Premise::Reached);
            let has_needs = is_certain && follower.applications.knows(command.name());
            if !command.may_launch && !has_needs {
                continue;
            }
            let mut inner = outer.at(command, system);
            // A script ends as its last command does.
            inner.is_vital |= self.is_vital && index + 1 == reading.commands.len();
            inner.doubts.extend(reading.gap.clone());
            let found = inner.follow(Follower { depth: follower.depth + 1, ..follower });
            if !found.is_empty() {
                places.push(index);
            } else if let Some(lack) =
                follower.applications.lack_of(&inner.words, None, &inner, system).filter(|_| has_needs)
            {
                let sequel = if inner.is_vital || inner.request.is_some() { Sequel::Fails } else { Sequel::GoesOn };
                reading.mistakes.push((index, Mistake::new(lack, command.span.clone(), sequel)));
            } else if !command.words[0].has_shape() || command::mentions_launcher(&Word::join(&command.words, " ")) {
                let what = "this command may start a job, and is not followed";
                hidden.get_or_insert(Doubt::new(Premise::Line, what, command.span.clone()));
            }
            launches.extend(found);
            if launches.len() > 4 * MAX_LAUNCHES {
                break;
            }
        }
        let names_launcher = command::mentions_launcher(&script.text);
        let mistakes = weighed(&reading, &places, script);
        let mut nothing = Self { words: Vec::new(), is_guarded: false, ..outer };
        let is_work = names_launcher || is_submitted || !launches.is_empty();
        if let Some(doubt) = reading.gap.clone().or(hidden).filter(|_| is_work) {
            launches.iter_mut().for_each(|it| it.doubts.push(Doubt { about: Premise::Ranks, ..doubt.clone() }));
            nothing
                .doubts
                .push(Doubt { about: if self.request.is_some() { Premise::Line } else { Premise::Hosts }, ..doubt });
        } else if !launches.is_empty() || mistakes.iter().any(|it| it.sequel == Sequel::Fails) && is_work {
        } else if let Some((stop, outer)) = reading.stop.clone().filter(|_| is_work).zip(nothing.script.as_mut()) {
            outer.add_faults(&script.name, [ScriptFault::Stops(stop)]);
        } else if is_submitted {
            nothing = nothing.without_launcher(&reading, script, system);
        } else if names_launcher && self.request.is_none() {
            let what = format!("{} names a launcher, but no line that starts it was reached", script.name);
            nothing.doubts.push(Doubt::new(Premise::Hosts, what, None));
        } else {
            return launches;
        }
        if launches.is_empty() {
            launches.push(nothing);
        }
        launches.iter_mut().for_each(|launch| launch.mistakes.extend(mistakes.iter().cloned()));
        launches
    }

    /// For a batch script that reaches no launch line. Its last program is then the job.
    fn without_launcher(self, reading: &Reading, script: &ShellScript, system: &dyn System) -> Self {
        const SPREADING: [&str; 7] = ["NODELIST", "NODEFILE", "hostnames", "ssh ", "pdsh", "NTASKS", "NPROCS"];
        let is_program = |command: &&Invoked| command.words[0].contains('/') || command.name().starts_with("python");
        let Some(command) = reading.commands.iter().rfind(is_program).or(reading.commands.last()) else { return self };
        let mut found = self.at(command, system);
        // A program that is told of the nodes may start its own processes there.
        let may_spread =
            command.words.iter().any(|it| !it.is_known()) || SPREADING.iter().any(|it| script.text.contains(it));
        let nodes = self.request.as_ref().and_then(|it| it.nodes).filter(|&nodes| nodes > 1 && !may_spread);
        let kind = nodes.map(|nodes| MistakeKind::NoLauncher { nodes });
        found.mistakes.extend(kind.map(|kind| Mistake::new(kind, command.span.clone(), Sequel::GoesOn)));
        found
    }
}

/// The script's mistakes, each with what it costs the job. `launches` are places among its commands.
fn weighed(reading: &Reading, launches: &[usize], script: &ShellScript) -> Vec<Mistake> {
    let mut placed = reading.mistakes.clone();
    placed.sort_by_key(|(place, _)| *place);
    let (mut mistakes, mut lacks_set_up) = (Vec::new(), false);
    for (place, mut mistake) in placed {
        let line = mistake.span.as_ref().filter(|span| span.file == script.name).map_or(1, |span| span.line);
        let rest = Vec::from_iter(script.text.lines().skip(line.saturating_sub(1))).join("\n");
        let is_late = launches.last().is_some_and(|&last| last < place);
        let is_set_up = matches!(mistake.kind, MistakeKind::NoModule(_) | MistakeKind::SetUpFails { .. });
        mistake.sequel = match &mistake.kind {
            MistakeKind::NoCommand(_) | MistakeKind::NoModule(_) | MistakeKind::SetUpFails { .. } if lacks_set_up => {
                continue;
            }
            // A line has lost its `\`, or the launcher is misspelt.
            MistakeKind::NoCommand(it)
                if it.name.starts_with('-') || it.near.as_deref().is_some_and(command::mentions_launcher) =>
            {
                Sequel::Fails
            }
            _ if is_late && !command::mentions_launcher(&rest) => Sequel::IsDone,
            _ if is_set_up || (launches.is_empty() && command::mentions_launcher(&rest)) => Sequel::Fails,
            MistakeKind::NoCommand(_) | MistakeKind::NotExecutable(_)
                if launches.is_empty() && place == reading.commands.len() =>
            {
                Sequel::Fails
            }
            _ => mistake.sequel,
        };
        lacks_set_up |= is_set_up;
        mistakes.push(mistake);
    }
    mistakes
}
