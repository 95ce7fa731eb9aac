//! Choices of Open MPI's components, MPICH's netmod or libfabric's provider that leave the job nothing to work with.

use super::{Launch, Setup};
use crate::base::text::{list, shorten};
use crate::facts::{LAUNCH, Snapshot};
use crate::job::hosts::fold;
use crate::job::variables::NETMOD;
use crate::job::{Assignment, Family, Flavor, admits};
use crate::launch::Flaw;
use crate::launch::releases::Quirk;

/// The frameworks whose components job scripts choose by name, and the variable that lists them.
const COMPONENT_LISTS: [(&str, &str); 5] = [
    ("pml", "OMPI_MCA_pml"),
    ("btl", "OMPI_MCA_btl"),
    ("mtl", "OMPI_MCA_mtl"),
    ("coll", "OMPI_MCA_coll"),
    ("osc", "OMPI_MCA_osc"),
];

/// The same for version 4's launcher. Version 5's passes over a name that it lacks.
const LAUNCHER_LISTS: [(&str, &str); 4] =
    [("plm", "OMPI_MCA_plm"), ("oob", "OMPI_MCA_oob"), ("ras", "OMPI_MCA_ras"), ("routed", "OMPI_MCA_routed")];

const PROVIDERS: &str =
    "tcp sockets net udp shm sm2 verbs mlx ucx psm psm2 psm3 opx efa cxi gni usnic lnx lpp ofi_rxm ofi_rxd";

/// What is wrong with a list, and the list mended; none to drop the setting.
struct Defect {
    summary: String,
    mended: Option<String>,
}

impl Defect {
    fn of(self, name: &'static str) -> Flaw {
        Flaw::BadComponent { summary: self.summary, mended: Assignment { name, value: self.mended } }
    }
}

/// The variables whose lists must be held against what the build has.
pub fn lists(flavor: Option<Flavor>) -> impl Iterator<Item = (&'static str, &'static str)> {
    COMPONENT_LISTS.into_iter().chain(LAUNCHER_LISTS.into_iter().filter(move |_| flavor == Some(Flavor::OpenMpi4)))
}

pub fn for_ranks(launch: &Launch, snapshot: &Snapshot) -> Vec<Flaw> {
    let setup = launch.setup;
    let of_list = |(framework, variable)| {
        let value = setup.settings.get(variable)?;
        let defect = misplaced_caret(framework, value)
            .or_else(|| absent(setup, snapshot, framework, value))
            .or_else(|| too_few_collectives(framework, value))
            .or_else(|| unusable_pml(setup, snapshot, framework, value));
        Some(defect?.of(variable))
    };
    match setup.job.flavor().map(Flavor::family) {
        None => Vec::new(),
        Some(Family::OpenMpi) => COMPONENT_LISTS.into_iter().filter_map(of_list).collect(),
        Some(Family::Mpich | Family::Intel) => {
            let providers = launch.traffic().provider_lists.iter().find_map(|name| no_provider(setup, snapshot, name));
            Vec::from_iter(unknown_netmod(setup).or(providers))
        }
    }
}

/// Those of Open MPI's own launcher.
pub fn for_launcher(setup: Setup, snapshot: &Snapshot) -> Vec<Flaw> {
    let flaws = [renamed_starter(setup, snapshot), absent_in_launcher(setup, snapshot), daemons_without_tcp(setup)];
    flaws.into_iter().flatten().collect()
}

fn unknown_netmod(setup: Setup) -> Option<Flaw> {
    let known = &setup.settings.netmods;
    let (variable, chosen) = setup.settings.first(&NETMOD).filter(|_| known.len() > 1)?;
    let summary =
        format!("{} has no netmod `{}`, only {}", setup.job.mpi.as_ref()?.title, shorten(chosen, 40), list(known));
    (!known.contains(&chosen.to_lowercase())).then(|| Defect { summary, mended: None }.of(variable))
}

/// By name alone, where libfabric could not be asked. One provider of the list is enough.
fn no_provider(setup: Setup, snapshot: &Snapshot, variable: &'static str) -> Option<Flaw> {
    let exists = |name: &str| PROVIDERS.split(' ').any(|it| it.eq_ignore_ascii_case(name));
    let was_asked = |list| snapshot.nodes.iter().any(|node| node.providers_under(list).is_some());
    let summary = match setup.settings.get(variable) {
        Some(list) if !list.starts_with('^') && !list.split([',', ';']).any(exists) && !was_asked(list) => {
            format!("libfabric has no provider `{}`", shorten(list, 100))
        }
        None if variable == "FI_PROVIDER" && setup.settings.is_given(variable) => {
            format!("{variable} is set but empty, which allows no provider")
        }
        _ => return None,
    };
    Some(Defect { summary, mended: None }.of(variable))
}

fn absent_in_launcher(setup: Setup, snapshot: &Snapshot) -> Option<Flaw> {
    let build = setup.facts.build.seen().filter(|_| setup.job.flavor() == Some(Flavor::OpenMpi4))?;
    let is_known = |framework: &str| build.components.iter().any(|it| it.split(':').next() == Some(framework));
    let mut lists = LAUNCHER_LISTS.into_iter().filter(|(framework, _)| is_known(framework));
    lists.find_map(|(framework, variable)| {
        Some(absent(setup, snapshot, framework, setup.settings.get(variable)?)?.of(variable))
    })
}

