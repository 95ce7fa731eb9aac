//! A finding for each way in which a login fails.

use super::keys;
use super::keys::Server;
use crate::base::text::{operand, quote};
use crate::facts::{Cause, LAUNCH, Login, NodeId, Probe, SshOption, Stage};
use crate::job::Severity;
use crate::launch::Failure;
use crate::rules::cluster::Cluster;
use crate::rules::finding::{Finding, Fix};
use crate::rules::grouping::group;
use crate::rules::headline::{Headline, naming};
use crate::rules::{Code, Rule, scheduler, security};

pub const RULES: &[Rule] = &[Rule::many(
    &[
        Code::SshNoClient,
        Code::SshBadConfiguration,
        Code::SshNoRoute,
        Code::SshRefused,
        Code::SshTimeout,
        Code::SshHostKeyUnknown,
        Code::SshHostKeyChanged,
        Code::SshKeyRefused,
        Code::SshPasswordWanted,
        Code::SshAccountRefused,
        Code::SshPenalised,
        Code::SshStartupReadsInput,
        Code::SshClosed,
        Code::SshStartupFails,
        Code::SshStartupHangs,
        Code::SshAgentCannotRun,
        Code::SshAgentLost,
        Code::SshNotTried,
        Code::SystemProcessLimit,
    ],
    failed,
)
.needs(&[Probe::Paths])
.explained_by(&[Code::SecurityFapolicyd])];

fn failed(cluster: &Cluster) -> Vec<Finding> {
    let snapshot = cluster.snapshot;
    let logins = snapshot.nodes.iter().enumerate().filter_map(|(id, node)| Some((id, node.login.as_ref()?)));
    let failed = logins.filter_map(|(id, login)| {
        let cause = login.cause().filter(|_| !super::jumps::explains(cluster, login))?;
        let was_accepted = matches!(cause, Cause::Silent | Cause::Closed) && login.stage >= Stage::Accepted;
        Some(((cause, was_accepted), (id, login)))
    });
    group(failed)
        .into_iter()
        .filter_map(|((cause, was_accepted), logins)| finding(cluster, cause, was_accepted, &logins))
        .collect()
}

