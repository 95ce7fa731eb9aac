//! Whether the ranks would find libfabric, and in it a provider that they may use.

use crate::base::text::shorten;
use crate::facts::{Probe, ReachedHost};
use crate::job::{Settings, Severity};
use crate::launch::Remedy;
use crate::launch::abi;
use crate::rules::finding::{Finding, Fix};
use crate::rules::grouping::distinct;
use crate::rules::headline::naming;
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[
    Rule::one(&[Code::MpiBadComponent], unusable_providers).needs(&[Probe::Components]),
    Rule::one(&[Code::MpiNotSetUp], not_set_up).needs(&[Probe::Paths, Probe::Components]),
];

/// Intel MPI opens libfabric late, so the loader's trace does not show that it is missing.
fn not_set_up(cluster: &Cluster) -> Option<Finding> {
    let job = &cluster.snapshot.job;
    let nodes = distinct(
        cluster
            .rank_hosts()
            .filter(|host| host.node.providers.seen().is_some_and(|it| it.is_empty))
            .map(|host| host.id),
    );
    nodes.first()?;
    if job.settings.get("FI_PROVIDER_PATH").is_some() {
        let finding = cluster
            .finding(
                Severity::Error,
                Code::MpiNotSetUp,
                naming!(cluster.names(&nodes), "libfabric finds no provider on {hosts}"),
                &nodes,
            )
            .seen_all(cluster.source_of("FI_PROVIDER_PATH"))
            .effect("the ranks stop in MPI_Init");
        return Some(match job.settings.libfabric_folder {
            Some(_) => finding.cured_by(Remedy::OwnLibfabric),
            None => cluster.without(finding, "FI_PROVIDER_PATH"),
        });
    }
    job.settings.may_miss_libfabric().then_some(())?;
    // A wrapper script may load the variables itself.
    let (severity, effect) = match job.program.is_some() && abi::linked(cluster.snapshot).is_none() {
        true => (Severity::Warning, "unless the program sets it, the ranks stop in MPI_Init"),
        false => (Severity::Error, "the ranks stop in MPI_Init, in MPIDI_OFI_mpi_init_hook"),
    };
    let summary = naming!(cluster.names(&nodes), "Intel MPI cannot find its libfabric on {hosts}");
    let finding = cluster
        .finding(severity, Code::MpiNotSetUp, summary, &nodes)
        .seen("FI_PROVIDER_PATH is not set, and Intel's `fi_info` finds no provider")
        .effect(effect)
        .fix(Fix::advice(
            "to fix this permanently, load Intel MPI's module, source its `vars.sh`, or activate its conda environment",
        ));
    Some(finding.cured_by(Remedy::OwnLibfabric))
}

/// The setting under which libfabric offers this host's ranks no way to the others.
pub fn empty_provider_list(cluster: &Cluster, settings: &Settings, host: ReachedHost) -> Option<&'static str> {
    let is_enough = |provider: &String| !["shm", "sm2"].contains(&provider.as_str()) || !cluster.ranks_span_hosts();
    cluster.plan.traffic.provider_lists.iter().copied().find(|name| {
        settings.get(name).and_then(|list| host.node.providers_under(list)).is_some_and(|it| !it.iter().any(is_enough))
    })
}

fn unusable_providers(cluster: &Cluster) -> Option<Finding> {
    // The want of an RDMA port says more, and has a finding of its own.
    let wants_port = cluster.ranks_span_hosts() && cluster.plan.traffic.fabric_demand.is_some();
    let hosts = cluster.rank_hosts().filter(|host| !(wants_port && host.machine.fabric.is_empty()));
    let settings = &cluster.snapshot.job.settings;
    let without_provider: Vec<_> =
        hosts.filter_map(|host| Some((host.id, empty_provider_list(cluster, settings, host)?))).collect();
    let (variable, nodes) = (without_provider.first()?.1, distinct(without_provider.iter().map(|(node, _)| *node)));
    let list = shorten(settings.get(variable)?, 100);
    let summary = naming!(cluster.names(&nodes), "under `{list}`, libfabric finds no network on {hosts}");
    let finding = cluster
        .finding(Severity::Error, Code::MpiBadComponent, summary, &nodes)
        .seen_all(cluster.source_of(variable))
        .effect("the ranks there stop in MPI_Init")
        .concerning(variable);
    Some(match nodes.len() == cluster.rank_hosts().count() {
        true => cluster.without(finding, variable),
        false => {
            let advice = "leave those hosts out, or have the provider's libraries and driver installed there";
            finding.fix(Fix::advice(advice))
        }
    })
}
