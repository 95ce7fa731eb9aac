//! The rendezvous: how many hosts it waits for, their ranks, and the store at which they meet.

use crate::base::text::{count, shorten};
use crate::facts::{LAUNCH, Lookup, Probe, ReachedHost};
use crate::job::torch::{self, TorchLauncher};
use crate::job::{Origin, PortRange, Severity};
use crate::launch::rendezvous::{Rendezvous, RendezvousKind, nodes};
use crate::launch::{Remedy, StartedBy};
use crate::rules::finding::{Finding, Fix};
use crate::rules::headline::naming;
use crate::rules::{Cluster, Code, Rule};

const NEEDS: &[Probe] = &[Probe::Names, Probe::Paths, Probe::Cores];

pub const RULES: &[Rule] = &[
    Rule::one(&[Code::TorchNodeCount], node_count).needs(NEEDS),
    Rule::one(&[Code::TorchNodeRank], node_rank).needs(NEEDS),
    Rule::one(&[Code::TorchEndpoint], endpoint).needs(NEEDS),
    Rule::one(&[Code::TorchEndpoint], nameless).needs(NEEDS).explained_by(&[Code::DnsSelfUnresolvable]),
    Rule::one(&[Code::TorchPortBusy], port_busy).needs(&[Probe::Names, Probe::Paths, Probe::Connections]),
    Rule::one(&[Code::TorchUnchecked], unchecked).needs(NEEDS),
];

const WAITS: &str = "the hosts wait for each other, and stop after many minutes with a timeout";
const FIRST_NODE: &str = "$(scontrol show hostnames \"$SLURM_JOB_NODELIST\" | head -n 1)";

pub fn next_port(store: &Rendezvous) -> Remedy {
    Remedy::Exactly(store.moved(&store.name, store.port.checked_add(1).unwrap_or(29500)))
}

/// How many times the line is run. None if that is not known.
fn copies(cluster: &Cluster) -> Option<u64> {
    let job = &cluster.snapshot.job;
    if job.outlook.copies.is_some() || job.outlook.queued.is_some() {
        return job.outlook.copies.map(u64::from);
    }
    let by_srun = cluster.plan.forecast.as_ref().ok().filter(|_| cluster.plan.startup.started_by != StartedBy::User);
    let listed = cluster.snapshot.listed().len() as u64;
    (!job.lacks_hosts).then(|| by_srun.map_or(listed, |forecast| forecast.ranks))
}

fn is_judged(cluster: &Cluster) -> bool {
    matches!(
        cluster.snapshot.job.launched_by.torch_launcher(),
        Some(TorchLauncher::Torchrun | TorchLauncher::Accelerate)
    )
}

/// The launcher's name, and its options for the number of hosts and for a host's own number.
fn names(cluster: &Cluster) -> [&'static str; 3] {
    match cluster.snapshot.job.launched_by.torch_launcher() {
        Some(TorchLauncher::Accelerate) => ["accelerate", "--num_machines", "--machine_rank"],
        _ => ["torchrun", "--nnodes", "--node-rank"],
    }
}

fn is_started_host_by_host(cluster: &Cluster) -> bool {
    cluster.snapshot.job.unstored.is_running && cluster.plan.startup.started_by == StartedBy::User
}

