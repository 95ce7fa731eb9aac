//! Why a host that cannot be logged in to may fail to read the user's home. It is probably set up like its peers.

use crate::base::text::quote;
use crate::facts::{Mount, ReachedHost, Role, Selinux};
use crate::rules::Cluster;
use crate::rules::finding::{Finding, Fix};

/// Homes on NFS, as one of the hosts that answered shows them.
pub struct NfsHome<'a> {
    pub evidence: String,
    /// None where only the server was seen.
    client: Option<(ReachedHost<'a>, &'a Mount)>,
    point: &'a str,
}

pub fn nfs_home<'a>(cluster: &Cluster<'a>) -> Option<NfsHome<'a>> {
    let homes =
        || cluster.snapshot.all_reached().filter_map(|host| Some((host, host.node.probe(Role::Home)?.entry()?)));
    let client =
        homes().find_map(|(host, home)| Some((host, home.mount.as_deref().filter(|it| it.kind.starts_with("nfs"))?)));
    if let Some((host, mount)) = client {
        let evidence = format!("{} mounts your home by NFS: {} from {}", host.name(), mount.point, mount.source);
        return Some(NfsHome { evidence, client, point: &mount.point });
    }
    homes().find_map(|(host, home)| {
        let point = host.machine.exports.iter().find(|it| std::path::Path::new(&home.real_path).starts_with(it))?;
        Some(NfsHome { evidence: format!("{} serves your home by NFS: {point}", host.name()), client: None, point })
    })
}

fn enforcing(host: ReachedHost<'_>) -> Option<&Selinux> {
    host.machine.security.selinux.as_ref().filter(|selinux| selinux.enforcing)
}

/// Adds the causes that cannot be seen from outside, the likeliest first.
pub fn explain_refused_key(cluster: &Cluster, finding: Finding) -> Finding {
    let (home, hosts) = (nfs_home(cluster), finding.hosts.clone());
    let guarded = cluster.snapshot.all_reached().find(|&host| enforcing(host).is_some());
    let mut fixes = Vec::new();
    if let Some(NfsHome { point, client, .. }) = home {
        let (point, source) = (
            quote(point),
            client.map(|(_, mount)| format!(" || mount -t nfs {} {}", quote(&mount.source), quote(point))),
        );
        let mount = format!("mountpoint -q {point} || mount {point}{}", source.unwrap_or_default());
        fixes.push(Fix::run("if your home is not mounted there, sshd finds no key. Mount it", mount).as_root());
        let allow = Fix::run(
            "if it is mounted, SELinux may keep sshd out of NFS. Allow that permanently",
            "setsebool -P use_nfs_home_dirs 1",
        );
        fixes.extend(guarded.map(|_| allow.as_root()));
        if client.and_then(|(host, _)| enforcing(host)).is_some_and(|it| it.use_nfs_home_dirs == Some(false)) {
            fixes.reverse();
        }
    }
    let labels = cluster.launch().into_iter().flat_map(|launch| launch.node.paths.iter());
    let mut labels = labels.filter_map(|probe| Some((&probe.path, probe.entry()?.selinux_label.as_ref()?)));
    let mislabelled =
        labels.find(|(_, label)| guarded.is_some() && !label.contains(":ssh_home_t") && !label.contains(":nfs_t"));
    let restore = format!("/sbin/restorecon -R {}", mislabelled.map_or("~/.ssh".into(), |(path, _)| quote(path)));
    let restore = Fix::run(
        "if your home is on a disk there, ~/.ssh may have a wrong SELinux label. Log in with a \
         password, and restore it",
        restore,
    );
    fixes.extend(guarded.map(|_| restore));
    finding
        .seen_all(home.map(|it| it.evidence))
        .seen_all(guarded.map(|host| format!("SELinux is enforcing on {}", host.name())))
        .seen_all(
            mislabelled.map(|(path, label)| format!("on this machine {path} is labelled {label}, not ssh_home_t")),
        )
        .fixes(fixes.into_iter().map(|fix| fix.on(&hosts).tentative()))
}

/// For a login that stalls.
pub fn explain_stall(cluster: &Cluster, finding: Finding) -> Finding {
    let Some(home) = nfs_home(cluster) else { return finding };
    let look = Fix::run(
        "a login waits for ever if its host has lost the NFS server. See whether that is so",
        "dmesg | grep 'nfs: server'; nfsstat -m",
    );
    let mut finding = finding.seen(home.evidence);
    finding.fixes.insert(0, look.as_root().on(&finding.hosts).tentative());
    finding
}
