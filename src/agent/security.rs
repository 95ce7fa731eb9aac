//! Firewall and SELinux state, as far as it shows without root.

use std::path::Path;
use std::ptr::null_mut;
use std::time::Duration;

use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap, mprotect, munmap};
use serde::{Deserialize, Serialize};

use super::gate::load_without_running;
use super::processes::Process;
use super::{Question, read_small};
use crate::facts::{Firewall, Security, Selinux};

/// As Debian's policy names them, and as Red Hat's does.
const CODE_BOOLEANS: [&str; 4] = ["allow_execmem", "allow_execmod", "deny_execmem", "selinuxuser_execmod"];

fn is_active(root: &Path, unit: &str) -> bool {
    root.join(format!("run/systemd/units/invocation:{unit}.service")).is_symlink()
}

pub fn observe(root: &Path, processes: &[Process]) -> Security {
    let unit_is_active = |unit: &str| is_active(root, unit);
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
    // The file holds the current value, then the pending one.
    let boolean = |name: &str| Some(read_small(root.join("sys/fs/selinux/booleans").join(name))?.starts_with('1'));
    Security {
        firewalls: active.into_iter().filter_map(present).collect(),
        firewall_tools: installed.into_iter().filter_map(present).collect(),
        selinux: read_small(root.join("sys/fs/selinux/enforce")).map(|enforce| Selinux {
            enforcing: enforce == "1",
            use_nfs_home_dirs: boolean("use_nfs_home_dirs"),
            code_booleans: CODE_BOOLEANS
                .into_iter()
                .filter_map(|name| Some((name.to_owned(), boolean(name)?)))
                .collect(),
            may_patch_code: None,
        }),
        runs_fapolicyd: runs_fapolicyd(root),
    }
}

fn runs_fapolicyd(root: &Path) -> bool {
    is_active(root, "fapolicyd") || root.join("run/fapolicyd.pid").exists()
}

/// Whether fapolicyd refuses to execute this file. Its usual rules let a program be read, so only `execve` tells.
pub fn vetoes_execution(program: &Path) -> bool {
    runs_fapolicyd(Path::new("/"))
        && load_without_running(program).is_err_and(|error| error.raw_os_error() == Some(libc::EPERM))
}

/// Makes a page of the C library writable, as Open MPI does to see every `munmap`. The page is a copy of our own.
#[derive(Clone, Serialize, Deserialize)]
pub struct PatchCode;

impl Question for PatchCode {
    /// None if it could not be tried.
    type Answer = Option<bool>;

    fn budget(&self) -> Duration {
        Duration::from_secs(1)
    }

    fn answer(self) -> Option<bool> {
        let folders =
            ["/lib64".to_owned(), format!("/lib/{}-linux-gnu", std::env::consts::ARCH), "/usr/lib".to_owned()];
        let library = folders.iter().find_map(|folder| std::fs::File::open(format!("{folder}/libc.so.6")).ok())?;
        let code = MprotectFlags::READ | MprotectFlags::EXEC;
        // SAFETY: the mapping is private and new, and nothing runs from it.
        unsafe {
            let page = mmap(null_mut(), 1, ProtFlags::READ | ProtFlags::EXEC, MapFlags::PRIVATE, library, 0).ok()?;
            let patched = mprotect(page, 1, code | MprotectFlags::WRITE).and_then(|()| {
                page.cast::<u8>().write_volatile(0);
                mprotect(page, 1, code)
            });
            let _ = munmap(page, 1);
            Some(patched.is_ok())
        }
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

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
        assert_eq!(
            seen.selinux,
            Some(Selinux { enforcing: true, use_nfs_home_dirs: Some(false), ..Selinux::default() })
        );
    }

    #[test]
    fn a_program_that_is_only_loaded_does_not_run() {
        let folder = tempfile::tempdir().unwrap();
        let (script, mark) = (folder.path().join("script"), folder.path().join("mark"));
        let make = format!("printf '#!/bin/sh\\n: >{}' >{1}; chmod +x {1}", mark.display(), script.display());
        assert!(Command::new("sh").args(["-c", &make]).status().unwrap().success());
        load_without_running(&script).unwrap();
        assert!(!mark.exists());
        assert!(Command::new(&script).status().unwrap().success() && mark.exists());
    }
}
