//! Whether each host's interpreter is the one that was meant, and finds what the script imports.

use std::collections::BTreeSet;

use crate::base::text::{list, quote, shorten};
use crate::facts::{LAUNCH, NodeId, Observation, Probe, Python, ReachedHost, Role, Snapshot};
use crate::job::Severity;
use crate::launch::{Remedy, StartedBy};
use crate::rules::finding::{Finding, Fix};
use crate::rules::grouping::minority;
use crate::rules::headline::naming;
use crate::rules::{Cluster, Code, Rule};

const OTHER_ENVIRONMENT: &[Code] = &[Code::PythonOtherEnvironment];

pub const RULES: &[Rule] = &[
    Rule::one(OTHER_ENVIRONMENT, other_environment).needs(&[Probe::Paths]),
    Rule::one(&[Code::PythonModuleMissing], missing).needs(&[Probe::Paths]).explained_by(OTHER_ENVIRONMENT),
    Rule::one(&[Code::PythonMpiNotLoaded], mpi_not_loaded).needs(&[Probe::Paths]).explained_by(&[
        Code::PythonOtherEnvironment,
        Code::MpiDaemonMissing,
        Code::MpiDaemonBroken,
    ]),
    Rule::one(&[Code::PythonBadSyntax], bad_syntax).needs(&[Probe::Paths]).explained_by(OTHER_ENVIRONMENT),
    Rule::one(&[Code::PythonVersionsDiffer], versions_differ).needs(&[Probe::Paths]),
    Rule::one(&[Code::PythonCannotStart], cannot_start).needs(&[Probe::Paths]),
];

pub fn applies(snapshot: &Snapshot) -> bool {
    snapshot.job.rank.is_python || snapshot.nodes.iter().any(|node| node.python.was_tried())
}

fn asked<'a>(cluster: &Cluster<'a>) -> impl Iterator<Item = (ReachedHost<'a>, &'a Python)> + Clone {
    cluster.rank_hosts().filter_map(|host| Some((host, host.node.python.seen()?)))
}

pub fn describe(cluster: &Cluster) -> Result<String, String> {
    let (_, python) = asked(cluster).next().ok_or("no interpreter could be asked")?;
    let stated = python.packages.iter().filter_map(|(name, version)| Some(format!("{name} {}", version.as_ref()?)));
    let stated = Some(shorten(&Vec::from_iter(stated).join(", "), 60)).filter(|it| !it.is_empty());
    let unasked = Vec::from_iter(cluster.rank_hosts().filter(|it| it.node.python.seen().is_none()).map(|it| it.id));
    let place = if unasked.is_empty() { String::new() } else { format!("; not asked on {}", cluster.names(&unasked)) };
    Ok(format!("{} in {} finds {}{place}", python.version, python.prefix, stated.as_deref().unwrap_or("every import")))
}

fn trouble(python: &Python) -> Option<String> {
    let lacks = (!python.missing.is_empty() && !python.edits_path).then(|| format!("has no {}", list(&python.missing)));
    let unloaded = python.mpi_error.as_ref().filter(|_| python.needs_mpi).map(|_| "cannot load MPI".to_owned());
    lacks.or(unloaded).or(python.syntax_error.as_ref().map(|_| "cannot read the script".to_owned()))
}

/// The ways to give these hosts the program that the launch host finds on its `PATH`.
pub fn with_launch_hosts_program(cluster: &Cluster, finding: Finding, nodes: &[NodeId]) -> Finding {
    let hosts = || nodes.iter().filter_map(|&node| cluster.snapshot.reached(node));
    let Some(own) = hosts().find_map(|host| host.node.probe(Role::LaunchHostsProgram)) else { return finding };
    let lacks_it =
        |host: &ReachedHost| host.node.probe(Role::LaunchHostsProgram).is_some_and(|it| it.entry().is_none());
    let lacking = Vec::from_iter(hosts().filter(lacks_it).map(|host| host.id));
    if !lacking.is_empty() {
        let advice = "install it on every host, or in a directory that all hosts share, and give its full path";
        return finding
            .seen(format!("there is no {} on {}", own.path, cluster.names(&lacking)))
            .fix(Fix::advice(advice));
    }
    let starter = cluster.plan.startup.name;
    let finding = finding.fix(Fix::advice(format!("give {starter} the program's full path, {}", quote(&own.path))));
    let is_withheld = |variable: &str| hosts().any(|host| cluster.plan.withholds(host, variable));
    // Whether that Python needs them shows only once it is the one that is asked.
    let job = &cluster.snapshot.job;
    let others = ["LD_LIBRARY_PATH", "PYTHONPATH"].into_iter();
    let others = Vec::from_iter(others.filter(|it| job.rank.is_python && job.settings.is_given(it) && is_withheld(it)));
    let more = format!("it may also need this shell's {}; `clustercheck env` finds all that it needs", list(&others));
    finding
        .fixes((!others.is_empty()).then(|| Fix::advice(more)))
        .cured_by(is_withheld("PATH").then_some(Remedy::Forward("PATH")))
}

