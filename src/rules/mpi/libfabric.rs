//! Whether the ranks would find libfabric, and in it a provider that they may use.

use super::components::Flaw;
use super::program::linked;
use crate::base::text::shorten;
use crate::facts::ReachedHost;
use crate::job::{Settings, Severity};
use crate::launch::Remedy;
use crate::rules::cluster::{Cluster, Judged, distinct};
use crate::rules::finding::Fix;

const PROVIDERS: &str =
    "tcp sockets net udp shm sm2 verbs mlx ucx psm psm2 psm3 opx efa cxi gni usnic lnx lpp ofi_rxm ofi_rxd";

/// Intel MPI opens libfabric late, so the loader's trace does not show that it is missing.
pub fn not_set_up(cluster: &Cluster) -> Option<Judged> {
    let job = &cluster.snapshot.job;
    let nodes = distinct(cluster.rank_hosts().filter(|host| host.node.lacks_libfabric).map(|host| host.id));
    nodes.first()?;
    if job.settings.get("FI_PROVIDER_PATH").is_some() {
        let finding = cluster
            .finding(
                Severity::Error,
                "mpi.not-set-up",
                format!("libfabric finds no provider on {}", cluster.names(&nodes)),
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
    let (severity, effect) = match job.program.is_some() && linked(cluster).is_none() {
        true => (Severity::Warning, "unless the program sets it, the ranks stop in MPI_Init"),
        false => (Severity::Error, "the ranks stop in MPI_Init, in MPIDI_OFI_mpi_init_hook"),
    };
    let summary = format!("Intel MPI cannot find its libfabric on {}", cluster.names(&nodes));
    let finding = cluster
        .finding(severity, "mpi.not-set-up", summary, &nodes)
        .seen("FI_PROVIDER_PATH is not set, and Intel's `fi_info` finds no provider")
        .effect(effect)
        .fix(Fix::advice("for good, load Intel MPI's module, source its `vars.sh`, or activate its conda environment"));
    Some(finding.cured_by(Remedy::OwnLibfabric))
}

pub fn flawed_providers(cluster: &Cluster, settings: &Settings) -> Option<(&'static str, Flaw)> {
    cluster.model.provider_lists().iter().find_map(|&name| match settings.get(name) {
        Some(list) => Some((name, unknown_provider(cluster, list)?)),
        None => (name == "FI_PROVIDER" && settings.is_given(name)).then(|| {
            (name, Flaw { summary: format!("{name} is set but empty, which allows no provider"), mended: None })
        }),
    })
}

/// By name alone, where libfabric could not be asked. One provider of the list is enough.
fn unknown_provider(cluster: &Cluster, list: &str) -> Option<Flaw> {
    let was_asked = cluster.snapshot.nodes.iter().any(|node| node.providers.contains_key(list));
    let exists = |name: &str| PROVIDERS.split(' ').any(|it| it.eq_ignore_ascii_case(name));
    (!was_asked && !list.starts_with('^') && !list.split([',', ';']).any(exists))
        .then(|| Flaw { summary: format!("libfabric has no provider `{}`", shorten(list, 100)), mended: None })
}

/// The setting under which libfabric offers this host's ranks no way to the others.
pub fn empty_provider_list(cluster: &Cluster, settings: &Settings, host: ReachedHost) -> Option<&'static str> {
    let is_enough = |provider: &String| !["shm", "sm2"].contains(&provider.as_str()) || !cluster.ranks_span_hosts();
    cluster.model.provider_lists().iter().copied().find(|name| {
        settings.get(name).and_then(|list| host.node.providers.get(list)).is_some_and(|it| !it.iter().any(is_enough))
    })
}

pub fn unusable_providers(cluster: &Cluster) -> Option<Judged> {
    // The want of an RDMA port says more, and has a finding of its own.
    let wants_port = cluster.ranks_span_hosts() && cluster.model.fabric_demand().is_some();
    let hosts = cluster.rank_hosts().filter(|host| !(wants_port && host.machine.fabric.is_empty()));
    let settings = &cluster.snapshot.job.settings;
    let without_provider: Vec<_> =
        hosts.filter_map(|host| Some((host.id, empty_provider_list(cluster, settings, host)?))).collect();
    let (variable, nodes) = (without_provider.first()?.1, distinct(without_provider.iter().map(|(node, _)| *node)));
    let list = shorten(settings.get(variable)?, 100);
    let summary = format!("under `{list}`, libfabric finds no network on {}", cluster.names(&nodes));
    let finding = cluster
        .finding(Severity::Error, "mpi.bad-component", summary, &nodes)
        .seen_all(cluster.source_of(variable))
        .effect("the ranks there stop in MPI_Init");
    Some(match nodes.len() == cluster.rank_hosts().count() {
        true => cluster.without(finding, variable),
        false => {
            let advice = "leave those hosts out, or have the provider's libraries and driver installed there";
            finding.fix(Fix::advice(advice)).into()
        }
    })
}
