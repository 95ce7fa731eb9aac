//! Looking at paths. A dead mount can hold a process in the kernel for ever, so the looking is done by a child.

use std::fs::Metadata;
use std::io;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::Access;
use serde::{Deserialize, Serialize};

use super::digest::{Depth, MAX_DIGESTED_BYTES, SMALL_FILE_BYTES};
use super::token::Token;
use super::{Question, digest, executable, mounts};
use crate::base::process;
use crate::base::process::Ending;
use crate::facts::{Directory, Entry, File, Mount, Owner, PathProbe, PathState, Role, Stamp};
use crate::launch::search::{Search, SearchPath};

/// As in the kernel.
const MAX_LINKS: usize = 40;

#[derive(Clone, Serialize, Deserialize)]
pub struct Inspect {
    pub queries: Vec<Query>,
    pub working_directory: String,
    pub limit: Duration,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Query {
    pub role: Role,
    pub path: String,
    /// For a program: how it and its libraries are found.
    pub search: Option<Search>,
    pub token: Option<Token>,
    /// The launch host's copy; none when this is the launch host.
    pub original: Option<Stamp>,
    /// Digest what a directory holds, or a large file.
    pub digest: Option<Depth>,
}

impl Query {
    pub fn new(role: Role, path: impl Into<String>) -> Self {
        Self { role, path: path.into(), search: None, token: None, original: None, digest: None }
    }
}

impl Question for Inspect {
    /// None if the child could not do its work.
    type Answer = Option<Vec<PathProbe>>;

    fn budget(&self) -> Duration {
        self.limit
    }

