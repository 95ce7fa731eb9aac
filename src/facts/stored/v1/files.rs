//! What a path was, in version 1.

use crate::base::mirror::mirror;
use crate::facts;

mirror! {
    #[serde(rename_all = "snake_case")]
    enum Role = facts::Role {
        WorkingDirectory, Home, Program, Extension, Extra, Daemon, DaemonBesideLauncher, MpiFile, Settings, Temporary,
        SharedMemory, Ssh, Wrapper, LaunchHostsProgram, Image,
    }

    struct PathProbe = facts::PathProbe { role: Role, path: String, state: PathState }

    #[serde(rename_all = "snake_case")]
    enum PathState = facts::PathState {
        Found(value: Box<Entry>),
        Missing {
            mount: Option<Box<Mount>>,
            creatable: bool,
            #[serde(default, skip_serializing_if = "Option::is_none")] link_target: Option<String>,
        },
        Denied { at: String, owner: Owner },
        Stale { error: String, mount: Option<Box<Mount>> },
        Hung { mount: Option<Box<Mount>> },
    }

    #[derive(Default)]
    struct Owner = facts::Owner { uid: u32, gid: u32, mode: u32 }

    #[derive(Default)]
    #[serde(default)]
    struct Entry = facts::Entry {
        real_path: String,
        #[serde(skip_serializing_if = "Option::is_none")] found_at: Option<String>,
        owner: Owner,
        readable: bool,
        writable: bool,
        executable: bool,
        #[serde(skip_serializing_if = "std::ops::Not::not")] is_vetoed: bool,
        #[serde(skip_serializing_if = "Option::is_none")] mount: Option<Box<Mount>>,
        #[serde(skip_serializing_if = "Option::is_none")] selinux_label: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")] directory: Option<Directory>,
        #[serde(skip_serializing_if = "Option::is_none")] file: Option<File>,
    }

    struct Mount = facts::Mount { point: String, kind: String, source: String, options: Vec<String> }

    #[derive(Default)]
    #[serde(default)]
    struct Directory = facts::Directory {
        free_bytes: Option<u64>,
        free_inodes: Option<u64>,
        #[serde(skip_serializing_if = "Option::is_none")] has_token: Option<bool>,
        #[serde(skip_serializing_if = "Option::is_none")] digest: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")] tree: Option<Box<Tree>>,
    }

    struct Tree = facts::Tree {
        names_and_sizes: String,
        times: String,
        small_files: Option<String>,
        large_files: Option<String>,
    }

    #[derive(Default)]
    #[serde(default)]
    struct File = facts::File { stamp: Stamp, digest: Option<String>, format: Format }

    #[derive(Default)]
    struct Stamp = facts::Stamp { bytes: u64, modified_ns: i64 }

    #[derive(Default)]
    #[serde(rename_all = "snake_case")]
    enum Format = facts::Format {
        #[default] Other, Text, Truncated,
        Script { interpreter: String, interpreter_exists: bool },
        Elf { native: bool, libraries: Option<Box<Libraries>> },
    }

    #[derive(Default)]
    #[serde(default)]
    struct Libraries = facts::Libraries {
        missing: Vec<String>,
        #[serde(skip_serializing_if = "Option::is_none")] defect: Option<String>,
        /// Only from version 2 on.
        #[serde(skip_serializing_if = "Option::is_none")] unasked: Option<String>,
        found_if_forwarded: bool,
        mpi: Vec<Library>,
        #[serde(skip_serializing_if = "Vec::is_empty")] networks: Vec<String>,
        #[serde(skip_serializing_if = "Vec::is_empty")] rdma: Vec<String>,
    }

    struct Library = facts::Library { name: String, real_path: String, bytes: u64 }
}
