//! Settings that a host's own start-up files or MPI files make, which the launching shell does not show.

use std::path::Path;

use super::may_leave_fabric;
use crate::base::text::{quote, shorten};
use crate::facts::ReachedHost;
use crate::job::{Assignment, Flavor, Origin, Setting, Settings, Severity};
use crate::launch::Remedy;
use crate::rules::cluster::{Cluster, Judged};
use crate::rules::finding::{Finding, Fix};
use crate::rules::mpi::{empty_provider_list, flawed_components};

/// A variable under which a host's ranks fail.
struct Harm {
    variable: &'static str,
    why: String,
    remedy: Option<Remedy>,
}

impl Harm {
    fn overruled(variable: &'static str, why: &str) -> Self {
        Self { variable, why: why.to_owned(), remedy: Some(Remedy::Overrule(variable)) }
    }

    /// To unset the variable here would leave the host's own value in force.
    fn mended(assignment: Assignment, why: &str) -> Self {
        let overruled = Self::overruled(assignment.name, why);
        if assignment.value.is_some() {
            Self { remedy: Some(Remedy::Exactly(assignment)), ..overruled }
        } else {
            overruled
        }
    }
}

pub fn judge(cluster: &Cluster) -> Vec<Judged> {
    let hosts = cluster.rank_hosts().filter(|_| cluster.ranks_span_hosts());
    let own: Vec<(ReachedHost, &Settings)> =
        hosts.filter_map(|host| Some((host, cluster.host_settings.of(host)?))).collect();
    let harmed = own.iter().filter_map(|&(host, settings)| {
        let harm = harm(cluster, host, settings)?;
        Some((host, settings.setting(harm.variable)?, harm))
    });
    let (in_files, at_logins): (Vec<_>, Vec<_>) = harmed.partition(|(_, it, _)| matches!(it.origin, Origin::File(_)));
    let unjudged = own.iter().filter(|(host, _)| in_files.iter().all(|(harmed, ..)| harmed.id != host.id));
    let unjudged = unjudged_difference(cluster, unjudged.copied()).map(Judged::from);
    [cut_off(cluster, &at_logins), cut_off(cluster, &in_files), unjudged].into_iter().flatten().collect()
}

fn cut_off(cluster: &Cluster, harmed: &[(ReachedHost, &Setting, Harm)]) -> Option<Judged> {
    let (first, setting, Harm { variable, remedy, .. }) = harmed.first()?;
    let seen = harmed.iter().map(|(host, setting, harm)| {
        (host.id, format!("{}={}: {}", harm.variable, shorten(&setting.value, 80), harm.why))
    });
    let finding = match &setting.origin {
        Origin::File(path) => {
            let summary = |hosts: &str| format!("{path} on {hosts} has a setting that cuts the ranks there off");
            let finding = cluster.about(Severity::Error, "iface.node-setting", summary, seen)?;
            let parameter = variable.trim_start_matches("OMPI_MCA_");
            let fix = Fix::advice(format!("for good, remove or correct `{parameter}` in {path}")).on(&finding.hosts);
            let is_own = first.machine.variable("HOME").is_some_and(|home| Path::new(path).starts_with(home));
            finding.fix(if is_own { fix } else { fix.as_root() })
        }
        _ => {
            let summary = |hosts: &str| format!("a login to {hosts} sets {variable}, which cuts its ranks off");
            let search =
                format!("grep -s {variable} ~/.bashrc ~/.profile ~/.cshrc ~/.tcshrc ~/.zshenv /etc/environment");
            cluster.about(Severity::Error, "iface.login-setting", summary, seen)?.fix(Fix::run(
                "for good, remove it, or the module that sets it, from the start-up files",
                format!("ssh {} {}", quote(first.name()), quote(&search)),
            ))
        }
    };
    Some(finding.effect("the ranks there take it, and MPI_Init or the first message fails").cured_by(remedy.clone()))
}

/// Every host was probed with the launch host's ports, daemon settings and temporary directory.
fn unjudged_difference<'a>(
    cluster: &Cluster,
    own: impl Iterator<Item = (ReachedHost<'a>, &'a Settings)>,
) -> Option<Finding> {
    let daemons_read_files = cluster.model.flavor() == Flavor::OpenMpi4;
    let seen = own.filter_map(|(host, settings)| {
        let is_unjudged = |name: &&str| {
            let is_for_daemons =
                ["OMPI_MCA_oob", "OMPI_MCA_routed", "OMPI_MCA_orte_tmpdir"].iter().any(|it| name.starts_with(it));
            ["OMPI_MCA_btl_tcp_port", "UCX_TCP_PORT"].iter().any(|it| name.starts_with(it))
                || (daemons_read_files && is_for_daemons && settings.get(name).is_some())
        };
        let name = settings.differences(&cluster.snapshot.job.settings).into_iter().find(is_unjudged)?;
        Some((
            host.id,
            match settings.setting(name) {
                Some(setting) => format!("{name}={} comes from {}", shorten(&setting.value, 80), setting.origin),
                None => format!("no file sets {name}"),
            },
        ))
    });
    let summary =
        |hosts: &str| format!("MPI's files on {hosts} have other settings than here, and those were not tried");
    let finding = cluster.about(Severity::Warning, "iface.node-setting", summary, seen)?.into_unknown();
    let fix = Fix::advice("make the files the same on every host, or export the setting, which overrules them");
    Some(finding.effect("the job fails if they do not work there").fix(fix))
}

fn harm(cluster: &Cluster, host: ReachedHost, settings: &Settings) -> Option<Harm> {
    let is_own = |name: &&str| {
        let is_at_login = host.machine.variable(name).is_some() && !cluster.model.passes_on(name);
        is_at_login || settings.get(name) != cluster.snapshot.job.settings.get(name)
    };
    let model = cluster.model.flavor().model(cluster.snapshot.job.release(), settings);
    let component = flawed_components(cluster, settings);
    let component = component.map(|(variable, flaw)| Harm::overruled(variable, &flaw.summary));
    let fabric = model.fabric_demand().filter(|_| host.machine.fabric.is_empty()).map(|variable| Harm {
        remedy: may_leave_fabric(cluster).then_some(Remedy::Overrule(variable)),
        ..Harm::overruled(variable, "it rules out TCP, and no RDMA port is active")
    });
    let providers = empty_provider_list(cluster, settings, host)
        .map(|it| Harm::overruled(it, "libfabric finds no network under it"));
    let pins = model.absent_pins(host).into_iter().filter(|pin| pin.is_binding);
    let conflict = model.conflict().into_iter().flatten();
    let over_tcp = (pins.map(|pin| Harm::overruled(pin.variable, "there is no such interface")))
        .chain(conflict.map(|variable| Harm::overruled(variable, "interfaces are both included and excluded")))
        .chain(model.missing_self().map(|list| Harm::mended(list, "it lacks `self`")))
        .chain(model.offers_loopback(host.machine).map(|list| Harm::mended(list, "it lets ranks use loopback")))
        .filter(|_| !cluster.on_fabric);
    component.into_iter().chain(fabric).chain(providers).chain(over_tcp).find(|harm| is_own(&harm.variable))
}
