//! Root asks about a user's job as that user, so that nothing of the user's is run or read with root's rights.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rustix::io::{FdFlags, fcntl_setfd};

use crate::agent::{launchers, processes};
use crate::base::process::{self, environment};
use crate::base::text::list;
use crate::tools::usage::slurm;

const LOOKUP_LIMIT: Duration = Duration::from_secs(10);
/// All of root's other variables are dropped, since the user could read them in our children.
const KEPT_VARIABLES: [&str; 8] =
    ["PATH", "LANG", "TERM", "COLUMNS", "NO_COLOR", "CLICOLOR_FORCE", "SLURM_CONF", "SLURM_CONF_SERVER"];

/// The id of the user whose job is meant. None if there is no such job.
pub fn of_job(slurm_job: Option<&str>, pid: Option<u32>) -> Result<Option<u32>> {
    if let Some(job) = slurm_job {
        return Ok(slurm::owner_of(job));
    }
    if let Some(pid) = pid {
        return Ok(processes::one(pid).and_then(|it| it.owner()));
    }
    let owners = launchers::owners();
    if owners.len() > 1 && !owners.contains_key(&0) {
        let name = |uid: u32| Account::of(uid).map_or_else(|_| format!("user {uid}"), |it| it.name);
        let jobs = Vec::from_iter(owners.iter().map(|(&uid, pid)| format!("{pid} ({})", name(uid))));
        bail!("several users have jobs on this host; choose one with --job, or with --pid: {}", list(&jobs));
    }
    Ok(owners.into_keys().next())
}

pub struct Account {
    name: String,
    uid: u32,
    gid: u32,
    groups: Vec<u32>,
    home: String,
    shell: String,
}

impl Account {
    /// The system's own tools are asked, since a static binary cannot use the host's name services.
    pub fn of(uid: u32) -> Result<Self> {
        let ask = |tool, arguments: &[&str]| {
            let output = process::run(process::system_tool(tool).args(arguments), LOOKUP_LIMIT, 1 << 20);
            ensure!(output.succeeded(), "`{tool}` does not know the job's user, {uid}, on this host");
            Ok(output.stdout)
        };
        let entry = ask("getent", &["passwd", &uid.to_string()])?;
        let [name, _, _, gid, _, home, shell] = Vec::from_iter(entry.trim_end().split(':'))[..] else {
            bail!("the account of user {uid} cannot be read");
        };
        let groups = ask("id", &["-G", "--", name])?.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
        Ok(Self {
            name: name.to_owned(),
            uid,
            gid: gid.parse()?,
            groups,
            home: home.to_owned(),
            shell: shell.to_owned(),
        })
    }

    /// There is no way back. The kernel keeps the user from tracing this process, which still has root's terminal.
    pub fn assume(&self) -> Result<()> {
        keep_open_files_from_children()?;
        std::env::set_current_dir("/")?;
        // SAFETY: the pointer and the length are those of one vector.
        let has_changed = unsafe {
            libc::setgroups(self.groups.len(), self.groups.as_ptr()) == 0
                && libc::setresgid(self.gid, self.gid, self.gid) == 0
                && libc::setresuid(self.uid, self.uid, self.uid) == 0
        };
        if !has_changed {
            return Err(io::Error::last_os_error()).with_context(|| format!("cannot become the user {}", self.name));
        }
        rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
        let mut variables = environment();
        variables.retain(|name, _| KEPT_VARIABLES.contains(&name.as_str()));
        let own = [("USER", &self.name), ("LOGNAME", &self.name), ("HOME", &self.home), ("SHELL", &self.shell)];
        variables.extend(own.map(|(name, value)| (name.to_owned(), value.clone())));
        // SAFETY: no other thread has been started yet.
        unsafe { process::replace_environment(&variables) };
        Ok(())
    }
}

/// Root's shell may have left files open, and the user's ssh command would inherit them.
fn keep_open_files_from_children() -> Result<()> {
    let ourselves = processes::one(std::process::id()).context("/proc does not show this process")?;
    for (number, _) in ourselves.descriptors().into_iter().filter(|(number, _)| *number > 2) {
        // SAFETY: it is borrowed for one call. That fails only for the descriptor that the listing itself has used.
        let _ = fcntl_setfd(unsafe { BorrowedFd::borrow_raw(number.cast_signed()) }, FdFlags::CLOEXEC);
    }
    Ok(())
}
