//! Options and parameters that this MPI turns down, however sound the hosts are.

use crate::checks::context::{Context, Judged, distinct};
use crate::finding::{Finding, Fix, Severity};
use crate::hosts::Source;
use crate::mpi::launch_line::{Syntax, known_options};
use crate::mpi::refusal::{self, Refusal};
use crate::mpi::{Assignment, Family, Flavor, Remedy, Settings};
use crate::snapshot::{LAUNCH, Starter};
use crate::text::{list, shorten, suggestion};

const PROVIDERS: &str =
    "tcp sockets net udp shm sm2 verbs mlx ucx psm psm2 psm3 opx efa cxi gni usnic lnx lpp ofi_rxm ofi_rxd";
const STOPS: &str = "the launcher stops, and the job does not run";

pub fn refused(context: &Context) -> Option<Finding> {
    let job = &context.snapshot.job;
    let (title, flavor) = (job.mpi.as_ref().map_or("the launcher", |mpi| &mpi.title), context.model.flavor());
    let (summary, advice) = match job.refusal.as_ref()? {
        Refusal::UnknownOption(option) => {
            let name = option.trim_start_matches('-');
            let known =
                known_options(Syntax::of_mpirun(Some(flavor.family()))).filter(|it| *it != name && it.len() > 2);
            (format!("{title} has no option `{option}`"), format!("correct or remove it{}", suggestion(name, known)))
        }
        Refusal::ForeignOption(option) => (
            format!("`{option}` is another MPI's option, and the launcher is {title}"),
            "load the MPI that the line was written for, or use this one's option".to_owned(),
        ),
        Refusal::JoinedValue(option) => {
            (format!("{title} does not take `{option}=VALUE`"), "write a space in place of the `=`".to_owned())
        }
        Refusal::UnknownPolicy { option, policy } => (
            format!("{title} has no `--{option} {}`", shorten(policy, 40)),
            format!("choose from {}", list(&refusal::policies(job.flavor()?, option)?)),
        ),
        Refusal::RepeatedParameter(name) => {
            (format!("the launch line sets `--mca {name}` twice"), "keep one of the two".to_owned())
        }
        Refusal::HostRange => (
            format!("{title} does not expand a range of hosts"),
            "name each host, or add `--write-hostfile FILE` to this command, and launch with that file".to_owned(),
        ),
        Refusal::NoProgram => (
            "the launch line, or a line of its file, names no program".to_owned(),
            "add it; a shell variable that should hold it may be empty".to_owned(),
        ),
        Refusal::LongDash => (
            "an option starts with a long dash, so it is taken for the program".to_owned(),
            "retype it with `-`".to_owned(),
        ),
        Refusal::LineWithoutProgram => {
            (format!("{title} takes no comment or blank line in the file of `--app`"), "remove those lines".to_owned())
        }
        Refusal::NoOutputFolder(folder) => {
            (format!("the ranks' output is to go in {folder}, which does not exist"), "make that directory".to_owned())
        }
        Refusal::BySrun(said) => (format!("srun refuses the line: {said}"), "correct or remove that option".to_owned()),
        Refusal::AsRoot => {
            let finding = Finding::new(Severity::Error, "mpi.run-as-root", format!("{title} does not run as root"));
            return Some(finding.effect(STOPS).fix(Fix::advice("launch as another user, or add --allow-run-as-root")));
        }
    };
    Some(Finding::new(Severity::Error, "mpi.bad-option", summary).effect(STOPS).fix(Fix::advice(advice)))
}

/// srun may find the hosts free and take them, so it is not known that the job fails.
pub fn outside_slurm(context: &Context) -> Option<Judged> {
    let is_outside = context.snapshot.job.allocation.is_none() && context.snapshot.nodes.len() > 1;
    let variable = context.model.slurm_demand().filter(|_| is_outside)?;
    let finding =
        Finding::unknown("mpi.no-allocation", "mpirun is told to start through Slurm, outside any allocation")
            .seen_all(context.source_of(variable))
            .effect("the job fails, or waits in the queue; the logins that were checked are not the way that it takes");
    Some(context.without(finding, variable))
}

pub fn unallocated(context: &Context) -> Option<Finding> {
    let job = &context.snapshot.job;
    let is_open = job.placement.starter == Some(Starter::Srun) && job.hosts.source == Source::ThisMachine;
    let finding =
        Finding::unknown("mpi.no-allocation", "srun has yet to choose the hosts, so only this machine was checked")
            .effect("nothing is known of the hosts that the job will get")
            .fix(Fix::advice("run this inside `salloc`, or in the batch script before srun"));
    (is_open && job.refusal.is_none()).then_some(finding)
}

/// What is wrong with one of the lists of components, and the list mended; none to drop the setting.
pub struct Flaw {
    pub summary: String,
    mended: Option<String>,
}

pub fn flawed_components(context: &Context, settings: &Settings) -> Option<(&'static str, Flaw)> {
    if context.snapshot.job.flavor()?.family() != Family::OpenMpi {
        return context.model.provider_lists().iter().find_map(|&name| Some((name, absent_provider(settings, name)?)));
    }
    crate::mpi::COMPONENT_LISTS.into_iter().find_map(|(framework, variable)| {
        let value = settings.get(variable)?;
        let flaw = misplaced_caret(framework, value)
            .or_else(|| absent(context, framework, value))
            .or_else(|| too_few_collectives(framework, value));
        Some((variable, flaw.or_else(|| unusable_pml(context, settings, framework, value))?))
    })
}

