//! Slow and lossy hosts and links, as their retests confirm them.

use crate::base::text::{count, latency, quote, rate};
use crate::facts::{NodeId, Probe, Speed};
use crate::job::Severity;
use crate::rules::finding::{Finding, Fix};
use crate::rules::grouping::{distinct, examples, group};
use crate::rules::headline::{Headline, naming};
use crate::rules::{Cluster, Code, Rule};
use crate::survey::outliers::{Baseline, Culprits, Trouble};

pub const RULES: &[Rule] = &[Rule::many(
    &[Code::PingpongLossy, Code::PingpongSlowHost, Code::PingpongSlowDirection, Code::PingpongSlowLink],
    slow_or_lossy,
)
.needs(&[Probe::Names, Probe::Connections, Probe::Speeds])];

/// A whole cluster is called slow only below both of these, which no single TCP stream on a sound link is.
const MIN_SHARE_OF_LINK: f64 = 0.05;
const MIN_MB_PER_S: f64 = 50.0;

/// Which way a host is slow.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Way {
    Both,
    Sending,
    Receiving,
}

fn slow_or_lossy(cluster: &Cluster) -> Vec<Finding> {
    let speeds = cluster.snapshot.speeds.items();
    let Some(baseline) = Baseline::of_first_round(speeds) else { return Vec::new() };
    let is_rdma = cluster.snapshot.job.unstored.measures_rdma;
    let culprits = Culprits::find(speeds, baseline);
    let worst =
        |speeds: &[&Speed]| speeds.iter().filter_map(|speed| baseline.trouble(speed)).min().unwrap_or(Trouble::Slow);
    let hosts =
        group(culprits.hosts.iter().map(|(&node, speeds)| ((worst(speeds), way(node, speeds, baseline)), node)));
    let mut findings: Vec<Finding> = Vec::new();
    for ((trouble, way), nodes) in hosts {
        let hosts = cluster.names(&nodes);
        let (code, summary) = match (trouble, way) {
            (Trouble::Lossy, _) => (Code::PingpongLossy, naming!(hosts, "packets are lost to or from {hosts}")),
            (_, Way::Both) => {
                (Code::PingpongSlowHost, naming!(hosts, "the link of {hosts} is slow with every partner"))
            }
            (_, Way::Sending) => {
                (Code::PingpongSlowDirection, naming!(hosts, "sending from {hosts} is slow, though receiving is not"))
            }
            (_, Way::Receiving) => {
                (Code::PingpongSlowDirection, naming!(hosts, "receiving on {hosts} is slow, though sending is not"))
            }
        };
        let speeds: Vec<&Speed> = nodes.iter().flat_map(|node| culprits.hosts[node].iter().copied()).collect();
        let interface = cluster.snapshot.reached(nodes[0]).and_then(|host| cluster.snapshot.known_interface(host));
        let look = interface.map(|it| {
            Fix::run(
                "look at the link's speed and error counts, then at its cable and switch port",
                match is_rdma {
                    true => "ibv_devinfo -v | grep -E 'hca_id|active_'; rdma statistic show".to_owned(),
                    false => format!("ethtool {0}; ip -s link show {0}", quote(&it.name)),
                },
            )
        });
        findings.push(
            warning(cluster, code, summary, &nodes, &speeds, baseline)
                .fixes(look.map(|fix| fix.on(cluster.hosts_of(&nodes)))),
        );
    }
    for (is_lossy, speeds) in
        group(culprits.links.iter().map(|&speed| (baseline.trouble(speed) == Some(Trouble::Lossy), speed)))
    {
        let nodes = distinct(speeds.iter().flat_map(|speed| [speed.from, speed.to]));
        let (code, what) =
            if is_lossy { (Code::PingpongLossy, "loses packets") } else { (Code::PingpongSlowLink, "is slow") };
        let finding = warning(
            cluster,
            code,
            naming!(cluster.names(&nodes), "the path between {hosts} {what}"),
            &nodes,
            &speeds,
            baseline,
        );
        findings.push(finding.fix(Fix::advice("look at the switches and cables between them")));
    }
    if findings.is_empty() && !is_rdma {
        findings.extend(below_link_speed(cluster));
    }
    let on_fabric = "the ranks use the RDMA fabric, so only start-up and file traffic suffer";
    findings.into_iter().map(|finding| finding.or_note(is_rdma || !cluster.on_fabric, on_fabric)).collect()
}