fn other_environment(cluster: &Cluster) -> Option<Finding> {
    let here = cluster.snapshot.nodes[LAUNCH].python.seen().filter(|python| trouble(python).is_none())?;
    let others = Vec::from_iter(asked(cluster).filter(|(_, python)| python.prefix != here.prefix));
    let is_fatal = others.iter().any(|(_, python)| trouble(python).is_some());
    let is_alike = |python: &Python| (&python.version, &python.packages) == (&here.version, &here.packages);
    let blamed =
        others.iter().filter(|(_, python)| if is_fatal { trouble(python).is_some() } else { !is_alike(python) });
    let seen = blamed.clone().map(|(host, python)| {
        let trouble = trouble(python).map(|it| format!(", which {it}")).unwrap_or_default();
        (host.id, format!("Python {} in {}{trouble}", python.version, python.prefix))
    });
    let program = cluster.snapshot.job.program.as_ref()?;
    let summary = |hosts: &str| naming!(hosts, "on {hosts}, `{program}` is not the Python that it is in this shell");
    let severity = if is_fatal { Severity::Error } else { Severity::Warning };
    let finding = cluster
        .about(severity, Code::PythonOtherEnvironment, summary, seen)?
        .seen(format!("this shell: Python {} in {}", here.version, here.prefix))
        .effect(match is_fatal {
            true => "the ranks there stop as they start; an environment that you activate is active in that shell only",
            false => "the job runs, but its ranks do not all use the same versions",
        });
    Some(with_launch_hosts_program(cluster, finding, &Vec::from_iter(blamed.map(|(host, _)| host.id))))
}

/// The cure, if these hosts fail only for want of a variable that this shell has.
fn forwarding(cluster: &Cluster, finding: Finding, variable: &'static str, works_here: bool) -> Finding {
    let job = &cluster.snapshot.job;
    let is_set = job.settings.get(variable).is_some() && job.rank.container.is_none();
    let mut failing = cluster.rank_hosts().filter(|host| finding.hosts.contains(&host.node.name));
    match is_set && works_here && failing.any(|host| cluster.plan.withholds(host, variable)) {
        true => finding
            .seen(format!("this shell has {variable}, which {} does not pass on", cluster.plan.startup.name))
            .fixes(cluster.forwarding_option(variable))
            .cured_by(Remedy::Forward(variable)),
        false => finding,
    }
}

fn missing(cluster: &Cluster) -> Option<Finding> {
    let lacking = Vec::from_iter(asked(cluster).filter(|(_, python)| !python.missing.is_empty()));
    let names = BTreeSet::from_iter(lacking.iter().flat_map(|(_, python)| &python.missing));
    let names = shorten(&list(&Vec::from_iter(names)), 120);
    let seen = lacking
        .iter()
        .map(|(host, it)| (host.id, format!("Python {} in {} has no {}", it.version, it.prefix, list(&it.missing))));
    let summary = |hosts: &str| naming!(hosts, "the script imports {names}, which Python does not find on {hosts}");
    let finding = cluster
        .about(Severity::Error, Code::PythonModuleMissing, summary, seen)?
        .effect("the ranks there stop with \"ModuleNotFoundError\", and the others may hang");
    let works_here = cluster.snapshot.nodes[LAUNCH].python.seen().is_some_and(|python| python.missing.is_empty());
    let is_by_scheduler = cluster.plan.startup.started_by == StartedBy::Scheduler;
    let finding =
        forwarding(cluster, finding, "PYTHONPATH", works_here || is_by_scheduler).fix(Fix::advice(match works_here {
            true => "install the same packages there, or use an environment in a directory that all hosts share",
            false => "activate the environment that has those packages, or install them in this one",
        }));
    let is_part_of_own_module = lacking.iter().flat_map(|(_, python)| &python.missing).any(|name| name.contains('.'));
    let rename = "if a file or folder of yours has the same name as a package, Python takes yours: rename it";
    let finding = finding.fixes(is_part_of_own_module.then(|| Fix::advice(rename)));
    Some(match lacking.iter().all(|(_, python)| python.edits_path) {
        true => finding
            .seen("other code runs before that import, and may make the module or change sys.path")
            .into_unknown(),
        false => finding,
    })
}