pub fn components(context: &Context) -> Option<Judged> {
    let (variable, flaw) = flawed_components(context, &context.snapshot.job.settings)?;
    let finding = Finding::new(Severity::Error, "mpi.bad-component", flaw.summary)
        .seen_all(context.source_of(variable))
        .effect("every rank stops in MPI_Init");
    Some(match flaw.mended {
        Some(value) => finding.cured_by(Remedy::Exactly(Assignment::set(variable, value))),
        None => context.without(finding, variable),
    })
}

fn misplaced_caret(framework: &str, value: &str) -> Option<Flaw> {
    value.trim_start_matches('^').contains('^').then(|| {
        let kept = value.split(',').filter(|item| value.starts_with('^') || !item.starts_with('^'));
        let kept = kept.collect::<Vec<_>>().join(",").replace('^', "");
        Flaw {
            summary: format!("in a list of `{framework}` components, `^` may stand only at the start"),
            mended: Some(if value.starts_with('^') { format!("^{kept}") } else { kept }),
        }
    })
}

fn absent(context: &Context, framework: &str, value: &str) -> Option<Flaw> {
    let job = &context.snapshot.job;
    let build = job.settings.build.as_ref().filter(|build| !build.components.is_empty() && !value.starts_with('^'))?;
    // Where the launch host runs no rank, the others may have the library that it lacks.
    let may_load_elsewhere = context.snapshot.nodes[LAUNCH].listed.is_empty();
    let current_name = |item: &str| match (context.model.flavor(), framework, item.trim()) {
        (Flavor::OpenMpi4, "btl", "sm") => "vader".to_owned(),
        (.., name) => name.to_owned(),
    };
    let exists = |name: &str| {
        let is_alias = context.model.flavor() == Flavor::OpenMpi5 && (framework, name) == ("btl", "vader");
        let is_among = |known: &[String]| known.contains(&format!("{framework}:{name}"));
        is_alias || is_among(&build.components) || (may_load_elsewhere && is_among(&build.unloadable))
    };
    let items = || value.split(',').filter(|item| !item.is_empty());
    let lacking: Vec<String> = items().filter(|item| !exists(item)).map(|item| format!("`{item}`")).collect();
    let kept: Vec<String> = items().map(current_name).filter(|name| exists(name)).collect();
    // With no way left between hosts, Open MPI's own choice is better than the rest of the list.
    let is_enough = match framework {
        "btl" => kept.iter().any(|name| !["self", "vader", "sm"].contains(&name.as_str())),
        _ => too_few_collectives(framework, &kept.join(",")).is_none(),
    };
    let title = &job.mpi.as_ref()?.title;
    (!lacking.is_empty()).then(|| Flaw {
        summary: format!("{title} has no usable `{framework}` component {}", shorten(&list(&lacking), 100)),
        mended: (is_enough && !kept.is_empty()).then(|| kept.join(",")),
    })
}

fn too_few_collectives(framework: &str, value: &str) -> Option<Flaw> {
    let lacking = ["basic", "libnbc"].into_iter().find(|needed| !value.split(',').any(|item| item == *needed))?;
    (framework == "coll" && !value.starts_with('^')).then(|| Flaw {
        summary: format!("the list of `coll` components lacks `{lacking}`, which some operations need"),
        mended: None,
    })
}

/// One provider of the list is enough. A fabric's may be built in, so only `sockets` is sought among the files.
fn absent_provider(settings: &Settings, variable: &str) -> Option<Flaw> {
    let value = settings.get(variable).filter(|list| !list.starts_with('^'))?.to_lowercase();
    let is_gone = |name: &str| {
        name == "sockets" && !settings.providers.is_empty() && !settings.providers.iter().any(|it| it == name)
    };
    let exists = |name: &str| {
        PROVIDERS.split(' ').any(|it| it == name) && !is_gone(name) || settings.providers.iter().any(|it| it == name)
    };
    (!value.split([',', ';']).any(exists))
        .then(|| Flaw { summary: format!("libfabric has no provider `{}`", shorten(&value, 100)), mended: None })
}

/// Of a list of `pml` components only the first is ever tried.
fn unusable_pml(context: &Context, settings: &Settings, framework: &str, value: &str) -> Option<Flaw> {
    let job = &context.snapshot.job;
    let build = job.settings.build.as_ref().filter(|build| framework == "pml" && !build.components.is_empty())?;
    let plain = context.snapshot.workers().filter(|host| host.machine.fabric.is_empty() && !host.machine.has_gpu);
    let plain = distinct(plain.map(|host| host.id));
    // Since 4.1.1 UCX is used over TCP only on request.
    let version = job.launcher()?.version.as_ref()?;
    let spares_tcp = version.series() >= (4, 1) && version.number != "4.1.0";
    let is_requested = settings.any(&["OMPI_MCA_pml_ucx_tls", "OMPI_MCA_opal_common_ucx_tls"]).is_some();
    let summary = match value.split(',').next()? {
        "cm" if !build.components.iter().chain(&build.unloadable).any(|it| it.starts_with("mtl:")) => {
            "`pml cm` needs an `mtl` component, and this build has none".to_owned()
        }
        "ucx" if spares_tcp && !is_requested && plain.len() == context.snapshot.workers().count() => {
            format!("`pml ucx` needs an RDMA port, and none is active on {}", context.names(&plain))
        }
        _ => return None,
    };
    Some(Flaw { summary, mended: None })
}
