//! Asking Slurm what it would make of a request. Nothing is submitted.

use std::path::Path;

use super::Submission;
use super::options::{Options, header};
use super::request::Offer;
use crate::base::process::Ending;
use crate::base::text::without_words;
use crate::job::hosts::expand;
use crate::job::{Environment, ScriptFault, Word};
use crate::launch::line::scripts::Found;
use crate::launch::shell::locate;
use crate::launch::system::{Call, Program};
use crate::launch::version::release;
use crate::launch::{System, slurm};

/// The options whose values a report may show.
const PUBLIC: &str = "A account C constraint c cpus-per-task D chdir e error G gpus gres J job-name M clusters mem \
    mem-per-cpu N nodes n ntasks ntasks-per-node o output p partition q qos reservation t time w nodelist x exclude";
/// The options that ask for something of which a cluster may have too little.
const DEMANDS: &str = "C constraint c cpus-per-task G gpus gpus-per-node gres mem mem-per-cpu mem-per-gpu N nodes n \
    ntasks ntasks-per-node p partition t time tmp w nodelist";
/// Each is one more question to the controller.
const MAX_DEMANDS_TRIED: usize = 8;
/// Complaints about the moment, and not about the request.
const PASSING: [&str; 3] = ["Required node not available", "are busy", "MaxSubmitJob"];
const UNREACHABLE: [&str; 4] = ["DNS SRV", "Unable to contact", "timed out", "authentication"];

pub enum Answer {
    Accepted(Option<Offer>),
    Refused(String),
    /// With the reason.
    None(String),
}

/// From "Job 7 to start at … using 8 processors on nodes n[1-2] in partition …".
fn offer_in(said: &str) -> Option<Offer> {
    let (cpus, rest) = said.split_once(" using ")?.1.split_once(" processors on ")?;
    let nodes = expand(rest.trim_start_matches("nodes ").split_whitespace().next()?).ok()?;
    Some(Offer { cpus: cpus.parse().ok()?, nodes: nodes.len() as u32 })
}

/// A site's submit filter may say much before Slurm does, so the last lines are kept.
fn complaint_in(said: &str) -> String {
    let lines = said.lines().map(|line| line.trim_start_matches("sbatch: ").trim_start_matches("error: ").trim());
    let lines = Vec::from_iter(lines.filter(|line| !line.starts_with("Try ") && line.contains(char::is_alphabetic)));
    lines[lines.len().saturating_sub(3)..].join("; ")
}

impl Submission {
    /// sbatch is given the header alone, so that not even a site's wrapper that drops `--test-only` starts the job.
    pub(super) fn dry_run(&self, command: &Found, text: &str, system: &dyn System) -> Answer {
        let Some(sbatch) = system.which(&command.words[0], command.environment.get("PATH").map(String::as_str)) else {
            return Answer::None("there is no sbatch on this machine".to_owned());
        };
        let typed = self.typed.words_without("wrap wait W Q quiet");
        // sbatch would read a list of nodes from a file that the header names.
        let mut named = self.options.0.iter().filter_map(|(_, value)| value.as_ref());
        if !typed.iter().all(Word::has_shape)
            || named.any(|it| system.is_stream(Path::new(&locate(&command.directory, it))))
        {
            return Answer::None("a part of the request is known only when it is submitted".to_owned());
        }
        let stand_in = String::from_iter(header(text).chain(["true"]).map(|line| format!("{line}\n")));
        let words = typed.iter().flat_map(|it| [it.as_str()].into_iter().chain((it == ":").then_some("--test-only")));
        let output = system.feed(&sbatch, &Vec::from_iter(["--test-only"].into_iter().chain(words)), &[], &stand_in);
        let said = without_words(&complaint_in(&output.stderr), self.private_words());
        let says = |signs: &[&str]| signs.iter().any(|sign| output.stderr.contains(sign));
        match output.ending {
            Ending::Exited(0) => Answer::Accepted(offer_in(&output.stderr)),
            Ending::Exited(1 | 255) if says(&PASSING) => Answer::Accepted(None),
            Ending::Exited(1 | 255) if !says(&UNREACHABLE) => {
                Answer::Refused(slurm::explain_refusal(&said, &[], system))
            }
            _ => Answer::None(format!("`sbatch --test-only` gave no answer: {said}")),
        }
    }