fn node_count(cluster: &Cluster) -> Option<Finding> {
    let (job, copies, [launcher, option, _]) = (&cluster.snapshot.job, copies(cluster)?, names(cluster));
    let (settings, typed) = (&job.settings, job.settings.get(torch::NODES).unwrap_or("1"));
    // An option with no value is reported as `torch.bad-value`.
    let given = settings.values.get(torch::NODES);
    let lacks_value = given.is_some_and(|it| it.value.is_empty() && it.origin == Origin::LaunchLine);
    if !is_judged(cluster) || settings.open.contains(torch::NODES) || lacks_value {
        return None;
    }
    let error = |summary: String| Finding::new(Severity::Error, Code::TorchNodeCount, summary);
    let mend = Fix::advice(format!("give {launcher} `{option} {copies}`"));
    let Some((least, most)) = nodes(settings) else {
        return Some(
            error(format!("{launcher} cannot read `{option} {}`", shorten(typed, 40)))
                .effect("it stops at once")
                .fix(mend),
        );
    };
    let hosts = job.queued().map_or(cluster.snapshot.listed().len() as u64, |it| it.nodes.map_or(copies, u64::from));
    let lacks_srun = job.outlook.copies == Some(1) && cluster.plan.startup.started_by == StartedBy::User;
    let started = match copies {
        _ if lacks_srun => "the script starts it only on the first node".to_owned(),
        _ if copies == hosts => format!("it is started on {}", count(hosts as usize, "host")),
        1 => "srun starts it only once".to_owned(),
        _ => format!("srun starts it {copies} times, on {}", count(hosts as usize, "host")),
    };
    let summary = format!("{launcher} is told `{option} {typed}`, but {started}");
    let once = match () {
        () if lacks_srun => {
            Some(Fix::advice(format!("put `srun` in front of `{launcher}`, to start it on every node")))
        }
        () if copies > hosts => {
            Some(Fix::advice(format!("give srun `--ntasks-per-node=1`; {launcher} starts the workers itself")))
        }
        () => None,
    };
    let warning = |summary| Finding { severity: Severity::Warning, ..error(summary) };
    let finding = if copies < least.into() {
        error(summary).effect("it waits for the missing hosts, and stops after many minutes")
    } else if lacks_srun && hosts > 1 && job.queued().is_some() {
        warning(summary).effect("the job's other nodes stay idle")
    } else if copies <= most.into() {
        return None;
    } else if cluster.plan.rendezvous.is_some() {
        error(summary).effect("the first to arrive run the job, and the others fail")
    } else {
        let join = "for one job on all hosts, drop `--standalone`, and add `--rdzv-backend c10d --rdzv-endpoint \
            HOST:29500`";
        let alone = warning(summary).effect("each runs a whole job of its own, and they never talk");
        alone.fix(Fix::advice(join).with_placeholder())
    };
    Some(finding.fix(once.unwrap_or(mend)))
}

fn node_rank(cluster: &Cluster) -> Option<Finding> {
    let store =
        cluster.plan.rendezvous.as_ref().filter(|it| it.kind == RendezvousKind::Static && is_judged(cluster))?;
    let settings = &cluster.snapshot.job.settings;
    // A line that is really started here has this host's rank, and says nothing of the others'.
    if is_started_host_by_host(cluster) && settings.get(torch::NODE_RANK).is_some() {
        return None;
    }
    if settings.open.contains(torch::NODE_RANK) {
        return None;
    }
    let [launcher, _, option] = names(cluster);
    let rank: u32 = settings.get(torch::NODE_RANK).unwrap_or("0").parse().ok()?;
    (copies(cluster)? > 1 && nodes(settings) != Some((1, 1))).then_some(())?;
    let seen = match settings.get(torch::NODE_RANK) {
        Some(_) => format!("the same line, with `{option} {rank}`, is run on each host"),
        None => format!("the line has no `{option}`, and no `--rdzv-backend c10d` to assign the ranks"),
    };
    let is_typed_on_each = cluster.plan.startup.started_by == StartedBy::User;
    let trap = settings.get(torch::NODE_RANK).filter(|_| !is_typed_on_each).map(|_| {
        "a variable such as `$SLURM_PROCID` does not help: the shell fills it in once, before srun starts".to_owned()
    });
    let name = match store.host.filter(|_| !store.is_loopback()) {
        Some(_) => &store.name,
        None if is_typed_on_each => "FIRST_HOST",
        None => FIRST_NODE,
    };
    let own = match is_typed_on_each {
        true => "or give each host its own rank, from 0 on the master. To check such a launch, write \
            `--node-rank EACH` here"
            .to_owned(),
        false => {
            format!(
                "or let each task read its own rank: `srun bash -c '{launcher} … {option} \
                 $SLURM_NODEID …'`, in single quotes"
            )
        }
    };
    let summary = format!("every host would think that it is node {rank}");
    let finding = Finding::new(Severity::Error, Code::TorchNodeRank, summary).seen(seen).seen_all(trap).effect(WAITS);
    let c10d = Fix::advice(format!(
        "let torchrun assign the ranks: drop `--node-rank`, `--master-addr` and `--master-port`, and use \
         `--rdzv-backend c10d --rdzv-endpoint {name}:{}`",
        store.port
    ));
    if launcher != "torchrun" {
        return Some(finding.fix(Fix::advice(own.trim_start_matches("or "))));
    }
    Some(finding.fixes([c10d, Fix::advice(own)]))
}

