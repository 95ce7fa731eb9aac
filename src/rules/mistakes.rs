//! The mistakes that reading a script or a line has found. They need no host, and no rehearsal overrules them.

use crate::base::text::{operand, quote};
use crate::facts::Snapshot;
use crate::job::{Absent, Job, Mistake, MistakeKind, Sequel, Severity};
use crate::rules::Code;
use crate::rules::finding::{Finding, Fix};

/// What a launch lacks because its set-up has failed.
const AFTER_SET_UP: [Code; 7] = [
    Code::MpiNotFound,
    Code::MpiWrongLibrary,
    Code::PathsLibraryMissing,
    Code::PlacementNoPmi,
    Code::PythonModuleMissing,
    Code::PythonMpiNotLoaded,
    Code::PythonUnchecked,
];

pub fn findings(snapshot: &Snapshot) -> Vec<Finding> {
    let all = snapshot.job.outlook.mistakes.iter().map(|mistake| finding(&snapshot.job, mistake));
    all.filter(|finding| snapshot.areas.includes(finding.area())).collect()
}

/// Puts them before the `others`. One after which the script goes on is an error if the launch then lacks something.
pub fn ahead_of(mut own: Vec<Finding>, mut others: Vec<Finding>, job: &Job) -> Vec<Finding> {
    let is_alarm = |it: &Finding| it.severity == Severity::Error || it.inconclusive;
    let is_lack =
        |it: &Finding| ["paths", "python"].contains(&it.area()) || AFTER_SET_UP.iter().any(|code| it.code == *code);
    let is_on_path = |it: &Finding| it.code == Code::PathsMissing && it.subject.is_none();
    let has_lack = own.iter().chain(&others).any(|it| it.severity == Severity::Error && is_lack(it));
    let is_set_up = |it: &Finding| it.code.built_in().is_some_and(Code::is_of_set_up);
    let comes_first = |it: &Finding| {
        let mut mistakes = job.outlook.mistakes.iter();
        mistakes.any(|mistake| {
            mistake.sequel == Sequel::GoesOn && mistake.span.as_ref().is_some_and(|span| it.spans.contains(span))
        })
    };
    for finding in own
        .iter_mut()
        .filter(|it| has_lack && (is_set_up(it) || it.code == Code::ScriptCommandFails) && comes_first(it))
    {
        finding.severity = Severity::Error;
        "the script goes on, and the launch then lacks what it needs".clone_into(&mut finding.effect);
    }
    if let Some(set_up) = own.iter_mut().find(|it| is_set_up(it) && it.severity == Severity::Error) {
        set_up.fixes.push(Fix::advice("then check again, because the rest of the job depends on this line"));
        others.retain(|it| !(is_alarm(it) && (is_on_path(it) || AFTER_SET_UP.iter().any(|code| it.code == *code))));
    }
    // A program that only may be missing leaves the same doubt on the set-up that should have given it.
    if let Some(set_up) = own.iter_mut().find(|it| is_set_up(it) && it.severity != Severity::Error && comes_first(it)) {
        set_up.inconclusive |= others.extract_if(.., |it| it.inconclusive && is_on_path(it)).count() > 0;
    }
    // A value that the launcher cannot use leads the models of the meeting astray.
    if own.iter().any(|it| it.area() == "torch" && is_alarm(it)) {
        others.retain(|it| {
            ![Code::TorchEndpoint, Code::TorchNodeRank, Code::TorchUnchecked, Code::DnsUnresolvable]
                .iter()
                .any(|code| it.code == *code && it.hosts.is_empty())
        });
    }
    own.extend(others);
    own
}

fn correct(absent: &Absent, otherwise: &str) -> Fix {
    match &absent.near {
        Some(near) => Fix::advice(format!("did you mean `{near}`?")).tentative(),
        None => Fix::advice(otherwise),
    }
}

