//! Where Open MPI's launcher puts ranks, and what it refuses.

use crate::facts::LAUNCH;
use crate::job::{Binding, HostsGiven, Job, Mapping, Placement, RankfileOption};
use crate::launch::forecast::{Forecast, RankHost, fill, spread};
use crate::launch::{PlacementRules, RankfileRules, SlotLimit};

pub fn rules(job: &Job, is_5: bool) -> PlacementRules {
    let placement = &job.placement;
    PlacementRules {
        slot_limit: Some(SlotLimit {
            unit: "slots",
            symptom: "mpirun stops with \"There are not enough slots available\"",
            waiver: "--oversubscribe",
            counts_threads: false,
            is_per_host: true,
            yields_to_rankfile: !is_5 && job.allocation.is_none(),
        }),
        checked_cpus: Vec::from_iter(placement.highest_cpu.filter(|_| !is_5)),
        binds_to_cores: match placement.binding {
            Binding::Core => true,
            Binding::None | Binding::Other => false,
            // Version 5 lets ranks that it places by socket share their cores.
            Binding::Default if placement.ranks_per_socket.is_some() && is_5 => false,
            Binding::Default if placement.reserves_threads => true,
            Binding::Default => is_5 && placement.mapping == Mapping::Default && placement.ranks_per_host.is_none(),
        },
        starts_at_launch_host: placement.rankfile.is_none() && job.allocation.is_none(),
        rankfile: Some(RankfileRules {
            lacks: match is_5 {
                true => (RankfileOption::Short, "Open MPI 5 has no -rf", "--map-by rankfile:file="),
                false => (RankfileOption::MapBy, "Open MPI 4 has no --map-by rankfile", "--rankfile "),
            },
            sets_size: !is_5,
            gives_hosts: !is_5,
            relative_hosts_need_allocation: !is_5,
            always_binds: !is_5,
            refuses_shared_cores: is_5,
            absent_core_symptom: match is_5 {
                true => "mpirun stops at the \"non-existent CPU\"",
                false => "mpirun exits with status 1, often without a word",
            },
        }),
        ..PlacementRules::default()
    }
}

pub fn slots(placement: &Placement, host: &RankHost) -> u32 {
    match placement.hosts_given {
        HostsGiven::List => host.written.unwrap_or(1),
        _ => host.written.or(host.share.and_then(|share| share.tasks)).unwrap_or(host.cores as u32),
    }
}

pub fn distribute(placement: &Placement, is_5: bool, forecast: &Forecast) -> (Vec<u64>, bool) {
    let each = if placement.reserves_threads { forecast.threads } else { 1 };
    let bindable = forecast.room(|host| host.slots.min(host.cores / each));
    let stops_at_cores =
        placement.reserves_threads || (placement.mapping == Mapping::Default && placement.binding != Binding::None);
    let is_by_node = placement.mapping == Mapping::ByNode && forecast.per_host.is_none();
    let mut room = match is_5 && stops_at_cores && !is_by_node && forecast.ranks <= bindable.iter().sum() {
        true => bindable,
        false => forecast.room(|host| host.slots),
    };
    // It starts with the launch host, wherever that is listed.
    let launch = forecast.hosts.iter().position(|host| host.node == LAUNCH).unwrap_or(0);
    room[..=launch].rotate_right(1);
    let mut counts = if is_by_node { spread(forecast.ranks, &room) } else { fill(forecast.ranks, &room) };
    counts[..=launch].rotate_left(1);
    let slots: u64 = forecast.hosts.iter().map(|host| host.slots).sum();
    (counts, forecast.ranks <= slots && !(is_5 && placement.oversubscribe))
}