    fn answer(self) -> Self::Answer {
        let base = Path::new(&self.working_directory);
        for query in &self.queries {
            query.token.iter().for_each(|token| token.remember(&base.join(&query.path)));
        }
        let mut child = process::ourselves();
        child.args(["agent", "--child", "inspect"]).env(QUESTION_VARIABLE, serde_json::to_string(&self).ok()?);
        let output = process::run(&mut child, self.limit, 8 << 20);
        matches!(output.ending, Ending::Exited(0) | Ending::TimedOut).then_some(())?;
        let mut states: Vec<Option<PathState>> = vec![None; self.queries.len()];
        for (index, state) in output.stdout.lines().filter_map(|it| serde_json::from_str::<(usize, PathState)>(it).ok())
        {
            *states.get_mut(index)? = Some(state);
        }
        let probes = self.queries.into_iter().zip(states).map(|(Query { role, path, .. }, state)| {
            let state = state.unwrap_or_else(|| PathState::Hung { mount: mount_of(&base.join(&path)) });
            PathProbe { role, path, state }
        });
        Some(probes.collect())
    }
}

/// Unlike an argument, a variable cannot be read by other users.
const QUESTION_VARIABLE: &str = "CLUSTERCHECK_INSPECT";

/// The child's half: prints each state as it is known, so that one hang hides no other.
pub fn inspect_as_child() -> anyhow::Result<()> {
    let question: Inspect = serde_json::from_str(&std::env::var(QUESTION_VARIABLE)?)?;
    let base = Path::new(&question.working_directory);
    let numbered: Vec<(usize, &Query)> = question.queries.iter().enumerate().collect();
    let written = process::map_parallel(&numbered, |&(index, query)| {
        let line = serde_json::to_string(&(index, inspect(query, base)))?;
        writeln!(io::stdout(), "{line}")
    });
    Ok(written.into_iter().collect::<io::Result<()>>()?)
}

pub(super) fn inspect(query: &Query, base: &Path) -> PathState {
    let search = query.search.as_ref().filter(|_| !query.path.contains('/'));
    let path = match search.map(|search| find_program(&query.path, search, base)) {
        Some(Some(path)) => path,
        Some(None) => return PathState::Missing { mount: None, creatable: false, link_target: None },
        None => base.join(&query.path),
    };
    let found_at = search.map(|_| path.to_string_lossy().into_owned());
    match describe(query, &path) {
        Ok(entry) => PathState::Found(Box::new(Entry { found_at, ..entry })),
        Err(error) => explain_failure(&path, &error),
    }
}

fn mount_of(path: &Path) -> Option<Box<Mount>> {
    mounts::holding(path).map(Box::new)
}

fn may(path: &Path, access: Access) -> bool {
    rustix::fs::access(path, access).is_ok()
}

fn find_program(name: &str, search: &Search, base: &Path) -> Option<PathBuf> {
    let path = search.path.value(std::env::var("PATH").ok()).unwrap_or_default();
    let folders = path.split(':').chain(search.in_working_directory.then_some("."));
    folders.map(|folder| base.join(folder).join(name)).find(|path| path.is_file() && may(path, Access::EXEC_OK))
}

fn owner(metadata: &Metadata) -> Owner {
    Owner { uid: metadata.uid(), gid: metadata.gid(), mode: metadata.mode() & 0o7777 }
}

fn describe(query: &Query, path: &Path) -> io::Result<Entry> {
    let (mut metadata, mut is_vetoed) = (path.metadata()?, false);
    if metadata.is_dir() {
        // Entering it, unlike a stat, triggers an automount and asks the server.
        path.join(".").metadata()?;
    } else if metadata.is_file() {
        // NFS answers a stat from its cache, but asks the server when a file is opened, as it is to be run.
        let opened = std::fs::File::open(path).and_then(|file| file.metadata());
        is_vetoed = opened.as_ref().is_err_and(|error| error.raw_os_error() == Some(libc::EPERM))
            || (query.role.is_run() && super::security::vetoes_execution(path));
        metadata = opened.unwrap_or(metadata);
    }
    let real_path = path.canonicalize()?;
    let writable = may(path, Access::WRITE_OK);
    let executable = may(path, Access::EXEC_OK);
    let mount_matters = match query.role {
        Role::WorkingDirectory | Role::Home | Role::Extra | Role::Image => true,
        // The target of a link may be on a mount that another host lacks.
        Role::Program | Role::Wrapper if path.is_symlink() => true,
        _ => !executable || (metadata.is_dir() && !writable),
    };
    let mut label = [0; 256];
    let label_length =
        (query.role == Role::Ssh).then(|| rustix::fs::getxattr(path, "security.selinux", &mut label[..]).ok());
    Ok(Entry {
        found_at: None,
        owner: owner(&metadata),
        readable: may(path, Access::READ_OK),
        writable,
        executable,
        is_vetoed,
        directory: metadata.is_dir().then(|| directory(query, path)).transpose()?,
        // A key is secret, and so is its digest.
        file: (metadata.is_file() && query.role != Role::Ssh).then(|| file(query, &real_path, &metadata)),
        mount: mount_matters.then(|| mount_of(&real_path)).flatten(),
        selinux_label: label_length
            .flatten()
            .map(|it| String::from_utf8_lossy(&label[..it]).trim_end_matches('\0').into()),
        real_path: real_path.to_string_lossy().into_owned(),
    })
}

fn directory(query: &Query, path: &Path) -> io::Result<Directory> {
    let space = rustix::fs::statvfs(path)?;
    Ok(Directory {
        free_bytes: (space.f_blocks > 0).then(|| space.f_bavail.saturating_mul(space.f_frsize)),
        free_inodes: (space.f_files > 0).then_some(space.f_favail),
        has_token: query.token.as_ref().and_then(|token| token.apply(path)),
        digest: query.digest.and_then(|_| digest::top_level(path)),
        tree: query.digest.and_then(|depth| digest::tree(path, depth)).map(Box::new),
    })
}

fn file(query: &Query, path: &Path, metadata: &Metadata) -> File {
    let modified_ns = metadata.mtime().saturating_mul(1_000_000_000).saturating_add(metadata.mtime_nsec());
    let stamp = Stamp { bytes: metadata.len(), modified_ns };
    let in_doubt = query.original.is_some_and(|original| original != stamp && original.bytes == stamp.bytes);
    let wanted =
        stamp.bytes <= SMALL_FILE_BYTES || ((in_doubt || query.digest.is_some()) && stamp.bytes <= MAX_DIGESTED_BYTES);
    let format = query.search.as_ref().map(|search| {
        let programs = search.path.value(std::env::var("PATH").ok()).unwrap_or_default();
        let libraries = search.library_path.value(std::env::var("LD_LIBRARY_PATH").ok());
        let forwarded = search
            .unforwarded
            .clone()
            .and_then(|it| SearchPath { forwarded: Some(it), ..search.library_path.clone() }.value(None));
        executable::format(path, &programs, libraries.as_deref(), forwarded.as_deref())
    });
    File { stamp, digest: wanted.then(|| digest::file(path)).flatten(), format: format.unwrap_or_default() }
}

/// Where the links on the way to a missing file lead, if there are any.
fn link_target(path: &Path) -> Option<PathBuf> {
    let follow = |path: &PathBuf| {
        let link = path.ancestors().find(|it| it.symlink_metadata().is_ok()).filter(|it| !it.exists())?;
        let target = link.parent()?.canonicalize().ok()?.join(link.read_link().ok()?);
        Some(target.join(path.strip_prefix(link).ok()?).components().collect())
    };
    std::iter::successors(Some(path.to_owned()), follow).skip(1).take(MAX_LINKS).last()
}

fn explain_failure(path: &Path, error: &io::Error) -> PathState {
    let nearest = path.ancestors().find_map(|ancestor| Some((ancestor, ancestor.metadata().ok()?)));
    match (error.kind(), nearest) {
        (io::ErrorKind::PermissionDenied, Some((at, metadata))) => {
            PathState::Denied { at: at.components().as_path().to_string_lossy().into_owned(), owner: owner(&metadata) }
        }
        (io::ErrorKind::NotFound | io::ErrorKind::NotADirectory, Some((at, _))) => PathState::Missing {
            mount: at.canonicalize().ok().and_then(|at| mount_of(&at)),
            creatable: may(at, Access::WRITE_OK),
            link_target: link_target(path).map(|target| target.to_string_lossy().into_owned()),
        },
        _ => {
            let mount = mount_of(link_target(path).as_deref().unwrap_or(path));
            PathState::Stale { error: error.to_string(), mount }
        }
    }
}
