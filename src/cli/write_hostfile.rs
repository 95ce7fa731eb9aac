//! `--write-hostfile`: the hosts, in the dialect of the launcher in use.

use std::path::Path;

use anyhow::Result;

use crate::base::output;
use crate::base::shell::{Shell, ShellChange};
use crate::base::text::{count, list, operand, printable, quote};
use crate::facts::Snapshot;
use crate::job::hosts::{Dialect, Host};
use crate::job::{Job, hosts};
use crate::report::terminal;
use crate::tools::cure;

/// Writes the hosts on which the job would run, or says why there are none.
pub fn working(path: &Path, snapshot: &Snapshot) -> Result<()> {
    match cure::working_hosts(snapshot) {
        Ok(working) => {
            write(path, &working.hosts, &snapshot.job)?;
            if !working.need_settings_for.is_empty() {
                let file = path.to_string_lossy();
                let command = ShellChange::Evaluate(format!("clustercheck env {}", quote(&operand(&file))));
                terminal::eprint(&format!(
                    "those hosts also need the settings that cure {}. Type:\n  {}\n",
                    printable(&list(&working.need_settings_for)),
                    printable(&Shell::of_reader().write(&command))
                ));
            }
            Ok(())
        }
        Err(finding) => {
            let (file, code) = (printable(&path.to_string_lossy()), printable(finding.code.as_str()));
            terminal::eprint(&format!("{file} was not written: leaving hosts out does not cure {code}\n"));
            Ok(())
        }
    }
}

pub fn write(path: &Path, hosts: &[Host], job: &Job) -> Result<()> {
    let dialect = crate::launch::dialect(job).or(job.hosts.dialect()).unwrap_or(Dialect::OpenMpi);
    output::write(path, hosts::write(hosts, dialect).as_bytes())?;
    let (kept, listed) = (hosts.len(), count(job.hosts.hosts.len(), "host"));
    terminal::eprint(&format!("wrote {kept} of {listed} to {}\n", printable(&path.to_string_lossy())));
    Ok(())
}
