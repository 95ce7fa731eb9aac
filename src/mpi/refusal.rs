//! Launch lines that the launcher turns down before it looks at any host.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::launch_line::{LaunchLine, Syntax};
use super::{Family, Flavor, Settings};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    /// As typed, without its value.
    UnknownOption(String),
    /// It belongs to the other family of launchers.
    ForeignOption(String),
    /// The option exists, but not as `--option=value`.
    JoinedValue(String),
    UnknownPolicy {
        option: String,
        policy: String,
    },
    RepeatedParameter(String),
    /// Such as `node[1-4]`, which only Slurm and clustercheck expand.
    HostRange,
    NoProgram,
    AsRoot,
    /// As pasted from a document, in place of a hyphen.
    LongDash,
    /// A comment or a blank line, in the file of `--app`.
    LineWithoutProgram,
    NoOutputFolder(String),
    /// What srun said of an option.
    BySrun(String),
}

/// Whether `word` is a policy of `--bind-to`, `--map-by` or `--rank-by`.
type Reading = fn(word: &str, policy: &str) -> bool;

/// The policies that a launcher has for an option. None where it takes any word.
pub fn policies(flavor: Flavor, option: &str) -> Option<Vec<&'static str>> {
    let (own, objects) = match (flavor, option) {
        (Flavor::OpenMpi4, "bind-to") => ("none socket board cpu-list cpulist", true),
        (Flavor::OpenMpi4, "map-by") => ("slot node socket seq ppr dist", true),
        (Flavor::OpenMpi4, "rank-by") => ("slot node socket board", true),
        (Flavor::OpenMpi5, "bind-to") => ("none package socket", true),
        (Flavor::OpenMpi5, "map-by") => ("slot node package socket seq ppr rankfile pe-list likwid", true),
        (Flavor::OpenMpi5, "rank-by") => ("slot node fill span", false),
        (_, "bind-to") if flavor.family() == Family::Mpich => ("none rr socket", true),
        _ => return None,
    };
    let objects = "core hwthread numa l1cache l2cache l3cache".split(' ').filter(|_| objects);
    Some(own.split(' ').chain(objects).collect())
}

fn accepts(flavor: Flavor, option: &str, word: &str) -> bool {
    let Some(policies) = policies(flavor, option) else { return true };
    let lower = word.to_lowercase();
    let is_any = |reads: Reading| policies.iter().any(|policy| reads(&lower, policy));
    match (flavor, option) {
        (Flavor::OpenMpi4, "bind-to") => is_any(|word, policy| word == policy),
        (Flavor::OpenMpi4, _) => is_any(|word, policy| policy.starts_with(word)),
        (Flavor::OpenMpi5, _) => is_any(|word, policy| policy.starts_with(word) || word.starts_with(policy)),
        // Hydra takes every name that hwloc has, so only a plural or a capital is sure to be wrong.
        _ => policies.contains(&word) || !is_any(|word, policy| word.trim_end_matches('s') == policy),
    }
}

fn unknown_policy(line: &LaunchLine, flavor: Flavor) -> Option<Refusal> {
    line.options.iter().find_map(|(option, values)| {
        let word = values.first()?.split([':', ',']).next()?;
        // Modifiers may stand alone, and a rankfile has a check of its own.
        let is_judged = !word.is_empty() && !word.contains('=') && !word.eq_ignore_ascii_case("rankfile");
        (is_judged && !accepts(flavor, option, word))
            .then(|| Refusal::UnknownPolicy { option: option.clone(), policy: word.to_owned() })
    })
}

/// Each program of a `:` line has parameters of its own, so only a plain line is judged.
fn repeated_parameter(line: &LaunchLine, flavor: Flavor) -> Option<Refusal> {
    (flavor == Flavor::OpenMpi4 && line.programs == 1).then_some(())?;
    let mut names = line.options.iter().filter(|(option, _)| option == "mca").filter_map(|(_, values)| values.first());
    let mut seen = HashSet::new();
    names.find(|name| !seen.insert(*name)).cloned().map(Refusal::RepeatedParameter)
}

fn as_root(line: &LaunchLine, flavor: Flavor, settings: &Settings, is_root: bool) -> Option<Refusal> {
    let is_set = |name: String| settings.get(&name) == Some("1");
    let allows = |prefix: &&str| ["", "_CONFIRM"].iter().all(|end| is_set(format!("{prefix}_ALLOW_RUN_AS_ROOT{end}")));
    let is_allowed = line.has(&["allow-run-as-root"]) || ["OMPI", "PRTE"].iter().any(allows);
    (is_root && flavor.family() == Family::OpenMpi && !is_allowed).then_some(Refusal::AsRoot)
}

/// The first reason.
pub fn find(
    line: &LaunchLine,
    syntax: Syntax,
    flavor: Option<Flavor>,
    settings: &Settings,
    is_root: bool,
) -> Option<Refusal> {
    let is_mpirun = syntax != Syntax::Srun;
    let has_range = is_mpirun && line.hosts.as_ref().is_some_and(|list| list.contains('[') && !list.contains("::"));
    let plain = has_range.then_some(Refusal::HostRange).or(line.program.is_empty().then_some(Refusal::NoProgram));
    line.refusal.clone().or(plain).or_else(|| {
        let flavor = flavor.filter(|_| is_mpirun)?;
        (unknown_policy(line, flavor).or_else(|| repeated_parameter(line, flavor)))
            .or_else(|| as_root(line, flavor, settings, is_root))
    })
}
