//! Login shells that cannot run the code with which the launcher starts its daemon.

use crate::checks::context::{Context, Judged};
use crate::finding::{Fix, Severity};
use crate::mpi::{Failure, Preamble, Remedy};
use crate::snapshot::{Reached, Shell};
use crate::text::quote;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Language {
    Sh,
    Csh,
    Fish,
}

impl Language {
    fn of(path: &str) -> Self {
        match path.rsplit('/').next() {
            Some("csh" | "tcsh") => Self::Csh,
            Some("fish") => Self::Fish,
            _ => Self::Sh,
        }
    }
}

pub fn judge(context: &Context) -> Option<Judged> {
    let job = &context.snapshot.job;
    let preamble = context.model.preamble(job.launcher()?).filter(|_| !job.is_scheduler_launched())?;
    let (example, path) = match preamble.asks_for_shell {
        true => shells(context).next().map(|(host, shell)| (host, &shell.path)),
        false => context.launch().zip(job.settings.login_shell.as_ref()),
    }?;
    let written = match Language::of(path) {
        Language::Csh => Language::Csh,
        Language::Sh | Language::Fish => Language::Sh,
    };
    other_language(context, example, written).or_else(|| unset_variable(context, &preamble))
}

fn shells<'a>(context: &Context<'a>) -> impl Iterator<Item = (Reached<'a>, &'a Shell)> {
    context.snapshot.remotes().filter_map(|host| Some((host, host.machine.shell.as_ref()?)))
}

fn other_language(context: &Context, example: Reached, written: Language) -> Option<Judged> {
    let others = || shells(context).filter(|(_, shell)| Language::of(&shell.path) != written);
    let seen = others().map(|(host, shell)| (host.id, format!("your login shell is {}", shell.path)));
    let summary = |hosts: &str| format!("your shell on {hosts} cannot read the command that starts the daemon");
    let finding = context.about(Severity::Error, "ssh.startup-fails", summary, seen)?;
    let (name, shell) = if written == Language::Csh { ("csh", "/bin/tcsh") } else { ("sh", "/bin/bash") };
    let fix = Fix::run("for good, have one shell everywhere", format!("chsh -s {shell}")).on(&finding.hosts);
    let finding = finding
        .seen(format!("mpirun writes it for {name}, going by your account on {}", example.name()))
        .effect(context.model.symptom(Failure::Login))
        .fix(fix);
    let are_all = |language| shells(context).all(|(_, shell)| Language::of(&shell.path) == language);
    Some(finding.cured_by((are_all(Language::Sh) || are_all(Language::Csh)).then_some(Remedy::AskForShell)))
}

fn unset_variable(context: &Context, preamble: &Preamble) -> Option<Judged> {
    let strict = shells(context).filter(|(_, shell)| preamble.reads_unset && shell.refuses_unset);
    let seen = strict.filter_map(|(host, _)| {
        let is_unset = |name: &&str| !host.machine.environment.contains_key(*name);
        let name = ["LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"].into_iter().find(is_unset)?;
        Some((host.id, format!("mpirun's command reads {name}, which is not set")))
    });
    let summary = |hosts: &str| format!("a start-up file leaves `set -u` on in logins to {hosts}");
    let finding = context.about(Severity::Error, "ssh.startup-fails", summary, seen)?;
    let check = format!("ssh {} 'echo $-'", quote(finding.hosts.first()?));
    let finding = finding
        .effect(format!("\"unbound variable\", and {}", context.model.symptom(Failure::Login)))
        .fix(Fix::run("put `set +u` after it in your start-up files, until this prints no u", check));
    Some(finding.into())
}
