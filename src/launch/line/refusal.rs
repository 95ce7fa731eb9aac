//! Launch lines that the launcher turns down before it looks at any host.

use std::collections::HashSet;

use crate::job::{Family, Flavor, Installation, Job, Refusal, Settings};
use crate::launch::line::options::{LaunchLine, Syntax};
use crate::launch::line::values;
use crate::launch::starters::open_mpi_parameters::FORWARDED;

/// Each program of a `:` line has options of its own, so only a plain line is judged.
fn repeated(line: &LaunchLine, flavor: Flavor) -> Option<Refusal> {
    let once_only = |(option, values): &(String, Vec<String>)| match (flavor, option.as_str()) {
        (Flavor::OpenMpi4, "mca") => Some(format!("--mca {}", values.first()?)),
        (Flavor::OpenMpi5, "map-by" | "bind-to" | "rank-by") => Some(format!("--{option}")),
        (Flavor::OpenMpi4 | Flavor::OpenMpi5, _) => None,
        (_, "ppn" | "perhost") => Some("-ppn".to_owned()),
        (_, "n" | "np") if flavor != Flavor::Intel => Some("-n".to_owned()),
        _ => None,
    };
    let (mut seen, mut seen_whole) = (HashSet::new(), HashSet::new());
    // MPICH 4 minds only two values that differ.
    let is_new = |option: &_| !matches!(flavor, Flavor::MpichUcx | Flavor::MpichOfi) || seen_whole.insert(*option);
    let mut options = line.options.iter().filter(|_| line.programs == 1).filter(is_new).filter_map(once_only);
    options.find(|option| !seen.insert(option.clone())).map(Refusal::Repeated)
}

fn conflict(line: &LaunchLine, flavor: Flavor, settings: &Settings) -> Option<Refusal> {
    let forwards_twice = flavor == Flavor::OpenMpi4 && line.has(&["x"]) && settings.get(FORWARDED).is_some();
    let pairs = [
        (forwards_twice, ["-x", "mca_base_env_list"]),
        (line.has(&["oversubscribe"]) && line.has(&["nooversubscribe"]), ["--oversubscribe", "--nooversubscribe"]),
    ];
    pairs.into_iter().find(|(has_both, _)| *has_both).map(|(_, pair)| Refusal::Conflict(pair.map(str::to_owned)))
}

fn distance_without_device(line: &LaunchLine, flavor: Flavor, settings: &Settings) -> Option<Refusal> {
    let value = line.value(&["map-by"]).filter(|it| it.split(':').next() == Some("dist"))?;
    (flavor == Flavor::OpenMpi4 && settings.get("OMPI_MCA_rmaps_dist_device").is_none()).then(|| Refusal::BadValue {
        option: "map-by".to_owned(),
        value: value.to_owned(),
        advice: "name the device that the ranks should be near, with `--mca rmaps_dist_device NAME`".to_owned(),
    })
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
    let plain = has_range
        .then_some(Refusal::HostRange)
        .or((line.program.is_empty() && line.unsettled.is_empty()).then_some(Refusal::NoProgram));
    line.refusal.clone().or(plain).or_else(|| {
        let flavor = flavor.filter(|_| is_mpirun)?;
        values::refusal(line, flavor)
            .or_else(|| repeated(line, flavor))
            .or_else(|| conflict(line, flavor, settings))
            .or_else(|| distance_without_device(line, flavor, settings))
            .or_else(|| as_root(line, flavor, settings, is_root))
    })
}

/// The options that a mistyped one may have been meant to be.
pub fn known_options(job: &Job) -> impl Iterator<Item = &'static str> {
    super::options::known_options(Syntax::of_mpirun(job.mpi.as_ref().and_then(Installation::family)))
}

/// The policies that the job's launcher has for an option such as `bind-to`.
pub fn known_policies(job: &Job, option: &str) -> Option<Vec<&'static str>> {
    values::policies(job.flavor()?, option)
}