/// None where another area reports the cause.
fn finding(cluster: &Cluster, cause: Cause, was_accepted: bool, logins: &[(NodeId, &Login)]) -> Option<Finding> {
    let nodes: Vec<NodeId> = logins.iter().map(|(node, _)| *node).collect();
    let (hosts, first) = (cluster.names(&nodes), logins.first()?.1);
    let servers: Vec<Server> = logins.iter().map(|(node, login)| Server::node(cluster, *node, login)).collect();
    let target = &servers[0].destination;
    let port = first.address.map_or(22, |address| address.port());
    let error = |code: Code, summary: Headline| {
        cluster.finding(Severity::Error, code, summary, &nodes).effect(cluster.plan.symptom(Failure::Login))
    };
    let unknown = |code: Code, summary: Headline| cluster.unknown(code, summary, &nodes);
    let leave_out = || leave_out(cluster);
    let as_launcher = |command: &str| match cluster.plan.startup.logins.run_profile() {
        true => format!("ssh {target} '. ./.profile; {command}'"),
        false => format!("ssh {target} {command}"),
    };

    let finding = match cause {
        Cause::Unresolvable | Cause::LargePacketsLost | Cause::JumpHost => return None,
        Cause::NotTried if cluster.snapshot.via.is_scheduled() => return None,
        Cause::NotTried => unknown(Code::SshNotTried, naming!(hosts, "no login to {hosts} was tried"))
            .fix(Fix::advice("raise that limit, or check fewer hosts at a time")),
        Cause::AgentLost => unknown(Code::SshAgentLost, naming!(hosts, "{hosts} answered at first, and then failed"))
            .effect("a host that has just died or frozen stops the job too; nothing else is known of it")
            .fix(Fix::advice("run the check again")),
        Cause::AgentCannotRun | Cause::Closed | Cause::Silent
            if first.said().iter().any(|line| line.contains(" fork")) =>
        {
            error(Code::SystemProcessLimit, naming!(hosts, "a login to {hosts} cannot start a process"))
                .fix(Fix::advice("end your other processes there, or raise `ulimit -u` for your account"))
        }
        Cause::AgentCannotRun => agent_cannot_run(cluster, &nodes, logins),
        _ if cluster.snapshot.via.is_scheduled() => return None,
        Cause::NoClient => Finding {
            hosts: vec![cluster.name(LAUNCH).to_owned()],
            spans: Vec::new(),
            ..error(Code::SshNoClient, "this machine has no ssh client".into())
        }
        .fix(Fix::advice("install OpenSSH's client, or put it on PATH")),
        Cause::BadConfiguration => Finding {
            hosts: vec![cluster.name(LAUNCH).to_owned()],
            spans: Vec::new(),
            ..error(Code::SshBadConfiguration, "ssh rejects its own configuration".into())
        }
        .fix(mend_configuration(first)),
        Cause::NoRoute => error(Code::SshNoRoute, naming!(hosts, "there is no route to {hosts}"))
            .fix(Fix::advice("check that the machine is on and plugged in, and that it still has that address"))
            .fix(leave_out()),
        Cause::Refused => error(Code::SshRefused, naming!(hosts, "nothing accepts ssh on port {port} of {hosts}"))
            .fix(start_sshd().on(cluster.hosts_of(&nodes)))
            .fix(Fix::advice("if sshd listens elsewhere, give the host a `Port` line in ~/.ssh/config").tentative()),
        Cause::TimedOut if first.stage == Stage::Connected => {
            error(Code::SshTimeout, naming!(hosts, "sshd on {hosts} accepts a connection and then says nothing"))
                .fix(Fix::advice(
                    "the machine is probably frozen or out of memory; ask the \
                     administrator to look at the machine",
                ))
                .fixes([wait_longer(), leave_out()])
        }
        Cause::TimedOut => error(Code::SshTimeout, naming!(hosts, "ssh to {hosts} gets no answer"))
            .fix(Fix::advice(format!("see that the machine is on, and that no firewall drops port {port}")))
            .fixes([wait_longer(), leave_out()]),
        Cause::HostKeyUnknown => {
            error(Code::SshHostKeyUnknown, naming!(hosts, "you have not accepted the host key of {hosts}"))
                .fix(keys::accept(&servers))
        }
        Cause::HostKeyChanged => error(Code::SshHostKeyChanged, naming!(hosts, "the host key of {hosts} has changed"))
            .fixes(keys::replace(&servers)),
        Cause::KeyRefused => keys::explain(
            cluster,
            error(Code::SshKeyRefused, naming!(hosts, "your key is refused on {hosts}")),
            &servers,
        ),
        Cause::PasswordWanted => keys::explain(
            cluster,
            error(Code::SshPasswordWanted, naming!(hosts, "logins to {hosts} want a password")),
            &servers,
        ),
        Cause::AccountRefused => {
            error(Code::SshAccountRefused, naming!(hosts, "your account may not log in to {hosts}")).fix(Fix::advice(
                "if the site allows logins only during a job, run this inside an allocation; otherwise ask for access",
            ))
        }
        Cause::Penalised => {
            error(Code::SshPenalised, naming!(hosts, "sshd on {hosts} refuses logins from this machine for now"))
                .seen(PENALTY)
                .fix(sit_out())
        }
        Cause::ReadsInput => {
            let has_no_input = !cluster.plan.startup.logins.have_input || first.options.contains(&SshOption::StdinNull);
            unknown(Code::SshStartupReadsInput, naming!(hosts, "a start-up file on {hosts} waits for input"))
                .effect(match has_no_input {
                    true => "mpirun's logins have no input, so the job may run; but these hosts could not be checked",
                    false => "mpirun hangs, and says nothing, unless that wait has a time limit",
                })
                .fix(Fix::run(
                    "give that command `</dev/null` in your start-up files, until this prints ok",
                    format!("echo ok | {}", as_launcher("cat")),
                ))
                .fix(wait_longer())
        }
        Cause::Closed if was_accepted => {
            error(Code::SshStartupFails, naming!(hosts, "the login to {hosts} ends before it runs a command")).fix(
                Fix::run(
                    "look for `exit` or `exec` in your start-up files, a forced command, or an /etc/nologin \
                     there, until this prints ok",
                    as_launcher("echo ok"),
                ),
            )
        }
        Cause::Closed | Cause::ForwardingRefused => {
            error(Code::SshClosed, naming!(hosts, "sshd on {hosts} ends the login"))
                .fix(Fix::run("see how far the login comes", format!("ssh -v {target} true")))
        }
        Cause::Silent if first.stage >= Stage::Shell => {
            unknown(Code::SshStartupHangs, naming!(hosts, "the shell on {hosts} hangs while it looks for our agent"))
                .effect("a hung home or temporary directory would stop the job too")
                .fix(wait_longer())
        }
        Cause::Silent if was_accepted => unknown(
            Code::SshStartupHangs,
            naming!(hosts, "the login to {hosts} is accepted, and then hangs before it runs a command"),
        )
        .effect("if the login never goes on, the job hangs too, and says nothing")
        .fix(Fix::run(
            "a start-up file such as ~/.bashrc is waiting, or home is a hung mount; correct that \
             until this command returns",
            as_launcher("true"),
        ))
        .fix(wait_longer()),
        Cause::Silent => unknown(Code::SshTimeout, naming!(hosts, "the login to {hosts} did not finish in time"))
            .effect(
                "if it never does, the job hangs too; sshd may be waiting for a hung home directory or a name server",
            )
            .fix(wait_longer()),
    };
    let finding = if cause == Cause::Silent { security::homes::explain_stall(cluster, finding) } else { finding };
    let finding = scheduler::allow_for_closed_site(cluster, cause, finding);
    // With its own name taken out, what each host said is mostly the same.
    let said = |login: &Login| {
        if logins.len() > 1 && login.name.len() > 2 {
            last_words(login).replace(&login.name, "HOST")
        } else {
            last_words(login)
        }
    };
    let evidence = cluster.observations(logins.iter().map(|(node, login)| (*node, said(login))));
    Some(super::unless_scheduled(
        cluster,
        Finding { evidence: [evidence, finding.evidence.clone()].concat(), ..finding },
    ))
}