/// A pair that does not stand out, and for choice one that was measured alone.
fn typical<'a>(cluster: &Cluster<'a>) -> Option<&'a Speed> {
    let speeds = cluster.snapshot.speeds.items();
    let baseline = Baseline::of_first_round(speeds)?;
    speeds.iter().min_by_key(|speed| (baseline.trouble(speed).is_some(), !speed.retest))
}

pub fn describe(cluster: &Cluster) -> Result<String, String> {
    let snapshot = cluster.snapshot;
    let typical = typical(cluster).ok_or("no two hosts connect")?;
    let mut parts = vec![latency(typical.latency_us)];
    parts.extend(typical.slower_direction().map(rate));
    let mut detail = parts.join(", ") + if typical.from == typical.to { " over loopback" } else { "" };
    let measured = distinct(snapshot.speeds.iter().flat_map(|speed| [speed.from, speed.to]));
    let unmeasured =
        distinct(snapshot.workers().map(|host| host.id).filter(|node| measured.binary_search(node).is_err()));
    let spared = distinct(
        snapshot.speeds.iter().filter(|speed| speed.mb_per_s.is_none()).flat_map(|speed| [speed.from, speed.to]),
    );
    if !unmeasured.is_empty() {
        detail += &format!("; not measured on {}", cluster.names(&unmeasured));
    }
    if !spared.is_empty() {
        detail += &format!("; no bandwidth test on {}, to spare other work", cluster.names(&spared));
    }
    Ok(detail)
}

fn way(node: NodeId, speeds: &[&Speed], baseline: Baseline) -> Way {
    let is_slow = |sending: bool| {
        speeds.iter().any(|it| {
            it.mb_per_s.is_some_and(|rates| baseline.is_slow(rates[usize::from((it.from == node) != sending)]))
        })
    };
    match (is_slow(true), is_slow(false)) {
        (true, false) => Way::Sending,
        (false, true) => Way::Receiving,
        _ => Way::Both,
    }
}

fn warning(
    cluster: &Cluster,
    code: Code,
    summary: Headline,
    nodes: &[NodeId],
    speeds: &[&Speed],
    baseline: Baseline,
) -> Finding {
    let seen = speeds.iter().map(|speed| {
        let (from, to) = (cluster.name(speed.from), cluster.name(speed.to));
        match (baseline.trouble(speed), speed.mb_per_s) {
            (Some(Trouble::Lossy), _) => format!(
                "{from} with {to}, alone: {} in {}",
                count(speed.retransmissions as usize, "retransmission"),
                count(speed.round_trips as usize, "round trip")
            ),
            (Some(Trouble::Slow), Some([out, back])) => {
                format!("{from} to {to}, alone: {}, and {} back", rate(out), rate(back))
            }
            _ => format!("{from} with {to}, alone: {}", latency(speed.latency_us)),
        }
    });
    let usual = [Some(latency(baseline.latency_us)), baseline.mb_per_s.map(rate)]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(", ");
    cluster
        .finding(Severity::Warning, code, summary, nodes)
        .seen_all(examples(seen))
        .seen_all(
            (cluster.snapshot.speeds.iter().filter(|it| !it.retest).count() > 1)
                .then(|| format!("the cluster's median is {usual}")),
        )
        .effect("the job runs, but every collective waits for its slowest link")
}

fn below_link_speed(cluster: &Cluster) -> Option<Finding> {
    let snapshot = cluster.snapshot;
    let best = snapshot
        .speeds
        .iter()
        .filter(|speed| speed.from != speed.to)
        .filter_map(|speed| Some(speed.slower_direction()? / (1.0 - speed.queued[1])))
        .reduce(f64::max)?;
    let nominal = cluster.networks.first()?.interfaces(snapshot).map(|(_, interface)| interface.mbit_per_s).min()??;
    let nodes = distinct(snapshot.speeds.iter().flat_map(|speed| [speed.from, speed.to]));
    (best < MIN_MB_PER_S.min(f64::from(nominal) / 8.0 * MIN_SHARE_OF_LINK)).then(|| {
        cluster
            .finding(
                Severity::Warning,
                Code::PingpongSlowLink,
                naming!(cluster.names(&nodes), "the network between {hosts} is far slower than its links"),
                &nodes,
            )
            .seen(format!("the best pair reaches at most {}, on links of {nominal} Mbit/s", rate(best)))
            .effect("the job runs, but large messages are very slow")
            .fix(Fix::advice("look for a slow switch, a rate limit or other traffic between them"))
    })
}
