//! A line of `sbatch`, with the `#SBATCH` lines of its script. Nothing is ever submitted.

use std::path::Path;

use super::command::file_name;
use super::scripts::{Found, ShellScript, shell_for};
use crate::base::process::Ending;
use crate::base::span::Span;
use crate::base::text::without_words;
use crate::job::hosts::HostList;
use crate::job::{Batch, Doubt, Premise, Script, ScriptFault};
use crate::launch::System;
use crate::launch::shell::{UNKNOWN, is_known, locate};
use crate::launch::slurm;
use crate::launch::version::release;

const SHORT_WITH_VALUE: &str = "AaBbCcDdeFGiJLMmNnopqStwx";
const LONG_WITHOUT_VALUE: &str = "contiguous exclusive get-user-env help hold ignore-pbs nice no-kill no-requeue \
    oom-kill-step overcommit oversubscribe parsable propagate quiet reboot requeue spread-job stepmgr test-only usage \
    use-min-nodes verbose version wait x11";
/// The variables that the job gets for its options.
const VARIABLES: [(&str, [&str; 2]); 4] = [
    ("SLURM_NTASKS", ["n", "ntasks"]),
    ("SLURM_CPUS_PER_TASK", ["c", "cpus-per-task"]),
    ("SLURM_NTASKS_PER_NODE", ["ntasks-per-node", "tasks-per-node"]),
    ("SLURM_JOB_NAME", ["J", "job-name"]),
];
/// The options whose values a report may show.
const PUBLIC: &str = "A account C constraint c cpus-per-task D chdir e error G gpus gres J job-name M clusters mem \
    mem-per-cpu N nodes n ntasks ntasks-per-node o output p partition q qos reservation t time w nodelist x exclude";
/// Complaints about the moment, and not about the request.
const PASSING: [&str; 6] =
    ["DNS SRV", "Required node not available", "are busy", "Unable to contact", "timed out", "authentication"];

type Options = Vec<(String, Option<String>)>;

pub struct Submission {
    /// Those of the command line.
    typed: Options,
    /// The script's path and arguments.
    operands: Vec<String>,
}

/// The options at the start of `words`, and the rest.
fn read_options(words: &[String]) -> (Options, Vec<String>) {
    let (mut options, mut words) = (Options::new(), words.iter().cloned().peekable());
    while let Some(word) = words.next_if(|word| word.starts_with('-') || word == ":") {
        match word.strip_prefix("--").map(|long| long.split_once('=').ok_or(long)) {
            Some(Ok((name, value))) => options.push((name.to_owned(), Some(value.to_owned()))),
            Some(Err("")) => break,
            Some(Err(name)) if LONG_WITHOUT_VALUE.split(' ').any(|it| it == name) => {
                options.push((name.to_owned(), None))
            }
            Some(Err(name)) => options.push((name.to_owned(), words.next())),
            None if word == ":" => options.push((word, None)),
            None => {
                let letters = &word[1..];
                let (flags, valued) =
                    letters.split_at(letters.find(|c| SHORT_WITH_VALUE.contains(c)).unwrap_or(letters.len()));
                options.extend(flags.chars().map(|flag| (flag.to_string(), None)));
                if let Some((name, value)) = valued.split_at_checked(1) {
                    options
                        .push((name.to_owned(), if value.is_empty() { words.next() } else { Some(value.to_owned()) }));
                }
            }
        }
    }
    (options, words.collect())
}

/// sbatch reads no further than the first command.
fn header(text: &str) -> impl Iterator<Item = &str> {
    text.lines().take_while(|line| line.trim().is_empty() || line.trim_start().starts_with('#'))
}

fn directive_spans(file: &str, text: &str) -> Vec<Span> {
    let span = |(index, line): (usize, &str)| {
        let options = line.strip_prefix("#SBATCH")?.trim_start();
        // A short option's value may follow its letter at once.
        let option = if options.starts_with("--") { options } else { options.get(..2).unwrap_or_default() };
        Some(Span::in_script(file, index + 1, option))
    };
    header(text).enumerate().filter_map(span).collect()
}