fn endpoint(cluster: &Cluster) -> Option<Finding> {
    let (snapshot, settings) = (cluster.snapshot, &cluster.snapshot.job.settings);
    let store = cluster.plan.rendezvous.as_ref().filter(|it| it.kind != RendezvousKind::Other)?;
    if let Some(queued) = snapshot.job.queued() {
        let is_spread = queued.nodes.is_some_and(|nodes| nodes > 1) && copies(cluster)? > 1;
        let summary = format!("the hosts are to meet at {}, which on each host is that host itself", store.name);
        let finding =
            Finding::new(Severity::Error, Code::TorchEndpoint, summary).seen_all(cluster.source_of(store.variable));
        return (is_spread && store.is_loopback()).then(|| finding.effect(WAITS).fix(name_first_node(&store.name)));
    } else if !cluster.ranks_span_hosts() {
        return None;
    }
    let (name, first) = (shorten(&store.name, 80), snapshot.reached(snapshot.listed().first()?.0)?);
    // Where the ranks are fixed, rank 0 holds the store; srun gives that rank to its first host.
    let is_fixed = store.kind == RendezvousKind::Static
        && cluster.plan.startup.started_by != StartedBy::User
        && snapshot.job.unknown_launcher().is_none();
    let is_told = settings.get(torch::CONFIGURATION).is_some();
    let (summary, culprit, seen) = match store.host {
        _ if store.is_loopback() => {
            (format!("the hosts are to meet at {name}, which on each host is that host itself"), None, None)
        }
        // It may be one that could not be reached, which has a finding of its own.
        None if is_told || snapshot.nodes.iter().any(|node| !node.is_reached()) => return None,
        None => (format!("the hosts are to meet at `{name}`, which is none of them"), None, None),
        Some(host) if is_fixed && host.id != first.id => {
            (format!("the hosts are to meet at {name}, but rank 0 runs on {}", first.name()), None, None)
        }
        Some(host) if store.kind == RendezvousKind::C10d && !is_told && store.is_recognised_by(host) == Some(false) => {
            let hostname = &host.machine.hostname;
            let seen = format!(
                "torchrun compares it with the hostname `{hostname}`, which resolves to {} there",
                host.node.address_of(hostname)?
            );
            (
                format!("{} does not take `{name}` for itself, so no host opens the store", host.name()),
                Some(host),
                Some(seen),
            )
        }
        Some(_) => return None,
    };
    let better = culprit.map_or(first.name(), |host| &host.machine.hostname);
    let finding =
        cluster.finding(Severity::Error, Code::TorchEndpoint, summary, &Vec::from_iter(culprit.map(|it| it.id)));
    let finding = finding.seen_all(cluster.source_of(store.variable)).seen_all(seen).effect(WAITS);
    let in_script = (store.is_loopback() && snapshot.job.slurm_allocation().is_some()).then(|| name_first_node(&name));
    Some(cluster.mended(finding.fixes(in_script), store.moved(better, store.port)))
}

fn name_first_node(wrong: &str) -> Fix {
    Fix::advice(format!(
        "name the job's first node: in place of `{wrong}`, on that line or in its variable, write `{FIRST_NODE}`"
    ))
}

