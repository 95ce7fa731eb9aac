//! Hosts that are left without an RDMA port that the others can reach.

use super::{NEEDS, if_taken, users};
use crate::base::text::{list, quote};
use crate::facts::{FabricKind, LossKind, NodeId, RailFailure, ReachedHost};
use crate::job::Severity;
use crate::launch::WithoutRail;
use crate::rules::finding::{Finding, Fix};
use crate::rules::grouping::{group, minority};
use crate::rules::headline::{Headline, naming};
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[
    Rule::one(&[Code::FabricNoPort], no_port).needs(NEEDS).explained_by(&[Code::IfaceFabricUnusable]),
    Rule::one(&[Code::FabricNoLibrary], no_library).needs(NEEDS).explained_by(&[Code::PathsLibraryMissing]),
    Rule::many(&[Code::FabricDeviceUnusable], unusable).needs(NEEDS),
    Rule::one(&[Code::FabricNoSuchAddress], no_such_address).needs(NEEDS),
    Rule::one(&[Code::FabricAddressesDiffer], addresses_differ).needs(NEEDS),
];

/// A finding about hosts that have no rail, as grave as that is for this job.
fn without_rail(
    cluster: &Cluster,
    code: Code,
    summary: impl FnOnce(&str) -> Headline,
    seen: Vec<(NodeId, String)>,
) -> Option<Finding> {
    let ways = users(cluster).chain(seen.iter().filter_map(|(node, _)| cluster.snapshot.reached(*node)));
    let ways = Vec::from_iter(ways.map(|host| cluster.plan.rdma(host).without_rail));
    let has_other = users(cluster).any(|host| host.node.rdma.seen().is_none_or(|it| it.has_device()));
    let is_demanded = cluster.plan.traffic.fabric_demand.is_some() || cluster.snapshot.job.unstored.measures_rdma;
    let finding = cluster.about(Severity::Error, code, summary, seen)?;
    let slow = "the job runs, but the messages of the ranks there go over TCP, which is many times slower";
    Some(match () {
        () if is_demanded || (has_other && ways.contains(&WithoutRail::Fails)) => {
            if_taken(cluster, finding.effect("the ranks there cannot reach the others, and the job stops as it starts"))
        }
        () if has_other && ways.contains(&WithoutRail::Unknown) => finding
            .effect("the job either stops as it starts, or falls back to TCP, which is many times slower")
            .into_unknown(),
        () => Finding { severity: Severity::Warning, ..finding.effect(slow) },
    })
}

fn no_port(cluster: &Cluster) -> Option<Finding> {
    let lacking = Vec::from_iter(cluster.rank_hosts().filter(|host| host.machine.fabric.is_empty()));
    let seen = lacking.iter().map(|host| {
        let ports = Vec::from_iter(host.machine.rdma_ports.iter().map(|it| format!("{} is {}", it.name(), it.state)));
        (host.id, if ports.is_empty() { "there is no RDMA device".to_owned() } else { list(&ports) })
    });
    let is_measuring = cluster.snapshot.job.unstored.measures_rdma;
    let model = users(cluster).next();
    let summary = |hosts: &str| naming!(hosts, "no RDMA port is active on {hosts}");
    let finding =
        without_rail(cluster, Code::FabricNoPort, summary, seen.filter(|_| is_measuring || model.is_some()).collect())?;
    let others = model.map(|host| format!("{} has {}", host.name(), list(&host.machine.fabric)));
    let look = Fix::run(
        "see the ports. No line means that the driver is not loaded, DOWN is the cable or the switch, and \
         INIT is the subnet manager",
        "rdma link",
    );
    let look = look.on(&finding.hosts);
    // A lone adapter, as in a head node, is no fabric that the others have lost.
    let is_lost = users(cluster).count() > 1 || lacking.iter().any(|host| !host.machine.rdma_ports.is_empty());
    let is_alarm = is_lost || finding.severity == Severity::Error;
    Some(finding.seen_all(others).fix(look).or_note(is_alarm, "the job runs over TCP"))
}

fn no_library(cluster: &Cluster) -> Option<Finding> {
    let seen = cluster.rank_hosts().filter_map(|host| Some((host.id, host.node.rdma.seen()?.library_error.clone()?)));
    let seen = Vec::from_iter(seen.filter(|_| cluster.ranks_span_hosts()));
    let is_built_without = seen.len() == cluster.rank_hosts().count()
        && seen.iter().all(|(_, said)| said.contains("libuct_ib.so.0: cannot open"));
    let summary =
        |hosts: &str| naming!(hosts, "there is an RDMA port on {hosts}, but the library that uses it does not load");
    let finding = without_rail(cluster, Code::FabricNoLibrary, summary, seen)?;
    let install = install_verbs().on(&finding.hosts);
    let is_alarm = !is_built_without || finding.severity == Severity::Error;
    Some(finding.fix(install).or_note(is_alarm, "this MPI's UCX was built without RDMA, so the job runs over TCP"))
}

fn install_verbs() -> Fix {
    Fix::advice(
        "install libibverbs and its drivers: the package `ibverbs-providers` on Debian and \
         Ubuntu, `libibverbs` elsewhere",
    )
    .as_root()
}

