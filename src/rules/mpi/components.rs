//! Choices of Open MPI's components, or of MPICH's netmod, that leave the job nothing to work with.

use super::libfabric::{flawed_providers, unusable_providers};
use crate::base::text::{list, shorten};
use crate::facts::LAUNCH;
use crate::job::variables::NETMOD;
use crate::job::{Assignment, Family, Flavor, Settings, Severity, StarterKind, admits};
use crate::launch::{COMPONENT_LISTS, LAUNCHER_LISTS};
use crate::rules::cluster::{Cluster, Judged, distinct};
use crate::rules::finding::Finding;

/// What is wrong with one of the lists of components, and the list mended; none to drop the setting.
pub struct Flaw {
    pub summary: String,
    pub mended: Option<String>,
}

pub fn flawed_components(cluster: &Cluster, settings: &Settings) -> Option<(&'static str, Flaw)> {
    if cluster.snapshot.job.flavor()?.family() != Family::OpenMpi {
        return unknown_netmod(cluster, settings).or_else(|| flawed_providers(cluster, settings));
    }
    let for_ranks = COMPONENT_LISTS.into_iter().find_map(|(framework, variable)| {
        let value = settings.get(variable)?;
        let flaw = misplaced_caret(framework, value)
            .or_else(|| absent(cluster, framework, value))
            .or_else(|| too_few_collectives(framework, value));
        Some((variable, flaw.or_else(|| unusable_pml(cluster, settings, framework, value))?))
    });
    let is_for_mpirun = cluster.snapshot.job.placement.starter != Some(StarterKind::Srun);
    let for_launcher = [renamed_starter, absent_in_launcher, daemons_without_tcp].into_iter().filter(|_| is_for_mpirun);
    for_ranks.into_iter().chain(for_launcher.filter_map(|check| check(cluster, settings))).next()
}

fn unknown_netmod(cluster: &Cluster, settings: &Settings) -> Option<(&'static str, Flaw)> {
    let ((variable, chosen), known) =
        (settings.first(&NETMOD).filter(|_| settings.netmods.len() > 1)?, &settings.netmods);
    let title = &cluster.snapshot.job.mpi.as_ref()?.title;
    let summary = format!("{title} has no netmod `{}`, only {}", shorten(chosen, 40), list(known));
    (!known.contains(&chosen.to_lowercase())).then_some((variable, Flaw { summary, mended: None }))
}

fn absent_in_launcher(cluster: &Cluster, settings: &Settings) -> Option<(&'static str, Flaw)> {
    let build = settings.build.as_ref().filter(|_| cluster.model.flavor() == Flavor::OpenMpi4)?;
    let is_known = |framework: &str| build.components.iter().any(|it| it.split(':').next() == Some(framework));
    let lists = LAUNCHER_LISTS.into_iter().filter(|(framework, _)| is_known(framework));
    lists
        .filter_map(|(framework, variable)| Some((variable, absent(cluster, framework, settings.get(variable)?)?)))
        .next()
}

fn daemons_without_tcp(cluster: &Cluster, settings: &Settings) -> Option<(&'static str, Flaw)> {
    let both = ["PRTE_MCA_oob", "OMPI_MCA_oob"];
    let (variable, list) =
        settings.first(if cluster.model.flavor() == Flavor::OpenMpi5 { &both } else { &both[1..] })?;
    let summary = "the list of `oob` components leaves out `tcp`, by which the daemons talk".to_owned();
    (!admits(list, "tcp")).then_some((variable, Flaw { summary, mended: None }))
}

/// Version 4's `rsh` is version 5's `ssh`, though up to 5.0.5 old names were translated.
fn renamed_starter(cluster: &Cluster, settings: &Settings) -> Option<(&'static str, Flaw)> {
    let job = &cluster.snapshot.job;
    let (variables, wrong, right): (&[&str], _, _) = match job.release()? {
        [4, ..] => (&["OMPI_MCA_plm"], "ssh", "rsh"),
        release if release >= [5, 0, 7] && cluster.snapshot.nodes.len() > 1 => {
            (&["PRTE_MCA_plm", "OMPI_MCA_plm"], "rsh", "ssh")
        }
        _ => return None,
    };
    let (variable, list) = settings.first(variables).filter(|(_, list)| !list.starts_with('^'))?;
    let summary = format!("{} calls the `plm` component `{right}`, not `{wrong}`", job.mpi.as_ref()?.title);
    list.split(',')
        .any(|it| it == wrong)
        .then(|| (variable, Flaw { summary, mended: Some(list.replace(wrong, right)) }))
}

pub fn components(cluster: &Cluster) -> Option<Judged> {
    let Some((variable, flaw)) = flawed_components(cluster, &cluster.snapshot.job.settings) else {
        return unusable_providers(cluster);
    };
    let finding = Finding::new(Severity::Error, "mpi.bad-component", flaw.summary)
        .seen_all(cluster.source_of(variable))
        .effect("the job stops as it starts");
    Some(cluster.mended(finding, Assignment { name: variable, value: flaw.mended }))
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

fn absent(cluster: &Cluster, framework: &str, value: &str) -> Option<Flaw> {
    let job = &cluster.snapshot.job;
    let build = job.settings.build.as_ref().filter(|build| !build.components.is_empty() && !value.starts_with('^'))?;
    // Where the launch host runs no rank, the others may have the library that it lacks.
    let may_load_elsewhere = cluster.snapshot.nodes[LAUNCH].listed.is_empty();
    let current_name = |item: &str| match (cluster.model.flavor(), framework, item.trim()) {
        (Flavor::OpenMpi4, "btl", "sm") => "vader".to_owned(),
        (.., name) => name.to_owned(),
    };
    let exists = |name: &str| {
        let is_alias = cluster.model.flavor() == Flavor::OpenMpi5 && (framework, name) == ("btl", "vader");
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

/// Of a list of `pml` components only the first is ever tried.
fn unusable_pml(cluster: &Cluster, settings: &Settings, framework: &str, value: &str) -> Option<Flaw> {
    let job = &cluster.snapshot.job;
    let build = job.settings.build.as_ref().filter(|build| framework == "pml" && !build.components.is_empty())?;
    let plain = cluster.snapshot.workers().filter(|host| host.machine.fabric.is_empty() && !host.machine.has_gpu);
    let plain = distinct(plain.map(|host| host.id));
    // Since 4.1.1 UCX is used over TCP only on request.
    let spares_tcp = job.release()? >= [4, 1, 1];
    let is_requested = settings.any(&["OMPI_MCA_pml_ucx_tls", "OMPI_MCA_opal_common_ucx_tls"]).is_some();
    let summary = match value.split(',').next()? {
        "cm" if !build.components.iter().chain(&build.unloadable).any(|it| it.starts_with("mtl:")) => {
            "`pml cm` needs an `mtl` component, and this build has none".to_owned()
        }
        "ucx" if spares_tcp && !is_requested && plain.len() == cluster.snapshot.workers().count() => {
            format!("`pml ucx` needs an RDMA port, and none is active on {}", cluster.names(&plain))
        }
        _ => return None,
    };
    Some(Flaw { summary, mended: None })
}
