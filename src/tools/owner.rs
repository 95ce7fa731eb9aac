//! Root asks about a user's job as that user, so that nothing of the user's is run or read with root's rights.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rustix::io::{FdFlags, fcntl_setfd};

use crate::agent::{launchers, processes};
use crate::base::account::{Account, user_name};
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
        let jobs = Vec::from_iter(owners.iter().map(|(&uid, pid)| format!("{pid} ({})", user_name(uid))));
        bail!("several users have jobs on this host; choose one with --job, or with --pid: {}", list(&jobs));
    }
    Ok(owners.into_keys().next())
}

/// There is no way back. The kernel keeps the user from tracing this process, which still has root's terminal.
pub fn become_user(uid: u32) -> Result<()> {
    let account = Account::of(uid, LOOKUP_LIMIT).with_context(|| format!("this host does not know user {uid}"))?;
    let (Account { name, uid, gid, home, shell }, groups) = (&account, groups_of(&account.name)?);
    keep_open_files_from_children()?;
    std::env::set_current_dir("/")?;
    // SAFETY: the pointer and the length are those of one vector.
    let has_changed = unsafe {
        libc::setgroups(groups.len(), groups.as_ptr()) == 0
            && libc::setresgid(*gid, *gid, *gid) == 0
            && libc::setresuid(*uid, *uid, *uid) == 0
    };
    if !has_changed {
        return Err(io::Error::last_os_error()).with_context(|| format!("cannot become the user {name}"));
    }
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
    let mut variables = environment();
    variables.retain(|name, _| KEPT_VARIABLES.contains(&name.as_str()));
    let own = [("USER", name), ("LOGNAME", name), ("HOME", home), ("SHELL", shell)];
    variables.extend(own.map(|(name, value)| (name.to_owned(), value.clone())));
    // SAFETY: no other thread has been started yet.
    unsafe { process::replace_environment(&variables) };
    Ok(())
}

/// `id` is asked, since a static binary cannot use the host's name services.
fn groups_of(user: &str) -> Result<Vec<u32>> {
    let listing = process::run(process::system_tool("id").args(["-G", "--", user]), LOOKUP_LIMIT, 1 << 20);
    ensure!(listing.succeeded(), "this host does not tell the groups of the user {user}");
    Ok(listing.stdout.split_whitespace().map(str::parse).collect::<Result<_, _>>()?)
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
