//! Whether a rank's container starts, holds the program, and lets the rank find its launcher.

use crate::facts::{Container, Inside, NodeId, Observation, Probe, Snapshot};
use crate::job::{ContainerUse, Severity};
use crate::launch::abi;
use crate::rules::finding::{Finding, Fix};
use crate::rules::headline::naming;
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[
    Rule::one(&[Code::ContainerNotStarted], not_started).needs(&[Probe::Paths]),
    Rule::one(&[Code::ContainerProgramMissing], program_missing).needs(&[Probe::Paths]),
    Rule::one(&[Code::ContainerIsolated], isolated).needs(&[Probe::Paths]),
    Rule::one(&[Code::ContainerUnchecked], unchecked).needs(&[Probe::Paths]),
];

pub fn applies(snapshot: &Snapshot) -> bool {
    snapshot.job.rank.container.is_some()
}

fn image<'a>(cluster: &Cluster<'a>) -> Option<&'a str> {
    if let Some(ContainerUse::Image { image, .. }) = &cluster.snapshot.job.rank.container { Some(image) } else { None }
}

fn entered<'a>(cluster: &Cluster<'a>) -> impl Iterator<Item = (NodeId, &'a Inside)> {
    cluster.rank_hosts().filter_map(|host| match host.node.container.seen()? {
        Container::Entered(inside) => Some((host.id, inside)),
        Container::Refused(_) => None,
    })
}

pub fn describe(cluster: &Cluster) -> Result<String, String> {
    let nodes = Some(Vec::from_iter(entered(cluster).map(|(node, _)| node))).filter(|nodes| !nodes.is_empty());
    let (nodes, image) = nodes.zip(image(cluster)).ok_or("it could be started on no host")?;
    Ok(format!("{image} starts on {}, and holds the program", cluster.names(&nodes)))
}

fn not_started(cluster: &Cluster) -> Option<Finding> {
    let seen = cluster.rank_hosts().filter_map(|host| match host.node.container.seen()? {
        Container::Refused(said) => Some((host.id, said.clone())),
        Container::Entered(_) => None,
    });
    let seen = Vec::from_iter(seen);
    let advice = match seen.first()?.1.as_str() {
        said if said.contains("mount source") => {
            "make that path on those hosts, or take it out of --bind and APPTAINER_BIND"
        }
        said if said.contains("unknown") && said.contains("flag") => "correct or remove that option",
        said if said.contains("image") => "build or copy the image again",
        _ => "start the container by hand on one of those hosts, and show the message to your administrator",
    };
    let image = image(cluster)?;
    let finding = cluster.about(
        Severity::Error,
        Code::ContainerNotStarted,
        |hosts| naming!(hosts, "the container {image} does not start on {hosts}"),
        seen,
    )?;
    Some(finding.effect("the ranks there never start, and the job stops or hangs").fix(Fix::advice(advice)))
}

fn program_missing(cluster: &Cluster) -> Option<Finding> {
    let missing = Vec::from_iter(entered(cluster).filter_map(|(node, it)| Some((node, it.missing_program.as_ref()?))));
    let (program, image) = (missing.first()?.1, image(cluster)?);
    let nodes = Vec::from_iter(missing.iter().map(|(node, _)| *node));
    let summary = naming!(cluster.names(&nodes), "inside {image}, {program} is missing or cannot be run on {hosts}");
    let finding = cluster.finding(Severity::Error, Code::ContainerProgramMissing, summary, &nodes);
    let advice =
        "give the path that the program has inside the container; for a file of the host, add --bind and its directory";
    Some(finding.effect("the ranks there stop at once").fix(Fix::advice(advice)))
}

fn isolated(cluster: &Cluster) -> Option<Finding> {
    let job = &cluster.snapshot.job;
    let Some(ContainerUse::Image { cleaning_option, .. }) = &job.rank.container else { return None };
    abi::linked(cluster.snapshot).filter(|_| job.ranks != Some(1))?;
    let error = |summary: String| Finding::new(Severity::Error, Code::ContainerIsolated, summary);
    let starter = cluster.plan.startup.name;
    if entered(cluster).any(|(_, inside)| !inside.keeps_environment) {
        let cause = cleaning_option.as_deref().unwrap_or("APPTAINER_CLEANENV or the like");
        let finding = error(format!("{cause} keeps out the environment variables by which the ranks find {starter}"))
            .effect("MPI_Init fails, or each rank runs alone as rank 0 of 1 and the job exits 0");
        return Some(finding.fix(Fix::advice(format!("remove {cause}"))));
    }
    let finding = error(format!(
        "the container does not see the host's temporary directory, where {starter} keeps the job's files"
    ))
    .effect("MPI_Init fails")
    .fix(Fix::advice("remove --contain or --no-mount, or add `--bind /tmp`"));
    (cluster.plan.resources.shares_temporary && entered(cluster).any(|(_, inside)| !inside.shares_temporary))
        .then_some(finding)
}

fn unchecked(cluster: &Cluster) -> Option<Finding> {
    let job = &cluster.snapshot.job;
    let finding = match job.rank.container.as_ref()? {
        ContainerUse::Unentered(word) => Finding::unknown(
            Code::ContainerUnchecked,
            format!("clustercheck does not look inside a container with {word}"),
        ),
        ContainerUse::Image { .. } => {
            let seen = cluster.rank_hosts().filter_map(|host| match &host.node.container {
                Observation::Seen(Container::Entered(inside)) => {
                    let is_new = |(name, value): &(&String, &String)| {
                        job.settings.values.get(*name).is_none_or(|it| it.value != **value)
                    };
                    let setting = inside
                        .settings
                        .iter()
                        .find(is_new)
                        .map(|(name, _)| format!("it sets {name}, which was not tried"));
                    Some((host.id, inside.unread.clone().or(setting)?))
                }
                _ => None,
            });
            let summary = |hosts: &str| naming!(hosts, "the inside of the container could not be checked on {hosts}");
            cluster.about(Severity::Warning, Code::ContainerUnchecked, summary, seen)?.into_unknown()
        }
    };
    let finding = finding.effect("the hosts were checked, but not the program, its libraries or its MPI");
    Some(
        finding.fix(Fix::advice(
            "for a full check, launch with `apptainer exec IMAGE PROGRAM`, where the image is a file",
        )),
    )
}
