//! The mount table. Reading it never touches a mounted file system.

use std::path::Path;

use super::read_small;
use crate::facts::Mount;

const TELLING_OPTIONS: [&str; 7] = ["ro", "noexec", "soft", "nolock", "noac", "localflock", "noflock"];

/// In the kernel's order, with every option.
pub fn all() -> Vec<Mount> {
    parse(&read_small("/proc/self/mounts").unwrap_or_default())
}

/// The mount that holds `path`, going by its spelling, with only the options that change what a job sees.
pub fn holding(path: &Path) -> Option<Mount> {
    find(all(), path)
}

fn parse(table: &str) -> Vec<Mount> {
    let unescape = |field: &str| field.replace(r"\040", " ").replace(r"\011", "\t").replace(r"\134", r"\");
    let mount = |line: &str| {
        let mut fields = line.split(' ');
        let (source, point, kind) = (unescape(fields.next()?), unescape(fields.next()?), fields.next()?.to_owned());
        Some(Mount { point, kind, source, options: fields.next()?.split(',').map(str::to_owned).collect() })
    };
    table.lines().filter_map(mount).collect()
}

fn find(mounts: Vec<Mount>, path: &Path) -> Option<Mount> {
    // Of equals the last wins, and a later mount hides an earlier one.
    let mut mount = mounts.into_iter().filter(|it| path.starts_with(&it.point)).max_by_key(|it| it.point.len())?;
    let is_nfs = mount.kind.starts_with("nfs");
    mount.options.retain(|it| TELLING_OPTIONS.contains(&it.as_str()) || (is_nfs && it.starts_with("vers=")));
    Some(mount)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_automounted_export_hides_its_trigger() {
        let table = "/dev/sda1 / ext4 rw 0 0\nauto.data /my\\040data autofs rw 0 0\n\
                     filer:/export /my\\040data nfs4 ro,vers=4.2,soft,addr=192.0.2.1 0 0";
        let found = |path: &str| find(parse(table), Path::new(path)).unwrap().to_string();
        assert_eq!(found("/my data/run"), "/my data from filer:/export (nfs4, ro, vers=4.2, soft)");
        assert_eq!(found("/my database"), "/ from /dev/sda1 (ext4)");
    }
}
