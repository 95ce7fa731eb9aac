//! Running one of our small libraries under the host's own loader, since a static program can load no library itself.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use crate::base::process;

/// A library that is in no directory, so that none is ever left behind.
pub struct Image(File);

/// A program that does nothing. A container's image may have only a shell.
pub fn host() -> Command {
    if Path::new("/bin/true").exists() {
        return process::system_tool("/bin/true");
    }
    let mut shell = process::shell();
    shell.args(["-c", ":"]);
    shell
}

impl Image {
    pub fn for_child(library: &[u8], child: &mut Command) -> io::Result<Self> {
        let image = Self(process::memory_file(library)?);
        let descriptor = image.descriptor();
        // SAFETY: a bare system call, on a descriptor that is open until the child has started.
        unsafe {
            child.pre_exec(move || {
                Ok(rustix::io::fcntl_setfd(BorrowedFd::borrow_raw(descriptor), rustix::io::FdFlags::empty())?)
            })
        };
        Ok(image)
    }

    pub fn descriptor(&self) -> RawFd {
        self.0.as_raw_fd()
    }

    /// Has the loader put it into the child, beside what is to be preloaded already.
    pub fn preload(&self, child: &mut Command) {
        let given = child.get_envs().find(|(name, _)| *name == "LD_PRELOAD").and_then(|(_, value)| value);
        let given = given.unwrap_or_default().to_string_lossy().into_owned();
        // Before glibc 2.34, `dlopen` is in a library of its own. The first to be named is the last to be started.
        child.env("LD_PRELOAD", format!("/proc/self/fd/{} libdl.so.2 {given}", self.descriptor()));
    }
}
