//! The mount table. Reading it never touches a mounted file system.

use std::path::Path;

use super::read_small;
use crate::snapshot::Mount;

const TELLING_OPTIONS: [&str; 7] = ["ro", "noexec", "soft", "nolock", "noac", "localflock", "noflock"];

/// The mount that holds `path`, going by its spelling.
pub fn holding(path: &Path) -> Option<Mount> {
    find(&read_small("/proc/self/mounts")?, path)
}

fn find(table: &str, path: &Path) -> Option<Mount> {
    let unescape = |field: &str| field.replace(r"\040", " ").replace(r"\011", "\t").replace(r"\134", r"\");
    let mounts = table.lines().filter_map(|line| {
        let mut fields = line.split(' ');
        let (source, point) = (fields.next()?, unescape(fields.next()?));
        path.starts_with(&point).then_some(())?;
        let kind = fields.next()?.to_owned();
        let telling = |option: &&str| {
            TELLING_OPTIONS.contains(option) || (kind.starts_with("nfs") && option.starts_with("vers="))
        };
        let options = fields.next()?.split(',').filter(telling).map(str::to_owned).collect();
        Some(Mount { point, kind, source: unescape(source), options })
    });
    // Of equals the last wins, and a later mount hides an earlier one.
    mounts.max_by_key(|mount| mount.point.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_automounted_export_hides_its_trigger() {
        let table = "/dev/sda1 / ext4 rw 0 0\nauto.data /my\\040data autofs rw 0 0\n\
                     filer:/export /my\\040data nfs4 ro,vers=4.2,soft,addr=192.0.2.1 0 0";
        let found = |path: &str| find(table, Path::new(path)).unwrap().to_string();
        assert_eq!(found("/my data/run"), "/my data from filer:/export (nfs4, ro, vers=4.2, soft)");
        assert_eq!(found("/my database"), "/ from /dev/sda1 (ext4)");
    }
}
