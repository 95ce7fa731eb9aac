//! Settings that a host's own start-up files or MPI files make, which the launching shell does not show.

use std::path::Path;

use super::may_leave_fabric;
use crate::base::text::{quote, shorten};
use crate::facts::{Probe, ReachedHost};
use crate::job::{Assignment, Origin, Setting, Settings, Severity};
use crate::launch::{Flaw, Remedy};
use crate::rules::finding::{Finding, Fix};
use crate::rules::headline::naming;
use crate::rules::mpi::empty_provider_list;
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[Rule::many(&[Code::IfaceLoginSetting, Code::IfaceNodeSetting], own_settings)
    .needs(&[Probe::Paths, Probe::Components])
    .explained_by(&[
        Code::IfaceSettingsConflict,
        Code::IfaceFabricUnusable,
        Code::IfaceLoopbackOffered,
        Code::IfacePinnedAbsent,
        Code::MpiBadComponent,
    ])];

/// A variable under which a host's ranks fail.
struct FatalSetting {
    variable: &'static str,
    why: String,
    remedy: Option<Remedy>,
}

impl FatalSetting {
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

fn own_settings(cluster: &Cluster) -> Vec<Finding> {
    let hosts = cluster.rank_hosts().filter(|_| cluster.ranks_span_hosts());
    let own: Vec<(ReachedHost, &Settings)> =
        hosts.filter_map(|host| Some((host, cluster.plan.own_settings(host)?))).collect();
    let affected = own.iter().filter_map(|&(host, settings)| {
        let fatal = fatal_setting(cluster, host, settings)?;
        Some((host, settings.setting(fatal.variable)?, fatal))
    });
    let (in_files, at_logins): (Vec<_>, Vec<_>) = affected.partition(|(_, it, _)| matches!(it.origin, Origin::File(_)));
    let unjudged = own.iter().filter(|(host, _)| in_files.iter().all(|(affected, ..)| affected.id != host.id));
    let unjudged = unjudged_difference(cluster, unjudged.copied());
    [cut_off(cluster, &at_logins), cut_off(cluster, &in_files), unjudged].into_iter().flatten().collect()
}

fn cut_off(cluster: &Cluster, affected: &[(ReachedHost, &Setting, FatalSetting)]) -> Option<Finding> {
    let (first, setting, FatalSetting { variable, remedy, .. }) = affected.first()?;
    let seen = affected.iter().map(|(host, setting, fatal)| {
        (host.id, format!("{}={}: {}", fatal.variable, shorten(&setting.value, 80), fatal.why))
    });
    let finding = match &setting.origin {
        Origin::File(path) => {
            let summary = |hosts: &str| naming!(hosts, "{path} on {hosts} has a setting that cuts the ranks there off");
            let finding = cluster.about(Severity::Error, Code::IfaceNodeSetting, summary, seen)?;
            let parameter = variable.trim_start_matches("OMPI_MCA_");
            let fix = Fix::advice(format!("to fix this permanently, remove or correct `{parameter}` in {path}"))
                .on(&finding.hosts);
            let is_own = first.machine.variable("HOME").is_some_and(|home| Path::new(path).starts_with(home));
            finding.fix(if is_own { fix } else { fix.as_root() })
        }
        _ => {
            let summary = |hosts: &str| naming!(hosts, "a login to {hosts} sets {variable}, which cuts its ranks off");
            let search =
                format!("grep -s {variable} ~/.bashrc ~/.profile ~/.cshrc ~/.tcshrc ~/.zshenv /etc/environment");
            cluster.about(Severity::Error, Code::IfaceLoginSetting, summary, seen)?.fix(Fix::run(
                "to fix this permanently, find where the start-up files set that environment variable or load its \
                 module, and remove the line",
                format!("ssh {} {}", quote(first.name()), quote(&search)),
            ))
        }
    };
    Some(
        finding
            .effect("the ranks there use that setting, and the job fails as it starts")
            .concerning(variable)
            .cured_by(remedy.clone()),
    )
}

fn unjudged_difference<'a>(
    cluster: &Cluster,
    own: impl Iterator<Item = (ReachedHost<'a>, &'a Settings)>,
) -> Option<Finding> {
    let seen = own.filter_map(|(host, settings)| {
        let name = cluster.plan.untried_setting(host)?;
        Some((
            host.id,
            match settings.setting(name) {
                Some(setting) => format!("{name}={} comes from {}", shorten(&setting.value, 80), setting.origin),
                None => format!("no file sets {name}"),
            },
        ))
    });
    let summary =
        |hosts: &str| naming!(hosts, "MPI's files on {hosts} have other settings than here, and those were not tried");
    let finding = cluster.about(Severity::Warning, Code::IfaceNodeSetting, summary, seen)?.into_unknown();
    let fix = Fix::advice("make the files the same on every host, or export the setting, which overrules them");
    Some(finding.effect("the job fails if they do not work there").fix(fix))
}

fn fatal_setting(cluster: &Cluster, host: ReachedHost, settings: &Settings) -> Option<FatalSetting> {
    let is_own = |name: &&str| {
        let is_at_login = host.machine.variable(name).is_some() && !cluster.plan.launch.passes_on(name);
        is_at_login || settings.get(name) != cluster.snapshot.job.settings.get(name)
    };
    let launch = cluster.plan.launch.under(settings);
    let fabric =
        launch.traffic().fabric_demand.filter(|_| host.machine.fabric.is_empty()).map(|variable| FatalSetting {
            remedy: may_leave_fabric(cluster).then_some(Remedy::Overrule(variable)),
            ..FatalSetting::overruled(variable, "it rules out TCP, and no RDMA port is active")
        });
    let providers = empty_provider_list(cluster, settings, host)
        .map(|it| FatalSetting::overruled(it, "libfabric finds no network under it"));
    let flaws = launch.flaws(cluster.snapshot).into_iter().chain(launch.flaws_on(host)).flat_map(|flaw| match flaw {
        Flaw::BadComponent { summary, mended } => vec![FatalSetting::overruled(mended.name, &summary)],
        _ if cluster.on_fabric => Vec::new(),
        Flaw::AbsentInterface(pin) if pin.is_binding => {
            vec![FatalSetting::overruled(pin.variable, "there is no such interface")]
        }
        Flaw::Conflict { include, exclude, .. } => {
            [include, exclude].map(|it| FatalSetting::overruled(it, "interfaces are both included and excluded")).into()
        }
        Flaw::MissingSelf(list) => vec![FatalSetting::mended(list, "it lacks `self`")],
        Flaw::OffersLoopback(list) => vec![FatalSetting::mended(list, "it lets ranks use loopback")],
        Flaw::AbsentInterface(_) | Flaw::SecondAddress(_) | Flaw::UnreadablePorts(_) => Vec::new(),
    });
    flaws.chain(fabric).chain(providers).find(|fatal| is_own(&fatal.variable))
}
