//! Settings that a host's own start-up files or MPI files make, which the launching shell does not show.

use std::path::Path;

use super::may_leave_fabric;
use crate::checks::context::{Context, Judged};
use crate::checks::mpi::{barren_providers, flawed_components};
use crate::finding::{Finding, Fix, Severity};
use crate::mpi::{Assignment, Flavor, Origin, Remedy, Setting, Settings};
use crate::snapshot::Reached;
use crate::text::{quote, shorten};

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

pub fn judge(context: &Context) -> Vec<Judged> {
    let hosts = context.rank_hosts().filter(|_| context.ranks_span_hosts());
    let own: Vec<(Reached, &Settings)> =
        hosts.filter_map(|host| Some((host, context.host_settings.of(host)?))).collect();
    let harmed = own.iter().filter_map(|&(host, settings)| {
        let harm = harm(context, host, settings)?;
        Some((host, settings.setting(harm.variable)?, harm))
    });
    let (in_files, at_logins): (Vec<_>, Vec<_>) = harmed.partition(|(_, it, _)| matches!(it.origin, Origin::File(_)));
    let unjudged = own.iter().filter(|(host, _)| in_files.iter().all(|(harmed, ..)| harmed.id != host.id));
    let unjudged = unjudged_difference(context, unjudged.copied()).map(Judged::from);
    [cut_off(context, &at_logins), cut_off(context, &in_files), unjudged].into_iter().flatten().collect()
}

fn cut_off(context: &Context, harmed: &[(Reached, &Setting, Harm)]) -> Option<Judged> {
    let (first, setting, Harm { variable, remedy, .. }) = harmed.first()?;
    let seen = harmed.iter().map(|(host, setting, harm)| {
        (host.id, format!("{}={}: {}", harm.variable, shorten(&setting.value, 80), harm.why))
    });
    let finding = match &setting.origin {
        Origin::File(path) => {
            let summary = |hosts: &str| format!("{path} on {hosts} has a setting that cuts the ranks there off");
            let finding = context.about(Severity::Error, "iface.node-setting", summary, seen)?;
            let parameter = variable.trim_start_matches("OMPI_MCA_");
            let fix = Fix::advice(format!("for good, remove or correct `{parameter}` in {path}")).on(&finding.hosts);
            let is_own = first.machine.variable("HOME").is_some_and(|home| Path::new(path).starts_with(home));
            finding.fix(if is_own { fix } else { fix.as_root() })
        }
        _ => {
            let summary = |hosts: &str| format!("a login to {hosts} sets {variable}, which cuts its ranks off");
            let search =
                format!("grep -s {variable} ~/.bashrc ~/.profile ~/.cshrc ~/.tcshrc ~/.zshenv /etc/environment");
            context.about(Severity::Error, "iface.login-setting", summary, seen)?.fix(Fix::run(
                "for good, remove it, or the module that sets it, from the start-up files",
                format!("ssh {} {}", quote(first.name()), quote(&search)),
            ))
        }
    };
    Some(finding.effect("the ranks there take it, and MPI_Init or the first message fails").cured_by(remedy.clone()))
}

/// Every host was probed with the launch host's ports, daemon settings and temporary directory.
fn unjudged_difference<'a>(
    context: &Context,
    own: impl Iterator<Item = (Reached<'a>, &'a Settings)>,
) -> Option<Finding> {
    let daemons_read_files = context.model.flavor() == Flavor::OpenMpi4;
    let seen = own.filter_map(|(host, settings)| {
        let is_unjudged = |name: &&str| {
            let is_for_daemons =
                ["OMPI_MCA_oob", "OMPI_MCA_routed", "OMPI_MCA_orte_tmpdir"].iter().any(|it| name.starts_with(it));
            ["OMPI_MCA_btl_tcp_port", "UCX_TCP_PORT"].iter().any(|it| name.starts_with(it))
                || (daemons_read_files && is_for_daemons && settings.get(name).is_some())
        };
        let name = settings.differences(&context.snapshot.job.settings).into_iter().find(is_unjudged)?;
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
    let finding = context.about(Severity::Warning, "iface.node-setting", summary, seen)?.into_unknown();
    let fix = Fix::advice("make the files the same on every host, or export the setting, which overrules them");
    Some(finding.effect("the job fails if they do not work there").fix(fix))
}

fn harm(context: &Context, host: Reached, settings: &Settings) -> Option<Harm> {
    let is_own = |name: &&str| {
        let is_at_login = host.machine.variable(name).is_some() && !context.model.passes_on(name);
        is_at_login || settings.get(name) != context.snapshot.job.settings.get(name)
    };
    let model = context.model.flavor().model(context.snapshot.job.release(), settings);
    let component = flawed_components(context, settings);
    let component = component.map(|(variable, flaw)| Harm::overruled(variable, &flaw.summary));
    let fabric = model.fabric_demand().filter(|_| host.machine.fabric.is_empty()).map(|variable| Harm {
        remedy: may_leave_fabric(context).then_some(Remedy::Overrule(variable)),
        ..Harm::overruled(variable, "it rules out TCP, and no RDMA port is active")
    });
    let providers =
        barren_providers(context, settings, host).map(|it| Harm::overruled(it, "libfabric finds no network under it"));
    let pins = model.absent_pins(host).into_iter().filter(|pin| pin.is_binding);
    let conflict = model.conflict().into_iter().flatten();
    let over_tcp = (pins.map(|pin| Harm::overruled(pin.variable, "there is no such interface")))
        .chain(conflict.map(|variable| Harm::overruled(variable, "interfaces are both included and excluded")))
        .chain(model.missing_self().map(|list| Harm::mended(list, "it lacks `self`")))
        .chain(model.offers_loopback(host.machine).map(|list| Harm::mended(list, "it lets ranks use loopback")))
        .filter(|_| !context.on_fabric);
    component.into_iter().chain(fabric).chain(providers).chain(over_tcp).find(|harm| is_own(&harm.variable))
}
