//! Options of ssh that our logins go without, and that stop the launcher's.

use crate::base::text::quote;
use crate::facts::{LAUNCH, NodeId, SshOption};
use crate::job::Severity;
use crate::launch::Failure;
use crate::rules::finding::{Finding, Fix};
use crate::rules::grouping::group;
use crate::rules::headline::{Headline, naming};
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[Rule::many(&[Code::SshOptionStopsJob], harmful_options)];

fn harmful_options(cluster: &Cluster) -> Vec<Finding> {
    let snapshot = cluster.snapshot;
    if !cluster.plan.startup.logins.are_made {
        return Vec::new();
    }
    let logins = snapshot.nodes.iter().enumerate().filter_map(|(id, node)| Some((id, node.login.as_ref()?)));
    let options = group(logins.flat_map(|(id, login)| login.options.iter().map(move |option| (option, id))));
    options.into_iter().filter_map(|(option, nodes)| finding(cluster, option, &nodes)).collect()
}

fn finding(cluster: &Cluster, option: &SshOption, nodes: &[NodeId]) -> Option<Finding> {
    let hosts = cluster.names(nodes);
    let error = |summary: Headline| {
        Finding::new(Severity::Error, Code::SshOptionStopsJob, summary)
            .on([cluster.name(LAUNCH)])
            .effect(cluster.plan.symptom(Failure::Login))
    };
    let remove = |what: &str| {
        Fix::advice(format!("for these hosts, remove {what} from ~/.ssh/config or from the launcher's ssh arguments"))
    };
    Some(match option {
        SshOption::SessionType => error(naming!(hosts, "ssh is set to run no command on {hosts}"))
            .effect("mpirun hangs, and says nothing")
            .fix(remove("`SessionType` or `-N`")),
        SshOption::ForkAfterAuthentication if !cluster.plan.startup.logins.may_fork => {
            error(naming!(hosts, "ssh is set to go into the background on logins to {hosts}"))
                .effect("mpirun takes that for a failure, and says \"Launch proxy failed\"")
                .fix(remove("`ForkAfterAuthentication` or `-f`"))
        }
        SshOption::ForkAfterAuthentication | SshOption::StdinNull => return None,
        SshOption::Forward { listen, is_free } => {
            let tree = &cluster.plan.tree;
            let from_here = nodes.iter().filter(|&&node| tree.iter().all(|&(_, child)| child != node));
            let trouble = match (from_here.take(2).count(), is_free) {
                (0, _) | (1, true) => return None,
                (_, true) => "only one of them can have it",
                (_, false) => "it is taken, or not yours to open",
            };
            error(naming!(hosts, "logins to {hosts} must forward local port {listen}, and {trouble}"))
                .seen("with `ExitOnForwardFailure yes`, ssh ends when it cannot have the port")
                .fix(remove("that `LocalForward` or `DynamicForward`, or `ExitOnForwardFailure`,"))
        }
        SshOption::ControlDirectoryMissing(directory) => {
            error(format!("ssh's `ControlPath` is in {directory}, which does not exist").into())
                .fix(Fix::run("make it", format!("mkdir -p -m 700 {}", quote(directory))))
        }
        SshOption::ControlPathTooLong => error("ssh's `ControlPath` is too long for a socket".into())
            .fix(Fix::advice("in ~/.ssh/config, use `ControlPath ~/.ssh/%C`")),
    })
}