fn leave_out(cluster: &Cluster) -> Fix {
    // A pipe cannot be read again.
    let is_file = |path: &&str| *path != "-" && !path.starts_with("/dev/") && !path.starts_with("/proc/");
    let Some(path) = cluster.snapshot.job.hosts.path().filter(is_file) else {
        return Fix::advice(
            "to start the job on the other hosts, add `--write-hostfile good.txt` to this command, \
             and launch with that file",
        );
    };
    let good = if path.ends_with("good.txt") { "better.txt" } else { "good.txt" };
    Fix::run(
        format!("to start the job on the other hosts, write them to {good}, and launch with that file"),
        format!("clustercheck {} --write-hostfile {good}", quote(&operand(path))),
    )
}

pub const PENALTY: &str = "sshd does this for a while after failed logins from one address (PerSourcePenalties), \
    and while too many logins arrive at once (MaxStartups)";

pub fn sit_out() -> Fix {
    Fix::advice("make no login there for ten minutes, and check again; stop any script whose logins keep failing")
}

pub fn wait_longer() -> Fix {
    Fix::advice("if the logins are only slow, add `--login-timeout 60s`")
}

pub fn start_sshd() -> Fix {
    Fix::run("start sshd", "systemctl start sshd || systemctl start ssh").as_root()
}

pub fn mend_configuration(login: &Login) -> Fix {
    let Some(path) = login.blamed_file() else { return Fix::advice("correct the line that ssh names") };
    let chmod = format!("chmod go-w {}", quote(path));
    match path.rsplit_once('/').filter(|_| keys::needs_root(login)) {
        Some((directory, _)) => Fix::run(
            "give it the owner of its directory, and let no one else write to that file",
            format!("chown --reference={} {} && {chmod}", quote(directory), quote(path)),
        )
        .as_root(),
        None => Fix::run("let no one else write to that file", chmod),
    }
}

pub fn last_words(login: &Login) -> String {
    let said = login.said();
    let waited = format!("nothing more after {:.1} s", login.millis as f64 / 1000.0);
    let signs = ["Offending", "failed on node", "Bad configuration option", "sshd says", "open failed"];
    // When a jump host's ssh fails, the ssh that started it adds only this.
    let is_echo = |line: &&String| line.contains("UNKNOWN port 65535") || line.contains("_exchange_identification");
    let telling = said.iter().rfind(|line| signs.iter().any(|it| line.contains(it)));
    let is_proxied = said.last().is_some_and(|line| line.contains("UNKNOWN port 65535"));
    let telling = telling.or(said.iter().rfind(|line| is_proxied && !is_echo(line)));
    match (login.cause(), telling.or(said.last())) {
        (Some(Cause::AgentCannotRun), _) => said[said.len().saturating_sub(2)..].join("; "),
        (Some(Cause::ReadsInput), _) => "the login went on only when its input was closed".to_owned(),
        (Some(Cause::Silent), Some(last)) => format!("\"{last}\", and {waited}"),
        (Some(Cause::Silent | Cause::TimedOut), None) => {
            format!("{}{waited}", login.address.map(|it| format!("at {it}, ")).unwrap_or_default())
        }
        (_, Some(last)) => last.clone(),
        (_, None) => "the login gave no reason".to_owned(),
    }
}

fn agent_cannot_run(cluster: &Cluster, nodes: &[NodeId], logins: &[(NodeId, &Login)]) -> Finding {
    let mentions = |phrase: &str| logins.iter().flat_map(|(_, login)| login.said()).any(|line| line.contains(phrase));
    let finding = cluster
        .unknown(
            Code::SshAgentCannotRun,
            naming!(cluster.names(nodes), "logins to {hosts} work, but this build of clustercheck cannot run there"),
            nodes,
        )
        .effect("the job may run, but nothing more could be checked there");
    let finding = if mentions("GLIBC_") || mentions("error while loading shared libraries") {
        let line = "env RUSTFLAGS='-C target-feature=+crt-static' cargo install --target host-tuple --path .";
        finding
            .seen("this build is linked dynamically, and those hosts cannot load it")
            .fix(Fix::run("build a static binary, in clustercheck's source directory", line))
    } else {
        finding
    };
    finding.fix(
        Fix::advice("install a build for those hosts at one path on every host, and add `--agent PATH`")
            .with_placeholder(),
    )
}