fn directives(text: &str) -> impl Iterator<Item = (Options, Vec<String>)> {
    let lines = header(text).filter_map(|line| line.strip_prefix("#SBATCH"));
    let words = |line: &str| shlex::split(line).unwrap_or_else(|| line.split_whitespace().map(str::to_owned).collect());
    lines.map(move |line| read_options(&words(line)))
}

fn value<'a>(options: &'a Options, names: &[&str]) -> Option<&'a str> {
    options.iter().rfind(|(name, _)| names.contains(&name.as_str()))?.1.as_deref()
}

impl Submission {
    pub fn of(command: &Found) -> Option<Self> {
        let (_, arguments) = command.words.split_first().filter(|(first, _)| file_name(first) == "sbatch")?;
        let (typed, operands) = read_options(arguments);
        Some(Self { typed, operands })
    }

    /// What the job starts in, and its script if that is one for a shell.
    pub fn start(&self, command: &Found, system: &dyn System) -> (Found, Option<ShellScript>) {
        let wrapped = value(&self.typed, &["wrap"]).map(|text| format!("#!/bin/sh\n{text}"));
        let name = self.operands.first().map_or("--wrap", String::as_str);
        let text =
            wrapped.or_else(|| system.read_script(Path::new(&locate(&command.directory, self.operands.first()?))));
        let in_script = text.iter().flat_map(|text| directives(text)).flat_map(|(options, _)| options);
        let options: Options = in_script.chain(self.typed.iter().cloned()).collect();

        let values = options.iter().filter_map(|(_, value)| value.as_ref());
        values.for_each(|value| system.protect(Path::new(&locate(&command.directory, value))));

        let mut job = command.clone();
        HostList::allocation_variables().for_each(|name| _ = job.environment.remove(name));
        let given = VARIABLES.iter().filter_map(|(name, option)| Some((*name, value(&options, option)?)));
        let given = given.chain([("SLURM_SUBMIT_DIR", command.directory.as_str())]);
        job.environment
            .extend(given.filter(|(_, value)| is_known(value)).map(|(name, it)| (name.to_owned(), it.to_owned())));
        job.directory = locate(&command.directory, value(&options, &["D", "chdir"]).unwrap_or("."));
        job.doubts.push(Doubt::new(Premise::Hosts, "Slurm has not chosen the job's nodes yet", None));
        if value(&options, &["export"]).is_some_and(|list| !list.to_uppercase().starts_with("ALL")) {
            job.doubts.push(Doubt::new(
                Premise::Environment,
                "with that --export, the job does not get this shell's variables",
                None,
            ));
        }
        if value(&options, &["d", "dependency"]).is_some() {
            job.doubts.push(Doubt::new(Premise::Files, "the job that it waits for may make its files", None));
        }
        let faults = match &text {
            Some(text) => (text.contains("\r\n").then_some(ScriptFault::WindowsLineEnds).into_iter())
                .chain(self.refusal(command, text, system))
                .chain(absent_folder(&options, &job, system))
                .collect(),
            None if is_known(name) && !self.operands.is_empty() && command.maker_of(name).is_none() => {
                vec![ScriptFault::Refused(format!("Unable to open file {name}"))]
            }
            None => Vec::new(),
        };
        let is_plain =
            !text.as_ref().is_some_and(|it| it.contains("hetjob")) && !options.iter().any(|(name, _)| name == ":");
        let most_nodes =
            value(&options, &["N", "nodes"]).and_then(|it| it.rsplit('-').next()?.parse().ok()).filter(|_| is_plain);
        let directives = directive_spans(name, text.as_deref().unwrap_or_default());
        let script = job.script.insert(Script {
            path: name.to_owned(),
            launch_line: None,
            faults: command.script.iter().flat_map(|outer| outer.faults.clone()).collect(),
            batch: Some(Batch { most_nodes, directives }),
        });
        script.add_faults(name, faults);

        // Slurm runs a copy of the script, in its spool directory.
        let arguments = [UNKNOWN.to_string()].into_iter().chain(self.operands.iter().skip(1).cloned());
        let script = text.and_then(|text| Some((shell_for(&text)?, text))).map(|(shell, text)| ShellScript {
            shell,
            name: name.to_owned(),
            text,
            arguments: arguments.collect(),
            is_executed: false,
            path: None,
        });
        (job, script)
    }

