//! Getting this binary to run on a node that has only a shell.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use crc::{CRC_32_CKSUM, Crc, Table};
use sha2::{Digest, Sha256};

use crate::agent::wire::{MARK, SOLE};
use crate::base::text::{hex, quote};
use crate::base::{process, scratch};

const UNUSED_AFTER: Duration = Duration::from_secs(7 * 24 * 3600);

pub struct Bootstrap {
    pub binary: Arc<Vec<u8>>,
    name: String,
    variables: String,
    /// The launcher has each login run `~/.profile`, so ours must too.
    pub runs_profile: bool,
}

/// Under srun every task gets the same input, so the hosts that need a copy are first found, and then all sent one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Find,
    Receive,
    FindOrReceive,
}

impl Bootstrap {
    /// `installed` names a binary that is already on the nodes.
    pub fn new(installed: Option<&str>) -> Result<Self> {
        let binary = fs::read("/proc/self/exe").context("cannot read this program, to send it to the nodes")?;
        let (sha, crc) = (hex(&Sha256::digest(&binary)), posix_cksum(&binary));
        let name = format!("agent-{}", &sha[..16]);
        let source = std::env::current_exe().unwrap_or_default();
        let variables = format!(
            "mark={MARK} name={name} size={} crc={crc} sha={sha} source={} installed={}",
            binary.len(),
            quote(&source.to_string_lossy()),
            quote(installed.unwrap_or_default()),
        );
        let bootstrap = Self { binary: Arc::new(binary), name, variables, runs_profile: false };
        if installed.is_none() {
            // Failure costs only an upload.
            let _ = bootstrap.fill_own_cache();
        }
        Ok(bootstrap)
    }

    /// `tag` is shell text.
    pub fn script(&self, mode: Mode, tag: &str) -> String {
        let mode = match mode {
            Mode::Find => "find",
            Mode::Receive => "receive",
            Mode::FindOrReceive => "both",
        };
        let lines = include_str!("bootstrap.sh").lines().map(str::trim).filter(|line| !line.starts_with('#'));
        format!("{} mode={mode} tag={tag}\n{}\n", self.variables, lines.collect::<Vec<_>>().join("\n"))
    }

    /// Runs in sh, csh and fish.
    /// It announces itself and then reads `script`, whose `$1` is the options of a shell like sh.
    pub fn remote_command(&self, script: &str) -> String {
        let profile = if self.runs_profile { "test ! -r ./.profile || . ./.profile; " } else { "" };
        let read_script = format!("eval \"$(PATH=/usr/bin:/bin:$PATH head -c {})\"", script.len());
        format!("{profile}exec /bin/sh -c 'echo; echo {MARK} {SOLE} shell; {read_script}' sh `eval 'echo $-'`")
    }

    /// Whether this host has a copy at the path of another host's agent. A copy's name holds its checksum.
    pub fn is_own_cached_copy(path: &str) -> bool {
        let (path, size) = (Path::new(path), fs::metadata("/proc/self/exe").map(|it| it.len()).ok());
        let is_whole =
            |file: fs::Metadata| file.uid() == rustix::process::geteuid().as_raw() && Some(file.len()) == size;
        path.parent() == own_cache().as_deref() && process::is_executable(path) && path.metadata().is_ok_and(is_whole)
    }

    /// Where home is shared, one write here spares every node an upload.
    fn fill_own_cache(&self) -> Option<()> {
        let cache = own_cache()?;
        let is_ours = |file: fs::Metadata| file.is_dir() && file.uid() == rustix::process::geteuid().as_raw();
        // Under sudo, HOME may still be someone else's.
        is_ours(cache.ancestors().skip(1).find_map(|parent| parent.metadata().ok())?).then_some(())?;
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&cache).ok()?;
        is_ours(cache.symlink_metadata().ok()?).then_some(())?;
        let agent = cache.join(&self.name);
        let length = agent.metadata().map(|file| file.len()).ok();
        if length == Some(self.binary.len() as u64) {
            return Some(());
        }
        for entry in fs::read_dir(&cache).ok()?.flatten() {
            let is_old = entry
                .metadata()
                .and_then(|it| it.modified())
                .is_ok_and(|it| it.elapsed().is_ok_and(|age| age > UNUSED_AFTER));
            if is_old && entry.file_name().to_str().is_some_and(|it| it.contains("agent-") || it.starts_with("part.")) {
                let _ = fs::remove_file(entry.path());
            }
        }
        let (_remover, mut part) = scratch::part(&cache, "part.", "", 0o700).ok()?;
        part.write_all(&self.binary).ok()?;
        // Closed first: a file that is open for writing cannot be run.
        let part = part.into_temp_path();
        // On NFS a copy may be there unseen, and replacing it would kill the agents that run it on other nodes.
        if length.is_none() { part.persist_noclobber(agent).ok() } else { part.persist(agent).ok() }
    }
}

fn own_cache() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    Some(variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")))?.join("clustercheck"))
}

/// What `cksum` prints. Nodes compute it many times faster than SHA-256.
fn posix_cksum(bytes: &[u8]) -> u32 {
    static CRC: Crc<u32, Table<16>> = Crc::<u32, Table<16>>::new(&CRC_32_CKSUM);
    let length = bytes.len().to_le_bytes();
    let mut digest = CRC.digest();
    digest.update(bytes);
    digest.update(&length[..length.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]);
    digest.finalize()
}

#[cfg(test)]
mod tests {
    #[test]
    fn agrees_with_the_real_cksum() {
        let output = std::process::Command::new("cksum").arg("Cargo.toml").output().unwrap();
        let ours = super::posix_cksum(&std::fs::read("Cargo.toml").unwrap());
        assert!(String::from_utf8(output.stdout).unwrap().starts_with(&format!("{ours} ")));
    }
}