fn finding(job: &Job, mistake: &Mistake) -> Finding {
    let severity = if mistake.sequel == Sequel::Fails { Severity::Error } else { Severity::Warning };
    let (code, effect) = match mistake.sequel {
        Sequel::Fails | Sequel::MayFail => (Code::ScriptStops, "the job's work is not started, or fails"),
        Sequel::GoesOn => (Code::ScriptCommandFails, "the script prints an error and goes on without that step"),
        Sequel::IsDone => (Code::ScriptCommandFails, "the script fails there, after the job's work is done"),
    };
    let new = |code: Code, effect: &str| Finding {
        inconclusive: mistake.sequel == Sequel::MayFail,
        ..Finding::new(severity, code, mistake.kind.summary()).effect(effect).at(mistake
            .spelt_at
            .iter()
            .chain(&mistake.span)
            .cloned())
    };
    let in_script = new(code, effect);
    let advice = |text: &str| Fix::advice(text);
    match &mistake.kind {
        MistakeKind::Syntax(said) => in_script
            .seen(format!("bash says: {said}"))
            .fix(advice("look for a quote, a bracket, a `fi` or a `done` that is missing there or above")),
        MistakeKind::NoCommand(command) if command.name.starts_with('-') => in_script
            .seen("the line above does not go on into this one")
            .fix(advice("end the line above with `\\`, and put nothing after that, not even a space")),
        MistakeKind::NoCommand(command) => {
            in_script.fix(correct(command, "correct the name, or load its module above that line"))
        }
        MistakeKind::NotExecutable(path) => {
            in_script.fix(Fix::run("make it executable", format!("chmod +x {}", quote(&operand(path)))))
        }
        MistakeKind::NoFolder(folder) => {
            in_script.fix(correct(folder, "correct the path, or make the folder with `mkdir -p` above that line"))
        }
        MistakeKind::NoFile(file) => in_script.fix(correct(file, "correct the path, or put the file there")),
        MistakeKind::NoVariable(variable) => new(code, "the shell puts nothing in its place")
            .fix(correct(variable, "set it above that line, or correct its name")),
        MistakeKind::NoOutputFolder(folder) => {
            in_script.fix(advice(&format!("above that line, add `mkdir -p {}`", quote(&operand(folder)))))
        }
        MistakeKind::Unwritable(_) => {
            in_script.fix(advice("use a folder of your own. If a variable starts the path, see that it is set"))
        }
        MistakeKind::FolderExists(_) => in_script.fix(advice("write `mkdir -p`, which accepts a folder that exists")),
        MistakeKind::SpacedAssignment => {
            in_script.fix(advice("write `NAME=value`, with no space on either side of the `=`"))
        }
        MistakeKind::NoModule(module) => new(Code::ScriptNoModule, "the job runs without what that module gives")
            .fixes(module.near.is_some().then(|| correct(module, "")))
            .fix(Fix::run("see which modules there are", "module avail")),
        MistakeKind::SetUpFails { tool, said } => {
            new(Code::ScriptSetUpFails, "the job runs without that environment").seen(format!("it says: {said}")).fix(
                advice(&format!("correct that line. To try it quickly, type the same `{tool}` command in your shell")),
            )
        }
        MistakeKind::NotInitialised { tool, file } => {
            new(Code::ScriptSetUpFails, "that line fails, so the job runs without what it should set up")
                .seen(format!("`{tool}` must be set up in each shell, and the script's shell has not done that"))
                .fix(advice(&match file {
                    Some(file) => format!("above that line, add `source {}`", quote(file)),
                    None => "start the script with the line `#!/bin/bash -l`".to_owned(),
                }))
        }
        MistakeKind::LateDirective => {
            new(Code::ScriptLateDirective, "the job gets the default nodes, tasks and time instead")
                .fix(advice("move these lines up, to just below the script's first line"))
        }
        MistakeKind::NoLauncher { .. } => {
            new(Code::ScriptNoLauncher, "the other nodes stay idle, and you are charged for them").fix(advice(
                "for an MPI program, put `srun` or `mpirun` in front of it; for any other, ask for one node",
            ))
        }
        MistakeKind::TooManyRanks { .. } => {
            let (code, effect) = match mistake.sequel {
                Sequel::GoesOn => {
                    (Code::PlacementOversubscribed, "the ranks share CPUs, and the job runs many times more slowly")
                }
                _ => (Code::PlacementTooFewSlots, "the launcher refuses to start"),
            };
            new(code, effect)
                .at(counting_directives(job))
                .fix(advice("leave the number out of the launch line, so that it follows the request; or ask for more"))
        }
        MistakeKind::OnOwnDisk(_) => new(Code::PathsNotShared, "the ranks on the other nodes do not find it")
            .fix(advice("work in a folder that all nodes share, or copy the files to every node with `sbcast`")),
        MistakeKind::NoInput { file, .. } => {
            new(Code::PathsMissing, "the program stops, or its other ranks wait until the job's time is up")
                .fix(correct(file, "correct the name, or put the file there"))
        }
        MistakeKind::RanksDoNotFit { rule, .. } => new(Code::PlacementWrongCount, "the program stops as it starts")
            .seen(rule)
            .at(counting_directives(job))
            .fix(advice("change the number of ranks, or that setting")),
        MistakeKind::BadTorchValue { value, .. } => {
            new(Code::TorchBadValue, "the launcher stops, or the hosts never meet").fix(advice(match () {
                () if value.contains('$') => {
                    "no shell is there to expand the variable. Write `srun bash -c '…'` around the command"
                }
                () if value.is_empty() || value.starts_with(['-', ':']) || value.ends_with(':') => {
                    "write the missing part. If a variable stands there, it is empty, so set it before that line"
                }
                () => "give one host: `$(scontrol show hostnames \"$SLURM_JOB_NODELIST\" | head -n 1)`",
            }))
        }
        MistakeKind::TorchVariableUnset(name) => {
            new(Code::TorchNotLaunched, "unless the script sets it, the job stops, or each task runs alone").fix(
                advice(if name.starts_with("MASTER") {
                    "export MASTER_ADDR and MASTER_PORT above the launch line; the first node's name is the address"
                } else {
                    "start the script with `srun torchrun …`, which sets it"
                }),
            )
        }
        MistakeKind::NotExported(name) => new(Code::TorchNotLaunched, "the tasks do not get it, and PyTorch stops")
            .fix(advice(&format!("write `export {name}=…`"))),
        MistakeKind::TorchRankShared => new(
            Code::TorchNodeRank,
            "unless the script sets it again, the tasks wait for each other until they time out",
        )
        .seen("the batch script runs once, so `$SLURM_PROCID` is 0 there")
        .fix(advice("set it in each task: `srun bash -c 'RANK=$SLURM_PROCID python …'`, in single quotes")),
        MistakeKind::LightningDisagrees { .. } => {
            new(Code::TorchNodeCount, "unless the script chooses otherwise as it runs, Lightning stops")
                .at(counting_directives(job))
                .fix(advice("give `--nodes` and `--ntasks-per-node` the same numbers as `num_nodes` and `devices`"))
        }
    }
}

/// The lines of the header that say how many nodes and tasks the job gets.
fn counting_directives(job: &Job) -> impl Iterator<Item = crate::base::span::Span> {
    let all = job.script.iter().flat_map(|script| &script.batch).flat_map(|batch| &batch.directives);
    all.filter(|span| {
        ["-N", "-n", "-c", "-l", "--nodes", "--ntasks", "--ntasks-per-node", "--cpus-per-task"]
            .contains(&span.text.as_str())
    })
    .cloned()
}
