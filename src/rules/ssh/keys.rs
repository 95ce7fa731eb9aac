//! Why a key is refused, as far as the launch host's own files show, and what to type about keys.

use crate::base::shell::ShellChange;
use crate::base::text::{command_line, quote};
use crate::facts::{JumpFailure, LAUNCH, Login, NodeId, Role};
use crate::rules::finding::{Finding, Fix};
use crate::rules::grouping::group;
use crate::rules::{Cluster, security};

/// Beyond this many, a loop is shorter.
const MAX_SPELT_OUT: usize = 3;

/// A failed login to a node or a jump host.
pub struct Server<'a> {
    /// The shell text after `ssh` that makes this login.
    pub destination: String,
    pub login: &'a Login,
}

impl<'a> Server<'a> {
    pub fn node(cluster: &Cluster, node: NodeId, login: &'a Login) -> Self {
        let host = cluster.snapshot.nodes[node].listed.first().map(|&entry| &cluster.snapshot.job.hosts.hosts[entry]);
        Self::new(login, host.and_then(|host| host.user.as_deref()), host.and_then(|host| host.port), None)
    }

    pub fn jump_host(JumpFailure { host, login }: &'a JumpFailure) -> Self {
        Self::new(login, host.user.as_deref(), host.port, host.behind.as_deref())
    }

    fn new(login: &'a Login, user: Option<&str>, port: Option<u16>, behind: Option<&str>) -> Self {
        // ssh-copy-id has no -J.
        let behind = behind.into_iter().flat_map(|it| ["-o".to_owned(), format!("ProxyJump={it}")]);
        let port = port.into_iter().flat_map(|port| ["-p".to_owned(), port.to_string()]);
        let name = format!("{}{}", user.map(|user| format!("{user}@")).unwrap_or_default(), login.name);
        Self { destination: command_line(behind.chain(port).chain([name])), login }
    }
}

/// `before HOST after` for each of the hosts, in a form that csh reads too.
fn for_each(servers: &[Server], before: &str, after: &str) -> String {
    let destinations: Vec<&str> = servers.iter().map(|server| &*server.destination).collect();
    if destinations.len() > MAX_SPELT_OUT && !destinations.iter().any(|it| it.starts_with('-')) {
        return format!("sh -c 'for h; do {before} \"$h\"{after}; done' sh {}", destinations.join(" "));
    }
    destinations.iter().map(|it| format!("{before} {it}{after}")).collect::<Vec<_>>().join("; ")
}

pub fn accept(servers: &[Server]) -> Fix {
    Fix::run("log in once by hand, and accept the key if its fingerprint is right", for_each(servers, "ssh", " true"))
}

/// A file under /etc is the administrator's, even if root runs the check.
pub fn needs_root(login: &Login) -> bool {
    login.failure.as_ref().is_some_and(|failure| failure.is_file_foreign)
        || login.blamed_file().is_some_and(|file| file.starts_with("/etc/"))
}

pub fn replace(servers: &[Server]) -> Vec<Fix> {
    let forget = |login: &Login| {
        let name = (login.said().iter())
            .find_map(|line| line.split_once("ost key for ")?.1.split_once(" has changed"))
            .map_or(&*login.name, |(name, _)| name);
        let file = login.blamed_file().into_iter().flat_map(|file| ["-f", file]);
        let command = command_line(["ssh-keygen"].into_iter().chain(file).chain(["-R", name]));
        match login.blamed_file().filter(|_| needs_root(login)) {
            // An old ssh-keygen leaves the new file readable by root alone.
            Some(file) => format!("{command} && chmod a+r {}", quote(file)),
            None => command,
        }
    };
    let commands = group(servers.iter().map(|server| (needs_root(server.login), forget(server.login))));
    let forgetting = commands.into_iter().map(|(needs_root, commands)| Fix {
        needs_root,
        ..Fix::run("if the administrator confirms a reinstall, forget the old key", commands.join("; "))
    });
    forgetting.chain([accept(servers)]).collect()
}

/// Adds the cause of a refusal, or failing that the usual cure.
pub fn explain(cluster: &Cluster, finding: Finding, servers: &[Server]) -> Finding {
    let launch = &cluster.snapshot.nodes[LAUNCH];
    let entries = || {
        launch
            .paths
            .iter()
            .filter(|probe| matches!(probe.role, Role::Home | Role::Ssh))
            .filter_map(|it| Some((&it.path, it.entry()?)))
    };
    let is_key = |path: &str| path.contains("/.ssh/id_");
    // A file of the launch host explains nothing if it works for the other hosts.
    let none_worked = cluster.snapshot.remotes().next().is_none();

    let open_key =
        servers[0].login.said().iter().find_map(|line| {
            line.strip_prefix("Permissions ")?.split_once(" for '")?.1.strip_suffix("' are too open.")
        });
    if let Some(key) = open_key {
        return finding
            .seen(format!("ssh ignores {key}, because others can read it"))
            .fix(Fix::run("make the key private", format!("chmod 600 {}", quote(key))));
    }
    let writable: Vec<_> =
        entries().filter(|(path, entry)| none_worked && !is_key(path) && entry.owner.mode & 0o022 != 0).collect();
    if !writable.is_empty() {
        let fix = Fix::run(
            "let no one else write there",
            command_line(["chmod", "go-w"].into_iter().chain(writable.iter().map(|(path, _)| path.as_str()))),
        );
        let is_certain = writable.iter().any(|(_, entry)| entry.owner.mode & 0o002 != 0);
        let seen = writable.iter().map(|(path, entry)| {
            format!(
                "{path} has mode {:o} here; if the hosts share it, sshd ignores your authorized_keys",
                entry.owner.mode
            )
        });
        let finding = finding.seen_all(seen).fix(if is_certain { fix } else { fix.tentative() });
        return if is_certain { finding } else { finding.fix(copy_key(servers)) };
    }
    let finding = security::homes::explain_refused_key(cluster, finding);
    let has_probed = launch.probe(Role::Ssh).is_some();
    if has_probed && none_worked && !entries().any(|(path, _)| is_key(path)) {
        return finding
            .seen("~/.ssh has no key under a default name")
            .fix(Fix::run(
                "make an ssh key; a key with a passphrase also needs an ssh-agent",
                "test -f ~/.ssh/id_ed25519 || ssh-keygen -t ed25519 -f ~/.ssh/id_ed25519",
            ))
            .fix(copy_key(servers));
    }
    let passphrase =
        Fix::changing("if your key has a passphrase, load it into an agent", ShellChange::LoadKey).tentative();
    finding.fix(copy_key(servers)).fixes(none_worked.then_some(passphrase))
}

fn copy_key(servers: &[Server]) -> Fix {
    Fix::run("install your key", for_each(servers, "ssh-copy-id", ""))
}
