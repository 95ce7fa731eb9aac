//! A line of `sbatch` or `qsub`, with the header of its script. Nothing is ever submitted from here.

mod dry_run;
pub mod fit;
pub mod options;
pub mod request;
pub mod trial;

use std::path::Path;

use self::dry_run::Answer;
use self::options::{Directive, Options};
use self::request::Request;
use super::System;
use super::line::command::file_name;
use super::line::scripts::{Found, ShellScript, shell_for};
use super::shell::files::{Made, Use};
use super::shell::{self, locate};
use crate::base::span::Span;
use crate::job::hosts::{HostList, Scheduler};
use crate::job::{Batch, Doubt, Mistake, MistakeKind, Premise, Remainder, Script, ScriptFault, Sequel, Word};

/// What a job keeps of this shell's variables even where it is given none.
const OF_A_LOGIN: [&str; 6] = ["HOME", "USER", "LOGNAME", "SHELL", "LANG", "SLURM_CONF"];
/// The scheduler runs a copy of the script, in a folder that holds nothing else.
pub const SPOOL: &str = "/var/spool/job";

pub struct Submission {
    scheduler: Scheduler,
    /// Those of the command line.
    typed: Options,
    /// Those of the header, and then those of the command line.
    options: Options,
    directives: Vec<Directive>,
    /// The script's path and arguments.
    operands: Vec<Word>,
    text: Option<String>,
}

impl Submission {
    pub fn of(command: &Found, system: &dyn System) -> Option<Self> {
        let (first, arguments) = command.words.split_first()?;
        let scheduler = match file_name(first) {
            "sbatch" => Scheduler::Slurm,
            "qsub" => Scheduler::Pbs,
            _ => return None,
        };
        let (typed, operands) = Options::read(arguments, scheduler);
        let wrapped = typed.value(&["wrap"]).filter(|it| it.has_shape()).map(|text| format!("#!/bin/sh\n{text}"));
        let text = wrapped.or_else(|| command.text_of(operands.first()?, system));
        let name = operands.first().map_or("--wrap", Word::as_str);
        let directives = options::directives(name, text.as_deref().unwrap_or_default(), scheduler);
        // Grid Engine has a `qsub` too.
        if scheduler == Scheduler::Pbs && directives.is_empty() {
            return None;
        }
        let in_header = directives.iter().filter(|it| !it.is_late).flat_map(|it| &it.options.0);
        let mut options = Options(in_header.chain(&typed.0).cloned().collect());
        options.0.extend(text.as_ref().filter(|it| it.contains("#SBATCH hetjob")).map(|_| (":".to_owned(), None)));
        Some(Self { scheduler, typed, options, directives, operands, text })
    }

    fn name(&self) -> &str {
        self.operands.first().map_or("--wrap", Word::as_str)
    }

    /// What the job starts in, and its script if that is one for a shell.
    pub fn start(&self, command: &Found, system: &dyn System) -> (Found, Option<ShellScript>) {
        let (name, mut job) = (self.name(), command.clone());
        let values = self.options.0.iter().filter_map(|(_, value)| value.as_ref());
        values.for_each(|value| system.protect(Path::new(&locate(&command.directory, value))));
        let is_login = self.keep_exported(&mut job);
        let (mut request, mut faults) = match self.scheduler {
            Scheduler::Pbs => (self.start_under_pbs(&mut job), Vec::new()),
            _ => self.start_under_slurm(command, &mut job, system),
        };
        if let Some(name) = self.folder_of_site(&job) {
            request.gets_no_variables = self.scheduler == Scheduler::Slurm && dry_run::sets_no_variables(system);
            if !request.gets_no_variables {
                request.remainders.push(Remainder::Other(format!("whether the site sets ${name}")));
            }
        }
        let first_task = ["SLURM_ARRAY_TASK_ID", "PBS_ARRAY_INDEX"].iter().find_map(|name| job.exported.get(*name));
        request
            .remainders
            .extend(first_task.map(|task| Remainder::Other(format!("the array's tasks other than {task}"))));
        let is_refused = faults.iter().any(|fault| matches!(fault, ScriptFault::Refused(_)));
        let refused_lines = self.text.as_ref().filter(|_| is_refused).map(|it| self.refused_lines(command, it, system));
        let header = Span::in_script(name, 1, "");
        job.files.change(&Word::example(SPOOL), Made::Folder, &header);
        if self.options.has(&["dependency"]) || (self.scheduler == Scheduler::Slurm && self.options.has(&["d"])) {
            job.files.allow_for(Use::Program, &header);
        }
        match &self.text {
            Some(text) if text.contains("\r\n") => faults.insert(0, ScriptFault::WindowsLineEnds),
            Some(text) if shell_for(text).is_some() => {}
            Some(_) => job.doubts.push(Doubt::new(Premise::Line, "only a script for sh or bash is followed", None)),
            None if self.operands.first().is_some_and(|it| it.is_known() && command.lacks(it, system)) => {
                faults.push(ScriptFault::Refused(format!("Unable to open file {name}")));
            }
            None => job.doubts.push(Doubt::new(Premise::Line, "the job's script could not be read", None)),
        }
        let (late, read): (Vec<&Directive>, _) = self.directives.iter().partition(|directive| directive.is_late);
        job.mistakes
            .extend(late.first().map(|it| Mistake::new(MistakeKind::LateDirective, it.span.clone(), Sequel::GoesOn)));
        let mut spans = Vec::from_iter(read.iter().map(|it| it.span.clone()));
        for span in spans.iter_mut().filter(|span| refused_lines.as_ref().is_some_and(|it| it.contains(&span.line))) {
            span.label = "without this line, Slurm accepts the job".to_owned();
        }
        let script = job.script.insert(Script {
            path: name.to_owned(),
            launch_line: None,
            faults: command.script.iter().flat_map(|outer| outer.faults.clone()).collect(),
            batch: Some(Batch { most_nodes: request.most_nodes, directives: spans }),
        });
        script.add_faults(name, faults);
        (job.request, job.submitted_from) = (Some(request), command.directory.clone());
        job.settle(system);

        let arguments =
            [Word::example(format!("{SPOOL}/script"))].into_iter().chain(self.operands.iter().skip(1).cloned());
        let script = self.text.clone().and_then(|text| Some((shell_for(&text)?, text))).map(|(mut shell, text)| {
            shell.extend(is_login.then(|| "-l".to_owned()));
            ShellScript {
                shell,
                name: name.to_owned(),
                text,
                arguments: arguments.collect(),
                is_executed: false,
                path: None,
            }
        });
        (job, script)
    }