    /// The numbers of the header's lines without any one of which Slurm would accept the request that it has refused.
    pub(super) fn refused_lines(&self, command: &Found, text: &str, system: &dyn System) -> Vec<usize> {
        let demands = Vec::from_iter(DEMANDS.split_whitespace());
        let suspects = self.directives.iter().filter(|it| !it.is_late && it.options.has(&demands));
        let answers = suspects.take(MAX_DEMANDS_TRIED).map(|suspect| {
            let others = header(text).zip(1..).filter(|&(_, number)| number != suspect.span.line);
            let rest = String::from_iter(others.map(|(line, _)| format!("{line}\n")));
            (suspect.span.line, self.dry_run(command, &rest, system))
        });
        let answered = answers.take_while(|(_, answer)| !matches!(answer, Answer::None(_)));
        answered.filter(|(_, answer)| matches!(answer, Answer::Accepted(_))).map(|(line, _)| line).collect()
    }

    /// The words of the request that may be secrets. sbatch repeats whatever it cannot read.
    fn private_words(&self) -> Vec<String> {
        let private = self.options.0.iter().filter(|(name, _)| !PUBLIC.split_whitespace().any(|it| it == name));
        let strays = self.directives.iter().flat_map(|directive| &directive.strays);
        private.filter_map(|(_, value)| value.as_ref()).chain(strays).map(Word::to_string).collect()
    }
}

/// Slurm makes it only from release 23.02 on.
pub fn absent_folder(options: &Options, job: &Found, system: &dyn System) -> Option<ScriptFault> {
    let files = [["o", "output"], ["e", "error"]].into_iter().filter_map(|names| options.value(&names)?.known());
    let mut folders = files.filter_map(|file| Some(file.rsplit_once('/')?.0)).filter(|it| !it.starts_with('/'));
    let folder = folders.find(|folder| !folder.contains('%') && job.lacks(folder, system))?;
    let version = system.ask(Path::new("sbatch"), &["--version"]);
    let is_old = ([1, 0, 0]..[23, 2, 0]).contains(&release(version.strip_prefix("slurm")?.split_whitespace().last()?));
    is_old.then(|| ScriptFault::NoOutputFolder(folder.to_owned()))
}

/// Only a task prolog or a plugin can. Where the list of SPANK plugins cannot be read, one may.
pub fn sets_no_variables(system: &dyn System) -> bool {
    let said = system.ask(Path::new("scontrol"), &["show", "config"]);
    let parameters = slurm::parameters(&said);
    let value = |key: &str| parameters.get(key).copied().filter(|it| *it != "(null)");
    let Some(configuration) = value("SLURM_CONF").map(Path::new).filter(|path| system.exists(path)) else {
        return false;
    };
    let plugins = value("PlugStackConfig").map_or(configuration.with_file_name("plugstack.conf"), Into::into);
    let is_empty = |text: String| text.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#'));
    ["TaskProlog", "JobSubmitPlugins", "CliFilterPlugins"].iter().all(|key| value(key).is_none())
        && (!system.exists(&plugins) || system.read(&plugins).is_ok_and(is_empty))
}

/// Whether this machine is one of the nodes that a job with these options may get.
pub fn is_on_a_node(options: &Options, system: &dyn System) -> bool {
    let call = Call {
        program: Program::System("uname"),
        arguments: &["-n".to_owned()],
        environment: &Environment::new(),
        directory: "/",
        input: "",
    };
    let hostname = system.call(&call).stdout;
    let own = format!("--nodes={}", hostname.trim().split('.').next().unwrap_or_default());
    let partition = options.value(&["p", "partition"]).map(|name| format!("--partition={name}"));
    let arguments = Vec::from_iter(["--noheader", "--format=%N", &own].into_iter().chain(partition.as_deref()));
    !system.run(Path::new("sinfo"), &arguments, &[]).stdout.trim().is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slurms_own_words_are_kept_behind_a_talkative_filter() {
        let said = "sbatch: ----\nsbatch: Welcome\nsbatch: Rule one\nsbatch: Rule two\nsbatch: error: no account\n\
            allocation failure: Invalid account\n";
        assert_eq!(complaint_in(said), "Rule two; no account; allocation failure: Invalid account");
        let offer =
            offer_in("sbatch: Job 5 to start at 2027-01-02T14:27:49 using 8 processors on nodes a[1-2] in partition b");
        assert_eq!(offer.map(|it| (it.nodes, it.cpus)), Some((2, 8)));
    }
}
