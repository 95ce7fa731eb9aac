//! Libraries that the program needs and the loader cannot find.

use crate::base::text::{list, shorten};
use crate::facts::{Libraries, NodeId, Probe, ReachedHost, Role, is_mpi_library};
use crate::job::Severity;
use crate::launch::Remedy;
use crate::rules::finding::{Finding, Fix};
use crate::rules::headline::{Headline, naming};
use crate::rules::mpi::lacks_installation;
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[
    Rule::one(&[Code::PathsLibraryNotForwarded], not_forwarded).needs(&[Probe::Paths]),
    Rule::one(&[Code::PathsLibraryMissing], not_installed).needs(&[Probe::Paths]),
    Rule::one(&[Code::PathsLibraryMissing], mpi_not_installed).needs(&[Probe::Paths]).explained_by(&[
        Code::MpiDaemonMissing,
        Code::MpiDaemonBroken,
        Code::MpiDaemonNotOnPath,
        Code::MpiVersionDiffers,
    ]),
];

fn not_forwarded(cluster: &Cluster) -> Option<Finding> {
    let is_forwarded = cluster.snapshot.job.settings.forwarded.iter().any(|name| name == "LD_LIBRARY_PATH");
    cluster.plan.startup.search.unforwarded.as_ref().filter(|_| !is_forwarded)?;
    let missing =
        missing(cluster, |host, libraries, name| libraries.found_if_forwarded && !is_of_absent_mpi(host, name));
    let starter = cluster.plan.startup.name;
    let summary = |program: &str, names: &str, _: &str| {
        format!("{program} finds {names} only through this shell's LD_LIBRARY_PATH, which {starter} does not forward")
            .into()
    };
    let finding = finding(cluster, Code::PathsLibraryNotForwarded, summary, &missing)?;
    Some(finding.fixes(cluster.forwarding_option("LD_LIBRARY_PATH")).cured_by(Remedy::Forward("LD_LIBRARY_PATH")))
}

fn not_installed(cluster: &Cluster) -> Option<Finding> {
    absent(
        cluster,
        &missing(cluster, |host, libraries, name| !libraries.found_if_forwarded && !is_of_absent_mpi(host, name)),
    )
}

fn mpi_not_installed(cluster: &Cluster) -> Option<Finding> {
    absent(cluster, &missing(cluster, |host, _, name| is_of_absent_mpi(host, name)))
}

fn is_of_absent_mpi(host: ReachedHost, library: &str) -> bool {
    is_mpi_library(library) && lacks_installation(host)
}

/// For each host, those of its missing libraries that `select` picks.
fn missing(cluster: &Cluster, select: impl Fn(ReachedHost, &Libraries, &str) -> bool) -> Vec<(NodeId, Libraries)> {
    let of_host = |host: ReachedHost| {
        let mut all =
            [Role::Program, Role::Extension].into_iter().filter_map(|role| host.node.probe(role)?.libraries());
        all.find_map(|libraries| {
            let missing =
                Vec::from_iter(libraries.missing.iter().filter(|name| select(host, libraries, name)).cloned());
            (!missing.is_empty()).then(|| (host.id, Libraries { missing, ..libraries.clone() }))
        })
    };
    cluster.rank_hosts().filter_map(of_host).collect()
}

fn absent(cluster: &Cluster, missing: &[(NodeId, Libraries)]) -> Option<Finding> {
    let summary = |program: &str, names: &str, hosts: &str| {
        naming!(hosts, "{program} needs {names}, which cannot be loaded on {hosts}")
    };
    let advice = match cluster.snapshot.job.rank.container {
        Some(_) => {
            "add it to the container's image, or bind its directory and put that on the container's LD_LIBRARY_PATH"
        }
        None => {
            "install the library there, load its module, or put the library in a shared directory on LD_LIBRARY_PATH"
        }
    };
    Some(finding(cluster, Code::PathsLibraryMissing, summary, missing)?.fix(Fix::advice(advice)))
}

/// `summary` is given the program, the libraries and the hosts.
fn finding(
    cluster: &Cluster,
    code: Code,
    summary: impl Fn(&str, &str, &str) -> Headline,
    missing: &[(NodeId, Libraries)],
) -> Option<Finding> {
    let (program, names) = (cluster.snapshot.job.program.as_ref()?, shorten(&list(&missing.first()?.1.missing), 120));
    let seen = missing.iter().filter_map(|(node, libraries)| Some((*node, libraries.complaint()?)));
    let finding = cluster.about(Severity::Error, code, |hosts| summary(program, &names, hosts), seen)?;
    Some(
        finding
            .effect("the ranks there exit with \"error while loading shared libraries\", and the job stops or hangs"),
    )
}
