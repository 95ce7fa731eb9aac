//! What a launch would do. A starter, a context and a network are chosen for the job, and together give its `Plan`.
//!
//! No other part knows one launcher from another. This part does no I/O of its own: it asks a `System`.

pub mod abi;
pub mod batch;
mod components;
pub mod contexts;
mod fabric;
mod flaw;
pub mod forecast;
pub mod installation;
mod interface_lists;
mod library;
pub mod line;
pub mod needs;
mod networks;
mod placement;
mod plan;
mod programs;
pub mod queries;
pub mod rehearsal;
mod releases;
mod remedy;
pub mod rendezvous;
pub mod search;
pub mod settings_files;
pub mod shell;
pub mod side_by_side;
pub mod slots;
pub mod slurm;
pub mod slurm_nodes;
mod starters;
mod startup;
mod system;
mod version;

use std::collections::HashSet;
use std::net::IpAddr;
use std::sync::LazyLock;

pub use self::flaw::{Flaw, Layer, Pin};
pub use self::library::{Resources, spoken_pmi};
pub use self::networks::rdma::{RailChoice, RdmaUse, Spread, Unaddressed, WithoutRail};
pub use self::networks::{FABRIC_PROVIDERS, Traffic, Transport};
use self::networks::{Network, NetworkKind};
pub use self::placement::{PlacementRules, RankfileRules, SlotLimit};
pub use self::plan::{Failure, Plan};
pub use self::programs::NeededFile;
pub use self::remedy::{NetworkChoice, Remedy};
use self::starters::Starter;
pub use self::startup::{Copying, Daemon, Home, Ipv6, Logins, Preamble, StartedBy, Startup, Temporary};
pub use self::system::{Call, InsideContainer, Program, PythonAnswer, SetUp, System, Within};
pub use self::version::dialect;
use crate::facts::{LauncherFacts, Machine, ReachedHost, Snapshot};
use crate::job::torch::{Backend, TorchLauncher};
use crate::job::{Assignment, Flavor, Job, Settings};

/// What every part of a launch reads.
#[derive(Clone, Copy)]
struct Setup<'a> {
    job: &'a Job,
    /// The job's own, or those of one host, or those with a cure applied.
    settings: &'a Settings,
    facts: &'a LauncherFacts,
    /// A container's own MPI, where it chooses its network otherwise than the launcher's.
    image_flavor: Option<Flavor>,
    /// For a job of PyTorch's.
    backend: Option<Backend>,
}

/// The choices that make a launch.
pub struct Launch<'a> {
    setup: Setup<'a>,
    /// None where no MPI is known or supposed.
    flavor: Option<Flavor>,
    starter: Box<dyn Starter + 'a>,
    network_kind: NetworkKind,
    network: Box<dyn Network + 'a>,
}

impl<'a> Launch<'a> {
    /// As far as it is known before anything is observed.
    pub fn of(job: &'a Job) -> Self {
        static NOTHING: LazyLock<LauncherFacts> = LazyLock::new(LauncherFacts::default);
        Self::new(
            Setup {
                job,
                settings: &job.settings,
                facts: &NOTHING,
                image_flavor: None,
                backend: job.is_pytorch().then_some(Backend::Gloo),
            },
            job.flavor(),
        )
    }

    fn new(setup: Setup<'a>, flavor: Option<Flavor>) -> Self {
        let starter = starters::choose(setup, flavor);
        let library = setup.image_flavor.or(flavor);
        let network_kind = match setup.backend {
            _ if setup.job.unstored.measures_rdma => NetworkKind::Verbs,
            Some(backend) => NetworkKind::Torch(backend),
            None => NetworkKind::choose(setup.settings, library),
        };
        let network = network_kind.build(setup, library, starter.interface_variable());
        Self { setup, flavor, starter, network_kind, network }
    }

    /// The same launch with other settings.
    pub fn under<'s>(&'s self, settings: &'s Settings) -> Launch<'s> {
        Launch::new(Setup { settings, ..self.setup }, self.flavor)
    }

    pub fn startup(&self) -> Startup {
        self.starter.startup()
    }

    pub fn traffic(&self) -> Traffic {
        self.network.traffic()
    }

    /// Whether ranks for `name` are started on the launch host, without a login.
    pub fn is_local(&self, name: &str, launch: ReachedHost) -> bool {
        is_plainly_local(name, launch.machine) || self.starter.is_local(name, launch)
    }

    /// Whether remote ranks get the launcher's value of a variable, in place of their login's.
    pub fn passes_on(&self, variable: &str) -> bool {
        self.setup.settings.is_given(variable) && self.starter.exports(variable)
    }

    /// The addresses of `to` that ranks on `from` would dial. Every one of them must work.
    pub fn addresses(&self, from: ReachedHost, to: ReachedHost) -> Vec<IpAddr> {
        self.network.addresses(from, to)
    }

    /// The name that a rank on this host resolves to get its address, if it does so.
    pub fn own_name<'h>(&self, host: ReachedHost<'h>) -> Option<&'h str> {
        self.network.own_name(host)
    }

    /// The settings that are wrong on any host.
    pub fn flaws(&self, snapshot: &Snapshot) -> Vec<Flaw> {
        let mut flaws =
            [components::for_ranks(self, snapshot), self.network.flaws(), self.starter.flaws(snapshot)].concat();
        // A setting that cannot be read says nothing of what was meant.
        let mut seen = HashSet::new();
        flaws.retain(|flaw| seen.insert(flaw.variable()));
        flaws
    }

    /// The settings that are wrong on this host.
    pub fn flaws_on(&self, host: ReachedHost) -> Vec<Flaw> {
        [self.starter.flaws_on(host), self.network.flaws_on(host)].concat()
    }

    pub fn forwarding_option(&self, variable: &str) -> Option<String> {
        self.starter.forwarding_option(variable)
    }

    /// The same as options on the launch line; none if it can only be exported.
    pub fn options_for(&self, assignment: &Assignment) -> Option<Vec<String>> {
        let of_torchrun = line::torch::option_of(assignment.name)
            .filter(|_| self.setup.job.launched_by.torch_launcher() == Some(TorchLauncher::Torchrun));
        let of_torchrun =
            of_torchrun.zip(assignment.value.as_ref()).map(|(option, value)| vec![format!("{option}={value}")]);
        of_torchrun.or_else(|| self.starter.options_for(assignment))
    }
}

/// The names that every launcher takes for the launch host.
pub fn is_plainly_local(name: &str, launch: &Machine) -> bool {
    name.eq_ignore_ascii_case("localhost")
        || name.eq_ignore_ascii_case(&launch.hostname)
        || name.parse().is_ok_and(|address| launch.owns(address))
}

fn has_same_short_name(name: &str, launch: &Machine) -> bool {
    crate::job::hosts::short_name(name).eq_ignore_ascii_case(crate::job::hosts::short_name(&launch.hostname))
}

fn resolves_to_launch_host(name: &str, launch: ReachedHost) -> bool {
    launch.node.address_of(name).is_some_and(|address| launch.machine.interface_with(address).is_some())
}