    /// sbatch is given the header alone, so that not even a site's wrapper that drops `--test-only` starts the job.
    fn refusal(&self, command: &Found, text: &str, system: &dyn System) -> Option<ScriptFault> {
        let sbatch = system.which(&command.words[0], command.environment.get("PATH").map(String::as_str))?;
        let word = |(name, value): &(String, Option<String>)| match (name.as_str(), value) {
            (":", _) => ": --test-only".split(' ').map(str::to_owned).collect(),
            ("wrap" | "wait" | "W", _) => Vec::new(),
            (_, None) => vec![format!("{}{name}", if name.len() == 1 { "-" } else { "--" })],
            (_, Some(value)) if name.len() == 1 => vec![format!("-{name}"), value.clone()],
            (_, Some(value)) => vec![format!("--{name}={value}")],
        };
        let options = Vec::from_iter(self.typed.iter().flat_map(word));
        options.iter().all(|it| is_known(it)).then_some(())?;
        // sbatch would read a list of nodes from a file that the header names.
        let mut named = directives(text).flat_map(|(options, _)| options).filter_map(|(_, value)| value);
        if named.any(|value| system.is_stream(Path::new(&locate(&command.directory, &value)))) {
            return None;
        }
        let stand_in = String::from_iter(header(text).chain(["true"]).map(|line| format!("{line}\n")));
        let arguments = Vec::from_iter(["--test-only"].into_iter().chain(options.iter().map(String::as_str)));
        let output = system.feed(&sbatch, &arguments, &[], &stand_in);
        let lines = output.stderr.lines().map(|line| line.trim_start_matches("sbatch: ").trim_start_matches("error: "));
        let said = Vec::from_iter(lines.filter(|line| !line.starts_with("Try ")).take(3)).join("; ");
        let is_refused = matches!(output.ending, Ending::Exited(1 | 255));
        if !is_refused || PASSING.iter().any(|it| said.contains(it)) {
            return None;
        }
        let said = without_words(&said, self.private_words(text));
        Some(ScriptFault::Refused(slurm::explain_refusal(&said, &[], system)))
    }

    /// The words of the request that may be secrets. sbatch repeats whatever it cannot read.
    fn private_words(&self, text: &str) -> Vec<String> {
        let mut words = Vec::new();
        for (options, strays) in directives(text).chain([(self.typed.clone(), Vec::new())]) {
            let private = options.into_iter().filter(|(name, _)| !PUBLIC.split_whitespace().any(|it| it == name));
            words.extend(private.filter_map(|(_, value)| value).chain(strays));
        }
        words
    }
}

/// Slurm makes it only from release 23.02 on.
fn absent_folder(options: &Options, job: &Found, system: &dyn System) -> Option<ScriptFault> {
    let files = [["o", "output"], ["e", "error"]].into_iter().filter_map(|names| value(options, &names));
    let mut folders = files.filter_map(|file| Some(file.rsplit_once('/')?.0)).filter(|it| !it.starts_with('/'));
    let is_absent =
        |folder: &str| !system.exists(Path::new(&locate(&job.directory, folder))) && job.maker_of(folder).is_none();
    let folder = folders.find(|it| !it.contains('%') && is_known(it) && is_absent(it))?;
    let version = system.ask(Path::new("sbatch"), &["--version"]);
    let is_old = ([1, 0, 0]..[23, 2, 0]).contains(&release(version.strip_prefix("slurm")?.split_whitespace().last()?));
    is_old.then(|| ScriptFault::NoOutputFolder(folder.to_owned()))
}
