//! What the launcher and its libraries say of themselves.

use std::collections::{BTreeMap, BTreeSet};

use crate::facts::Observation;
use crate::job::{PmiKind, Refusal, Release};

/// Asked on the launch host. Each is slow to learn, and so is asked for only when it would matter.
#[derive(Clone, Debug, Default)]
pub struct LauncherFacts {
    pub build: Observation<BuildOptions>,
    /// That of the ranks' UCX or libfabric, at the latest.
    pub netmod_release: Observation<Release>,
    pub pmi: Observation<Pmi>,
    /// What a dry run of the launch line objects to.
    pub refusal: Observation<Option<Refusal>>,
}

/// What libfabric offers on one host.
#[derive(Clone, Debug, Default)]
pub struct Providers {
    /// For each list of providers that the ranks would be given.
    pub by_list: BTreeMap<String, BTreeSet<String>>,
    /// It did not load, or offered not even TCP.
    pub is_empty: bool,
}

/// What was decided when Open MPI was built.
#[derive(Clone, Debug)]
pub struct BuildOptions {
    pub prefix_by_default: bool,
    pub ipv6: bool,
    /// Those that carry messages and load on the launch host, such as `btl:tcp`. Empty if they are not known.
    pub components: Vec<String>,
    /// Those that are installed, but lack a library there.
    pub unloadable: Vec<String>,
}

/// What srun can offer a rank.
#[derive(Clone, Debug)]
pub struct Pmi {
    pub offered: Vec<PmiKind>,
    pub default: Option<PmiKind>,
    /// The MPI was built, or is told, to load a PMI library of the site's own.
    pub has_own_library: bool,
}