fn mpi_not_loaded(cluster: &Cluster) -> Option<Finding> {
    let seen = asked(cluster).filter_map(|(host, python)| Some((host.id, python.mpi_error.clone()?)));
    let summary = |hosts: &str| naming!(hosts, "mpi4py cannot load an MPI library on {hosts}");
    let finding = cluster
        .about(Severity::Error, Code::PythonMpiNotLoaded, summary, seen)?
        .effect("the ranks there stop at `from mpi4py import MPI`");
    let works_here = cluster.snapshot.nodes[LAUNCH].python.seen().is_some_and(|python| python.mpi_error.is_none());
    let prefix = cluster.snapshot.job.launcher().and_then(|launcher| launcher.directory.strip_suffix("/bin"));
    let libraries = prefix.map_or("your MPI's lib directory".to_owned(), |it| format!("the lib directory under {it}"));
    let is_by_scheduler = cluster.plan.startup.started_by == StartedBy::Scheduler;
    let finding = forwarding(cluster, finding, "LD_LIBRARY_PATH", works_here || is_by_scheduler)
        .fix(Fix::advice(format!("put {libraries} on LD_LIBRARY_PATH for every host, or install mpi4py again for it")));
    Some(if asked(cluster).any(|(_, python)| python.needs_mpi) { finding } else { finding.into_unknown() })
}

fn bad_syntax(cluster: &Cluster) -> Option<Finding> {
    let said = |python: &Python| Some(format!("Python {}: {}", python.version, python.syntax_error.as_ref()?));
    let seen = asked(cluster).filter_map(|(host, python)| Some((host.id, said(python)?)));
    let finding = cluster.about(
        Severity::Error,
        Code::PythonBadSyntax,
        |hosts| naming!(hosts, "Python cannot read the script on {hosts}"),
        seen,
    )?;
    Some(
        finding
            .effect("the ranks stop with \"SyntaxError\"")
            .fix(Fix::advice("correct that line, or use the Python that it was written for")),
    )
}

fn versions_differ(cluster: &Cluster) -> Option<Finding> {
    let (_, first) = asked(cluster).next()?;
    // Another environment altogether has a finding of its own.
    let asked = |cluster| asked(cluster).filter(|(_, python)| python.prefix == first.prefix);
    let version =
        |python: &Python, name: &str| python.packages.get(name).cloned().flatten().map(|it| format!("{name} {it}"));
    let of_interpreter = Vec::from_iter(asked(cluster).map(|(host, it)| (host.id, format!("Python {}", it.version))));
    let of_package =
        |name: &String| Vec::from_iter(asked(cluster).filter_map(|(host, it)| Some((host.id, version(it, name)?))));
    let mut all = [of_interpreter].into_iter().chain(first.packages.keys().map(of_package));
    let (seen, (_, nodes)) = all.find_map(|seen| Some((seen.clone(), minority(seen)?)))?;
    let summary = naming!(cluster.names(&nodes), "the Python environment on {hosts} has other versions");
    let finding = cluster
        .finding(Severity::Warning, Code::PythonVersionsDiffer, summary, &nodes)
        .seen_all(cluster.observations(seen))
        .effect("the job starts, but its ranks may compute other results, or fail to read each other's objects");
    Some(finding.fix(Fix::advice("use one environment, in a directory that all hosts share")))
}

fn cannot_start(cluster: &Cluster) -> Option<Finding> {
    let fatal = cluster.rank_hosts().filter_map(|host| match &host.node.python {
        Observation::Failed(how) if host.node.python_cannot_start => Some((host.id, how.clone())),
        _ => None,
    });
    let summary = |hosts: &str| naming!(hosts, "Python cannot start on {hosts}");
    let finding = cluster.about(Severity::Error, Code::PythonCannotStart, summary, fatal)?;
    let advice = "unset PYTHONHOME if it is set; otherwise install that Python again";
    Some(finding.effect("the ranks there stop at once").fix(Fix::advice(advice)))
}