    /// A variable such as `SCRATCH` that the script uses, and that neither it nor this shell sets.
    fn folder_of_site(&self, job: &Found) -> Option<&str> {
        let text = self.text.as_deref()?;
        let uses =
            text.lines().filter(|line| !line.trim_start().starts_with('#')).flat_map(|line| line.split('$').skip(1));
        let mut names = uses
            .filter_map(|rest| rest.trim_start_matches('{').split(|c: char| !c.is_alphanumeric() && c != '_').next());
        let is_set =
            |name: &str| name == "TMPDIR" || job.exported.contains_key(name) || text.contains(&format!("{name}="));
        names.find(|name| shell::names_job_folder(name) && !is_set(name))
    }

    /// Returns whether the job starts from a login's variables, and not from this shell's.
    fn keep_exported(&self, job: &mut Found) -> bool {
        let is_pbs = self.scheduler == Scheduler::Pbs;
        let list = self.options.value(&[if is_pbs { "v" } else { "export" }]);
        let items = Vec::from_iter(list.iter().flat_map(|list| list.split(',').map(|item| list.part(item))));
        let keeps_all = match is_pbs {
            true => self.options.has(&["V"]),
            false => list.is_none() || items.iter().any(|it| it.eq_ignore_ascii_case("all")),
        };
        HostList::allocation_variables().for_each(|name| _ = job.exported.remove(name));
        // The scheduler or its prolog gives the job a temporary folder of its own.
        job.exported.retain(|name, _| !name.starts_with("SLURM_STEP") && name != "TMPDIR");
        if !keeps_all {
            job.exported
                .retain(|name, _| OF_A_LOGIN.contains(&name.as_str()) || items.iter().any(|it| it == name.as_str()));
            job.exported.entry("PATH".to_owned()).or_insert("/usr/local/bin:/usr/bin:/bin".into());
            job.exported.extend(list.filter(|_| !is_pbs).map(|list| ("SLURM_EXPORT_ENV".to_owned(), list.clone())));
        }
        let given =
            items.iter().filter_map(|item| item.split_once('=').map(|(name, it)| (name.to_owned(), item.part(it))));
        job.exported.extend(given);
        // Slurm asks a login for its variables, and PBS starts the script from one.
        is_pbs || !keeps_all
    }

    fn start_under_slurm(&self, command: &Found, job: &mut Found, system: &dyn System) -> (Request, Vec<ScriptFault>) {
        let (mut request, mut faults) = (Request::of_slurm(&self.options), Vec::new());
        match self.text.as_ref().map(|text| self.dry_run(command, text, system)) {
            Some(Answer::Accepted(offer)) => request.offer = offer,
            Some(Answer::Refused(said)) => faults.push(ScriptFault::Refused(said)),
            Some(Answer::None(why)) => job.doubts.push(Doubt::new(Premise::Ranks, why, None)),
            None => {}
        }
        request.is_on_a_node = dry_run::is_on_a_node(&self.options, system);
        for (name, value) in request.slurm_variables(&self.options, file_name(self.name()), &command.place) {
            match value {
                Some(value) => job.exported.insert(name.to_owned(), value),
                None => job.exported.remove(name),
            };
        }
        job.place = shell::place(&command.place, self.options.value(&["D", "chdir"]).unwrap_or(&".".into()));
        faults.extend(dry_run::absent_folder(&self.options, job, system));
        (request, faults)
    }

    fn start_under_pbs(&self, job: &mut Found) -> Request {
        let request = Request::of_pbs(&self.options);
        let (variables, nodes) = request.pbs_variables(&self.options, file_name(self.name()), &job.place);
        job.files.change(&variables["PBS_NODEFILE"], Made::File(nodes), &Span::in_script(self.name(), 1, ""));
        job.exported.extend(variables);
        // A job of PBS starts in the user's home.
        let start = self.options.value(&["d", "w"]).or(job.exported.get("HOME"));
        job.place = shell::place(&job.place, start.unwrap_or(&Word::unknown()));
        request
    }
}

/// That of an `srun` which has no allocation, and so would ask for one.
pub fn request_of_srun(options: &[(String, Vec<String>)], system: &dyn System) -> Request {
    let options = Options(
        options.iter().map(|(name, values)| (name.clone(), values.first().map(|it| it.as_str().into()))).collect(),
    );
    Request { is_on_a_node: dry_run::is_on_a_node(&options, system), ..Request::of_slurm(&options) }
}
