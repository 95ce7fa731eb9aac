//! Settings that a host's own start-up files make, which the launching shell does not show.

use crate::checks::context::{Context, Judged};
use crate::finding::{Fix, Severity};
use crate::mpi::{Origin, Remedy};
use crate::snapshot::{LAUNCH, NodeId, RANK_SETTINGS, Reached};
use crate::text::{quote, shorten};

/// A variable under which a host's ranks fail.
struct Harm {
    variable: &'static str,
    why: String,
    remedy: Option<Remedy>,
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
    let search = format!("grep -s {variable} ~/.bashrc ~/.cshrc ~/.tcshrc ~/.zshenv /etc/environment");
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
    let model = context.model.flavor().model(&settings);
    let overruled =
        |variable, why: &str| Harm { variable, why: why.to_owned(), remedy: Some(Remedy::Overrule(variable)) };

    let component = crate::checks::mpi::flawed_components(context, &settings)
        .map(|(variable, flaw)| overruled(variable, &flaw.summary));
    let fabric = model.fabric_demand().filter(|_| host.machine.fabric.is_empty()).map(|variable| Harm {
        // Where the other hosts have a fabric, the cure is not to take them all off it.
        remedy: context.snapshot.workers().all(|it| it.machine.fabric.is_empty()).then_some(Remedy::Overrule(variable)),
        ..overruled(variable, "it rules out TCP, and no RDMA port is active")
    });
    let pins = model.absent_pins(host).into_iter().filter(|pin| pin.is_binding);
    let pins = pins.map(|pin| overruled(pin.variable, "there is no such interface"));
    let conflict = model.conflict().into_iter().flatten();
    let conflict = conflict.map(|variable| overruled(variable, "interfaces are both included and excluded"));
    let lists = [
        (model.missing_self(), "it lacks `self`"),
        (model.offers_loopback(host.machine), "it lets ranks use loopback"),
    ];
    let lists = lists.into_iter().filter_map(|(mended, why)| {
        let (mended, variable) = mended.map(|it| (it.value.is_some().then(|| it.clone()), it.name))?;
        Some(Harm {
            remedy: Some(mended.map_or(Remedy::Overrule(variable), Remedy::Exactly)),
            ..overruled(variable, why)
        })
    });
    let over_tcp = pins.chain(conflict).chain(lists).filter(|_| !context.on_fabric);
    component.into_iter().chain(fabric).chain(over_tcp).find(|harm| is_own(&harm.variable))
}
