//! Why a key is refused, as far as the launch host's own files show, and what to type about keys.

use crate::checks::context::Context;
use crate::checks::security;
use crate::finding::{Finding, Fix};
use crate::snapshot::{LAUNCH, Login, NodeId, Role};
use crate::text::{command_line, quote};

/// The words after `ssh` that make this login.
pub fn destination(context: &Context, node: NodeId, login: &Login) -> String {
    let host = context.snapshot.nodes[node].listed.first().map(|&entry| &context.snapshot.job.hosts.hosts[entry]);
    let port = host.and_then(|host| host.port).map(|port| format!("-p {port} ")).unwrap_or_default();
    let user = host.and_then(|host| host.user.as_ref()).map(|user| format!("{user}@")).unwrap_or_default();
    format!("{port}{}", quote(&format!("{user}{}", login.name)))
}

/// `before HOST after`, for each of the hosts.
fn for_each(context: &Context, logins: &[(NodeId, &Login)], before: &str, after: &str) -> String {
    let destinations: Vec<String> = logins.iter().map(|(node, login)| destination(context, *node, login)).collect();
    match &destinations[..] {
        many @ [_, _, ..] if !many.iter().any(|it| it.starts_with("-p ")) => {
            format!("for h in {}; do {before} \"$h\"{after}; done", many.join(" "))
        }
        few => few.iter().map(|it| format!("{before} {it}{after}")).collect::<Vec<_>>().join("; "),
    }
}

pub fn accept(context: &Context, logins: &[(NodeId, &Login)]) -> Fix {
    Fix::run(
        "log in once by hand, and accept the key if its fingerprint is right",
        for_each(context, logins, "ssh", " true"),
    )
}

pub fn replace(context: &Context, logins: &[(NodeId, &Login)]) -> [Fix; 2] {
    let forget = |login: &Login| {
        let said = || login.said().iter();
        let file = said()
            .find_map(|line| line.strip_prefix("Offending ")?.split_once(" in ")?.1.rsplit_once(':'))
            .map(|(file, _)| ["-f", file]);
        let name = said()
            .find_map(|line| line.split_once("ost key for ")?.1.split_once(" has changed"))
            .map_or(&*login.name, |(name, _)| name);
        command_line(["ssh-keygen"].into_iter().chain(file.into_iter().flatten()).chain(["-R", name]))
    };
    let commands: Vec<String> = logins.iter().map(|(_, login)| forget(login)).collect();
    [
        Fix::run("if the administrator confirms a reinstall, forget the old key", commands.join("; ")),
        accept(context, logins),
    ]
}

/// Adds the cause of a refusal, or failing that the usual cure.
pub fn explain(context: &Context, finding: Finding, logins: &[(NodeId, &Login)]) -> Finding {
    let launch = &context.snapshot.nodes[LAUNCH];
    let entries = || {
        launch
            .paths
            .iter()
            .filter(|probe| matches!(probe.role, Role::Home | Role::Ssh))
            .filter_map(|it| Some((&it.path, it.entry()?)))
    };
    let is_key = |path: &str| path.contains("/.ssh/id_");
    // A file of the launch host explains nothing if it works for the other hosts.
    let none_worked = context.snapshot.remotes().next().is_none();

    let open_key =
        logins[0].1.said().iter().find_map(|line| {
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
        return if is_certain { finding } else { finding.fix(copy_key(context, logins)) };
    }
    let finding = security::explain_refused_key(context, finding);
    let has_probed = launch.probe(Role::Ssh).is_some();
    if has_probed && none_worked && !entries().any(|(path, _)| is_key(path)) {
        return finding
            .seen("~/.ssh has no key under a default name")
            .fix(Fix::run("make one", "ssh-keygen -t ed25519"))
            .fix(copy_key(context, logins));
    }
    let passphrase =
        Fix::run("if your key has a passphrase, load it into an agent", "eval \"$(ssh-agent)\" && ssh-add").tentative();
    finding.fix(copy_key(context, logins)).fixes(none_worked.then_some(passphrase))
}

fn copy_key(context: &Context, logins: &[(NodeId, &Login)]) -> Fix {
    Fix::run("install your key", for_each(context, logins, "ssh-copy-id", ""))
}