fn daemons_without_tcp(setup: Setup) -> Option<Flaw> {
    let both = ["PRTE_MCA_oob", "OMPI_MCA_oob"];
    let (variable, list) =
        setup.settings.first(if setup.job.flavor()? == Flavor::OpenMpi5 { &both } else { &both[1..] })?;
    let summary = "the list of `oob` components leaves out `tcp`, by which the daemons talk".to_owned();
    (!admits(list, "tcp")).then(|| Defect { summary, mended: None }.of(variable))
}

/// Version 4's `rsh` is version 5's `ssh`.
fn renamed_starter(setup: Setup, snapshot: &Snapshot) -> Option<Flaw> {
    let (variables, wrong, right): (&[&str], _, _) = match setup.job.version()?.series() {
        (4, _) => (&["OMPI_MCA_plm"], "ssh", "rsh"),
        _ if setup.has(Quirk::IgnoresOldLauncherParameters) && snapshot.nodes.len() > 1 => {
            (&["PRTE_MCA_plm", "OMPI_MCA_plm"], "rsh", "ssh")
        }
        _ => return None,
    };
    let (variable, list) = setup.settings.first(variables).filter(|(_, list)| !list.starts_with('^'))?;
    let summary = format!("{} calls the `plm` component `{right}`, not `{wrong}`", setup.job.mpi.as_ref()?.title);
    list.split(',')
        .any(|it| it == wrong)
        .then(|| Defect { summary, mended: Some(list.replace(wrong, right)) }.of(variable))
}

fn misplaced_caret(framework: &str, value: &str) -> Option<Defect> {
    value.trim_start_matches('^').contains('^').then(|| {
        let kept = value.split(',').filter(|item| value.starts_with('^') || !item.starts_with('^'));
        let kept = kept.collect::<Vec<_>>().join(",").replace('^', "");
        Defect {
            summary: format!("in a list of `{framework}` components, `^` may stand only at the start"),
            mended: Some(if value.starts_with('^') { format!("^{kept}") } else { kept }),
        }
    })
}

fn absent(setup: Setup, snapshot: &Snapshot, framework: &str, value: &str) -> Option<Defect> {
    let build = setup.facts.build.seen().filter(|build| !build.components.is_empty() && !value.starts_with('^'))?;
    let flavor = setup.job.flavor()?;
    // Where the launch host runs no rank, the others may have the library that it lacks.
    let may_load_elsewhere = snapshot.nodes[LAUNCH].listed.is_empty();
    let current_name = |item: &str| match (flavor, framework, item.trim()) {
        (Flavor::OpenMpi4, "btl", "sm") => "vader".to_owned(),
        (.., name) => name.to_owned(),
    };
    let exists = |name: &str| {
        let is_alias = flavor == Flavor::OpenMpi5 && (framework, name) == ("btl", "vader");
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
    let title = &setup.job.mpi.as_ref()?.title;
    (!lacking.is_empty()).then(|| Defect {
        summary: format!("{title} has no usable `{framework}` component {}", shorten(&list(&lacking), 100)),
        mended: (is_enough && !kept.is_empty()).then(|| kept.join(",")),
    })
}

fn too_few_collectives(framework: &str, value: &str) -> Option<Defect> {
    let lacking = ["basic", "libnbc"].into_iter().find(|needed| !value.split(',').any(|item| item == *needed))?;
    (framework == "coll" && !value.starts_with('^')).then(|| Defect {
        summary: format!("the list of `coll` components lacks `{lacking}`, which some operations need"),
        mended: None,
    })
}

/// Of a list of `pml` components only the first is ever tried.
fn unusable_pml(setup: Setup, snapshot: &Snapshot, framework: &str, value: &str) -> Option<Defect> {
    let build = setup.facts.build.seen().filter(|build| framework == "pml" && !build.components.is_empty())?;
    let plain = snapshot.workers().filter(|host| host.machine.fabric.is_empty() && !host.machine.has_gpu);
    let plain = Vec::from_iter(plain.map(|host| host.name()));
    let spares_tcp = setup.has(Quirk::UcxAvoidsTcp);
    let is_requested = setup.settings.any(&["OMPI_MCA_pml_ucx_tls", "OMPI_MCA_opal_common_ucx_tls"]).is_some();
    let summary = match value.split(',').next()? {
        "cm" if !build.components.iter().chain(&build.unloadable).any(|it| it.starts_with("mtl:")) => {
            "`pml cm` needs an `mtl` component, and this build has none".to_owned()
        }
        "ucx" if spares_tcp && !is_requested && plain.len() == snapshot.workers().count() => {
            format!("`pml ucx` needs an RDMA port, and none is active on {}", shorten(&fold(plain), 200))
        }
        _ => return None,
    };
    Some(Defect { summary, mended: None })
}
