//! `--write-hostfile`: the hosts, in the dialect of the launcher in use.

use std::path::Path;

use anyhow::Result;

use crate::hosts::{self, Dialect, Host};
use crate::report::terminal;
use crate::snapshot::{Job, Snapshot};
use crate::text::{count, printable};
use crate::{cure, output};

/// Writes the hosts on which the job would run, or says why there are none.
pub fn working(path: &Path, snapshot: &Snapshot) -> Result<()> {
    match cure::working_hosts(snapshot) {
        Ok(hosts) => write(path, &hosts, &snapshot.job),
        Err(finding) => {
            let (file, code) = (printable(&path.to_string_lossy()), printable(&finding.code));
            terminal::eprint(&format!("{file} was not written: leaving hosts out does not cure {code}\n"));
            Ok(())
        }
    }
}

pub fn write(path: &Path, hosts: &[Host], job: &Job) -> Result<()> {
    let dialect =
        job.flavor().map(|flavor| flavor.dialect(job.launcher())).or(job.hosts.dialect()).unwrap_or(Dialect::OpenMpi);
    output::write(path, hosts::write(hosts, dialect).as_bytes())?;
    let (kept, listed) = (hosts.len(), count(job.hosts.hosts.len(), "host"));
    terminal::eprint(&format!("wrote {kept} of {listed} to {}\n", printable(&path.to_string_lossy())));
    Ok(())
}
