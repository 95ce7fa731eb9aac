//! Strict checking of a host's key against `known_hosts`. Nothing is ever added to that file.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use ssh2::{CheckResult, KnownHostFileKind, KnownHosts, MethodType, Session};

use crate::base::text;

const MAX_BYTES: u64 = 64 << 20;

pub struct KnownKeys {
    /// As `known_hosts` spells it: `name`, or `[name]:port`.
    name: String,
    /// The lines for this host, each with its type of key.
    own: Vec<(String, KnownHosts)>,
    revoked: Vec<KnownHosts>,
}

impl KnownKeys {
    pub fn read(session: &Session, files: &[PathBuf], host: &str, port: u16) -> Self {
        let name = if port == 22 { host.to_lowercase() } else { format!("[{}]:{port}", host.to_lowercase()) };
        let entry = |names: &str, kind: &str, key: &str| {
            let mut entry = session.known_hosts().ok()?;
            entry.read_str(&format!("{names} {kind} {key}"), KnownHostFileKind::OpenSSH).ok().map(|()| entry)
        };
        let (mut own, mut revoked) = (Vec::new(), Vec::new());
        let texts: Vec<String> = files.iter().filter_map(|file| text::read(file, MAX_BYTES).ok()).collect();
        for line in texts.iter().flat_map(|text| text.lines()) {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["@revoked", _, kind, key, ..] => revoked.extend(entry(&name, kind, key)),
                [names, kind, key, ..] if !names.starts_with(['#', '@']) => {
                    // Names may be hashed, so the way to ask whether a line is this host's is to offer it a wrong key.
                    let is_own = |entry: &KnownHosts| matches!(entry.check(&name, b"?"), CheckResult::Mismatch);
                    own.extend(entry(names, kind, key).filter(is_own).map(|entry| (kind.to_owned(), entry)));
                }
                _ => {}
            }
        }
        Self { name, own, revoked }
    }

    /// A server has several keys; it must show one of a type that we know, or it would seem to have changed.
    pub fn prefer(&self, session: &Session) -> Result<()> {
        let is_known = |algorithm: &&str| {
            let kind =
                if algorithm.starts_with("rsa-sha2-") && !algorithm.contains("cert") { "ssh-rsa" } else { algorithm };
            self.own.iter().any(|(known, _)| known == kind)
        };
        let (known, others): (Vec<&str>, Vec<&str>) =
            session.supported_algs(MethodType::HostKey)?.into_iter().partition(is_known);
        Ok(session.method_pref(MethodType::HostKey, &[known, others].concat().join(","))?)
    }

    pub fn verify(&self, session: &Session) -> Result<()> {
        let (key, _) = session.host_key().context("Host key verification failed.")?;
        let holds = |entry: &KnownHosts| matches!(entry.check(&self.name, key), CheckResult::Match);
        let reason = if self.revoked.iter().any(holds) {
            format!("REVOKED HOST KEY DETECTED for {}", self.name)
        } else if self.own.iter().any(|(_, entry)| holds(entry)) {
            return Ok(());
        } else if self.own.is_empty() {
            format!("No host key is known for {}.", self.name)
        } else {
            format!("Host key for {} has changed and you have requested strict checking.", self.name)
        };
        bail!("{reason}\nHost key verification failed.")
    }
}
