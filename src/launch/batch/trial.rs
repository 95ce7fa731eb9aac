//! A copy of a batch job's request that is cut down for a trial.

use super::Submission;
use super::request::gpus_in;
use crate::job::Word;
use crate::job::hosts::Scheduler;
use crate::launch::System;
use crate::launch::line::scripts::{Found, shell_for};

const MOST_NODES: u32 = 2;
pub const MINUTES: u32 = 5;
/// They write the user's files, send mail, tie the job to others or delay it, or are replaced below.
const DROPPED: &str = "a array b begin bb bbf d dependency deadline e error H hold i input J job-name mail-type \
    mail-user N nodes n ntasks G gpus o output open-mode parsable Q quiet requeue signal t time time-min test-only W \
    wait wrap profile w nodelist switches segment";

pub struct Trial {
    pub nodes: u32,
    /// Whether the real job has more.
    pub is_cut: bool,
    pub options: Vec<String>,
    /// What the real job would have, and this one lacks.
    pub variables: Vec<(&'static str, String)>,
    /// The words that have a shell run the script.
    pub command: Vec<String>,
}

impl Submission {
    /// The error says why there can be none.
    pub fn trial(&self, command: &Found, system: &dyn System) -> Result<Trial, &'static str> {
        let real = self.start(command, system).0.request.unwrap_or_default();
        let shell = self.text.as_deref().and_then(shell_for).ok_or("its script is not one for sh or bash")?;
        if self.scheduler != Scheduler::Slurm || self.options.has(&[":", "M", "clusters"]) {
            return Err("only a plain job of this cluster's Slurm can be tried");
        }
        let (whole, mut options) = (real.likely_nodes(), Word::texts(&self.options.words_without(DROPPED)));
        let nodes = whole.min(MOST_NODES);
        let cut = |total: u32| if whole == nodes { total } else { total.div_ceil(whole) * nodes };
        let listed = self.options.value(&["w", "nodelist"]).and_then(|list| crate::job::hosts::expand(list).ok());
        options.extend([format!("--nodes={nodes}"), format!("--time={MINUTES}"), "--no-requeue".to_owned()]);
        options
            .extend(listed.map(|names| format!("--nodelist={}", names[..names.len().min(nodes as usize)].join(","))));
        options.extend(self.options.number(&["n", "ntasks"]).map(|tasks| format!("--ntasks={}", cut(tasks))));
        options.extend(self.options.value(&["G", "gpus"]).and_then(|list| {
            let kind = list.rsplit_once(':').map_or(String::new(), |(kind, _)| format!("{kind}:"));
            Some(format!("--gpus={kind}{}", cut(gpus_in(list)?)))
        }));
        let variables =
            real.slurm_variables(&self.options, crate::launch::line::command::file_name(self.name()), &Word::default());
        let variables =
            variables.into_iter().filter(|(name, _)| name.starts_with("SLURM_ARRAY") || *name == "SLURM_JOB_NAME");
        let script = match self.typed.value(&["wrap"]) {
            Some(text) => vec!["-c".to_owned(), text.to_string()],
            None => Word::texts(&self.operands),
        };
        Ok(Trial {
            nodes,
            is_cut: nodes < whole,
            options,
            variables: variables.filter_map(|(name, value)| Some((name, value?.to_string()))).collect(),
            command: [shell, script].concat(),
        })
    }
}
