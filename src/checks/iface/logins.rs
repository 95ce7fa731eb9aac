//! Settings that a host's own start-up files make, which the launching shell does not show.

use super::may_leave_fabric;
use crate::checks::context::{Context, Judged};
use crate::checks::mpi::{barren_providers, flawed_components};
use crate::finding::{Fix, Severity};
use crate::mpi::{Assignment, Origin, Remedy};
use crate::snapshot::{LAUNCH, NodeId, RANK_SETTINGS, Reached};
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

pub fn judge(context: &Context) -> Option<Judged> {
    let matters = context.ranks_span_hosts() && !context.snapshot.job.is_scheduler_launched();
    let hosts = context.rank_hosts().filter(|host| matters && host.id != LAUNCH);
    let harmed: Vec<(Reached, Harm)> = hosts.filter_map(|host| Some((host, harm(context, host)?))).collect();
    let (first, Harm { variable, remedy, .. }) = harmed.first()?;
    let seen = harmed.iter().filter_map(|(host, harm)| -> Option<(NodeId, String)> {
        let value = shorten(host.machine.variable(harm.variable)?, 80);
        Some((host.id, format!("{}={value}: {}", harm.variable, harm.why)))
    });
    let summary = |hosts: &str| format!("a login to {hosts} sets {variable}, which cuts its ranks off");
    let search = format!("grep -s {variable} ~/.bashrc ~/.profile ~/.cshrc ~/.tcshrc ~/.zshenv /etc/environment");
    let finding = context
        .about(Severity::Error, "iface.login-setting", summary, seen)?
        .effect("the ranks there inherit it, and MPI_Init or the first message fails")
        .fix(Fix::run(
            "for good, remove it, or the module that sets it, from the start-up files",
            format!("ssh {} {}", quote(first.name()), quote(&search)),
        ));
    Some(finding.cured_by(remedy.clone()))
}

fn harm(context: &Context, host: Reached) -> Option<Harm> {
    let is_own = |name: &&str| host.machine.variable(name).is_some() && !context.model.passes_on(name);
    RANK_SETTINGS.into_iter().find(is_own)?;
    let mut settings = context.snapshot.job.settings.clone();
    for name in RANK_SETTINGS.into_iter().filter(is_own) {
        settings.set(name, host.machine.variable(name)?, Origin::Environment);
    }
    let model = context.model.flavor().model(context.snapshot.job.release(), &settings);
    let component = flawed_components(context, &settings);
    let component = component.map(|(variable, flaw)| Harm::overruled(variable, &flaw.summary));
    let fabric = model.fabric_demand().filter(|_| host.machine.fabric.is_empty()).map(|variable| Harm {
        remedy: may_leave_fabric(context).then_some(Remedy::Overrule(variable)),
        ..Harm::overruled(variable, "it rules out TCP, and no RDMA port is active")
    });
    let providers =
        barren_providers(context, &settings, host).map(|it| Harm::overruled(it, "libfabric finds no network under it"));
    let pins = model.absent_pins(host).into_iter().filter(|pin| pin.is_binding);
    let conflict = model.conflict().into_iter().flatten();
    let over_tcp = (pins.map(|pin| Harm::overruled(pin.variable, "there is no such interface")))
        .chain(conflict.map(|variable| Harm::overruled(variable, "interfaces are both included and excluded")))
        .chain(model.missing_self().map(|list| Harm::mended(list, "it lacks `self`")))
        .chain(model.offers_loopback(host.machine).map(|list| Harm::mended(list, "it lets ranks use loopback")))
        .filter(|_| !context.on_fabric);
    component.into_iter().chain(fabric).chain(providers).chain(over_tcp).find(|harm| is_own(&harm.variable))
}