fn unusable(cluster: &Cluster) -> Vec<Finding> {
    let failures = users(cluster).filter_map(|host| {
        let rdma = host.node.rdma.seen()?;
        let (rail, failure) = rdma.rails.iter().find_map(|rail| Some((rail, rail.failure.as_ref()?)))?;
        let said = match failure {
            RailFailure::NoLockedMemory => return None,
            RailFailure::NoDriver => {
                "libibverbs does not list it, for want of a driver or of its file in /dev/infiniband".to_owned()
            }
            RailFailure::NotOpened(error) => format!("it does not open: {error}"),
            RailFailure::NoQueue(error) => format!("it opens, but makes no queue: {error}"),
        };
        let has_no_queue = matches!(failure, RailFailure::NoQueue(_));
        let kind = (*failure == RailFailure::NoDriver, has_no_queue, rdma.has_device());
        Some((kind, (host.id, format!("{}: {said}", rail.port))))
    });
    let findings = group(failures).into_iter().filter_map(|((lacks_driver, has_no_queue, has_another), seen)| {
        let summary = |hosts: &str| naming!(hosts, "you cannot use an RDMA device on {hosts}");
        let finding = match (has_no_queue, has_another) {
            (true, _) => if_taken(
                cluster,
                cluster
                    .about(Severity::Error, Code::FabricDeviceUnusable, summary, seen)?
                    .effect("the job stops as it starts"),
            ),
            (_, true) => cluster
                .about(Severity::Warning, Code::FabricDeviceUnusable, summary, seen)?
                .effect("the job runs on the other devices, with less bandwidth"),
            _ => without_rail(cluster, Code::FabricDeviceUnusable, summary, seen)?,
        };
        let fixes = match (lacks_driver, has_no_queue) {
            (true, _) => vec![
                Fix::run("make the device's file, until the next restart", "modprobe ib_uverbs").as_root().tentative(),
                install_verbs(),
            ],
            (_, true) => vec![Fix::run("see what the driver says", "dmesg | tail").as_root()],
            _ => vec![
                Fix::run(
                    "let users open the device, as is usual. To make that last, correct the rule in udev",
                    "chmod a+rw /dev/infiniband/uverbs*",
                )
                .as_root(),
            ],
        };
        let hosts = finding.hosts.clone();
        Some(finding.fixes(fixes.into_iter().map(|fix| fix.on(&hosts))))
    });
    findings.collect()
}

fn no_such_address(cluster: &Cluster) -> Option<Finding> {
    let lacking = |host: ReachedHost| cluster.plan.rails(host).into_iter().find_map(Result::err);
    let variable = users(cluster).find_map(lacking)?.variable;
    let seen = users(cluster).filter_map(|host| {
        let name = lacking(host)?.port;
        let port = host.machine.rdma_ports.iter().find(|port| port.name() == name)?;
        let has: Vec<String> = match port.kind {
            FabricKind::InfiniBand if variable.ends_with("PKEY") => {
                let keys = port.partition_keys.iter().enumerate().filter(|(_, key)| **key != 0);
                keys.map(|(index, key)| format!("key {key:#06x} at index {index}")).collect()
            }
            _ => port.gids.iter().map(|gid| format!("GID {}", gid.index)).collect(),
        };
        Some((host.id, format!("{name} has only {}", list(&has))))
    });
    let summary = |hosts: &str| naming!(hosts, "{variable} asks for an address that the RDMA port lacks on {hosts}");
    let finding = without_rail(cluster, Code::FabricNoSuchAddress, summary, seen.collect())?;
    let finding = match users(cluster).any(|host| cluster.plan.rdma(host).needs_its_address) {
        true => {
            Finding { severity: Severity::Error, ..finding.effect("the job stops at its first message between hosts") }
        }
        false => finding,
    };
    Some(cluster.without(finding.seen_all(cluster.source_of(variable)), variable))
}

fn addresses_differ(cluster: &Cluster) -> Option<Finding> {
    let strangers = |host: ReachedHost| {
        let losses = &host.node.rdma.seen()?.losses;
        Some(losses.iter().filter(|loss| loss.kind == LossKind::NoCommonRail).count())
    };
    let counts = Vec::from_iter(users(cluster).filter_map(|host| Some((host.id, strangers(host)?))));
    let most = counts.iter().map(|(_, count)| *count).max().filter(|&most| most > 0)?;
    let is_odd = |&&(_, count): &&(NodeId, usize)| count == most || minority(counts.iter().copied()).is_none();
    let rail = |host: ReachedHost| cluster.plan.rails(host).into_iter().find_map(Result::ok);
    let said = |&(node, _): &(NodeId, usize)| Some((node, rail(cluster.snapshot.reached(node)?)?.to_string()));
    let summary = |hosts: &str| naming!(hosts, "the RDMA address of {hosts} does not fit those of the other hosts");
    let finding = without_rail(
        cluster,
        Code::FabricAddressesDiffer,
        summary,
        counts.iter().filter(is_odd).filter_map(said).collect(),
    )?;
    let usual = counts
        .iter()
        .find(|it| !is_odd(it))
        .and_then(said)
        .map(|(node, rail)| format!("{}: {rail}", cluster.name(node)));
    let device = users(cluster).find(|host| finding.hosts[0] == host.name()).and_then(rail)?.device;
    let look = Fix::run(
        "see the addresses of that port. The ports need one kind of GID, a route between them and, on \
         InfiniBand, a common partition",
        format!("ibv_devinfo -v -d {} | grep GID", quote(&device)),
    );
    let look = look.on(&finding.hosts);
    Some(finding.seen_all(usual).fix(look))
}