/// To learn whether it is the endpoint, torchrun resolves its own hostname, and does not survive a failure.
fn nameless(cluster: &Cluster) -> Option<Finding> {
    let store = cluster.plan.rendezvous.as_ref().filter(|it| it.kind == RendezvousKind::C10d && !it.is_loopback())?;
    if cluster.snapshot.job.queued().is_some() {
        return None;
    }
    cluster.snapshot.job.settings.get(torch::CONFIGURATION).is_none().then_some(())?;
    let fails = |host: &ReachedHost| {
        store.name != host.machine.hostname && host.node.lookup(&host.machine.hostname) == Some(&Lookup::NotFound)
    };
    let hosts = Vec::from_iter(cluster.rank_hosts().filter(fails));
    let seen = hosts.iter().map(|host| (host.id, format!("`{}` does not resolve", host.machine.hostname)));
    let summary = |hosts: &str| {
        naming!(hosts, "torchrun on {hosts} cannot look up the hostname, to tell whether it holds the store")
    };
    let finding = cluster.about(Severity::Error, Code::TorchEndpoint, summary, seen)?;
    let entries = hosts
        .iter()
        .take(2)
        .filter_map(|&host| crate::rules::dns::hosts_entry(cluster, &host.machine.hostname, host, &[host.id], false));
    Some(finding.effect("it stops with \"Name or service not known\"").fixes(entries))
}

fn port_busy(cluster: &Cluster) -> Option<Finding> {
    let store = cluster.plan.rendezvous.as_ref().filter(|it| it.kind != RendezvousKind::Other && !it.is_assumed)?;
    let host = store.host.or(cluster.rank_hosts().next().filter(|_| store.is_loopback()))?;
    // On another host, the job itself may have opened the port by now.
    if is_started_host_by_host(cluster) && host.id != LAUNCH {
        return None;
    }
    let error = host.node.listeners.iter().find(|it| it.range == PortRange::single(store.port))?.port.as_ref().err()?;
    let summary = format!("port {}, where the hosts are to meet, cannot be opened on {}", store.port, host.name());
    let finding = cluster.finding(Severity::Error, Code::TorchPortBusy, summary, &[host.id]).seen(error);
    let look = Fix::run(
        "see which program uses that port; often it is an earlier run of yours. No name is shown \
         for another user's program",
        format!("ss -ltnp 'sport = :{}'", store.port),
    )
    .tentative();
    let finding = finding
        .effect("the job stops with \"address already in use\", or its hosts talk to the wrong program and hang");
    let finding = finding.fix(look.on([host.name()]));
    // The other hosts would go on calling the old port.
    if is_started_host_by_host(cluster) {
        return Some(finding.fix(Fix::advice("or choose another port, in the line on every host")));
    }
    Some(finding.cured_by(next_port(store)))
}

fn unchecked(cluster: &Cluster) -> Option<Finding> {
    let job = &cluster.snapshot.job;
    let store = cluster.plan.rendezvous.as_ref()?;
    let (summary, advice) = match () {
        () if job.lacks_hosts
            && job.script.is_none()
            && cluster.plan.startup.started_by == StartedBy::User
            && job.unknown_launcher().is_none() =>
        {
            (
                "the job is for several hosts, and only this machine was checked".to_owned(),
                match job.unstored.is_running {
                    true => {
                        "give the file that lists the job's hosts: `clustercheck why HOSTFILE`, or \
                         `clustercheck run HOSTFILE -- …`"
                    }
                    false => "give the hosts: `clustercheck HOSTFILE -- torchrun …`",
                },
            )
        }
        () if store.kind == RendezvousKind::Other => (
            format!("the rendezvous backend `{}` was not checked", shorten(job.settings.get(torch::BACKEND)?, 40)),
            "`--rdzv-backend c10d` needs no server, and is checked",
        ),
        () if store.is_assumed && !job.lacks_hosts => (
            format!("where the hosts meet is known only when the job runs; {}:{} was checked", store.name, store.port),
            crate::rules::script::GUARD,
        ),
        () => return None,
    };
    Some(
        Finding::unknown(Code::TorchUnchecked, summary)
            .effect("the hosts may fail to find each other")
            .fix(Fix::advice(advice)),
    )
}
