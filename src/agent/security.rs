//! Firewall and SELinux state, as far as it shows without root.

use std::path::Path;

use super::processes::Process;
use super::read_small;
use crate::facts::{Firewall, Security, Selinux};

pub fn observe(root: &Path, processes: &[Process]) -> Security {
    let unit_is_active = |unit: &str| root.join(format!("run/systemd/units/invocation:{unit}.service")).is_symlink();
    let ufw = read_small(root.join("etc/ufw/ufw.conf")).is_some_and(|text| text.lines().any(|it| it == "ENABLED=yes"));
    let active = [
        (Firewall::Firewalld, unit_is_active("firewalld") || processes.iter().any(|it| it.name == "firewalld")),
        (Firewall::Ufw, ufw),
        (Firewall::Nftables, unit_is_active("nftables")),
        (Firewall::Iptables, unit_is_active("iptables") || unit_is_active("netfilter-persistent")),
    ];
    let has_tool = |tool: &str| ["usr/sbin", "sbin"].iter().any(|folder| root.join(folder).join(tool).exists());
    let installed = [(Firewall::Nftables, has_tool("nft")), (Firewall::Iptables, has_tool("iptables"))];
    let present = |(firewall, present): (Firewall, bool)| present.then_some(firewall);
    Security {
        firewalls: active.into_iter().filter_map(present).collect(),
        firewall_tools: installed.into_iter().filter_map(present).collect(),
        selinux: read_small(root.join("sys/fs/selinux/enforce")).map(|enforce| Selinux {
            enforcing: enforce == "1",
            // The file holds the current value, then the pending one.
            use_nfs_home_dirs: read_small(root.join("sys/fs/selinux/booleans/use_nfs_home_dirs"))
                .map(|values| values.starts_with('1')),
        }),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn reads_selinuxfs_and_ufw() {
        let root = tempfile::tempdir().unwrap();
        assert_eq!(observe(root.path(), &[]), Security::default());
        for (path, text) in [
            ("sys/fs/selinux/enforce", "1"),
            ("sys/fs/selinux/booleans/use_nfs_home_dirs", "0 1"),
            ("etc/ufw/ufw.conf", "# ENABLED=no\nENABLED=yes\n"),
        ] {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let seen = observe(root.path(), &[]);
        assert_eq!(seen.firewalls, [Firewall::Ufw]);
        assert_eq!(seen.selinux, Some(Selinux { enforcing: true, use_nfs_home_dirs: Some(false) }));
    }
}
