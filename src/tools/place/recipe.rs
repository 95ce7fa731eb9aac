//! The file and the command that make one launcher follow a map. No I/O.

use anyhow::{Context, Result, ensure};

use crate::base::cpus;
use crate::facts::Topology;
use crate::job::hosts::{Dialect, Host};
use crate::job::rankfile::MAX_SLOT_LIST_LENGTH;
use crate::job::{Family, Flavor, PmiKind, Share, hosts};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Launcher {
    OpenMpi4,
    OpenMpi5,
    Mpich,
    Intel,
    Srun(Option<PmiKind>),
}

pub struct Map {
    pub places: Vec<Place>,
    /// For each rank, an index into `places`.
    pub hosts_of_ranks: Vec<usize>,
    pub threads: Option<u32>,
}

pub struct Place {
    pub host: Host,
    pub share: Option<Share>,
    /// Asked for only if it is needed.
    pub topology: Option<Topology>,
    pub ranks: Vec<u32>,
}

pub struct Recipe {
    pub contents: String,
    /// Up to the program.
    pub command: Vec<String>,
}

impl Launcher {
    pub fn of(flavor: Flavor) -> Self {
        match flavor.family() {
            Family::OpenMpi if flavor == Flavor::OpenMpi4 => Self::OpenMpi4,
            Family::OpenMpi => Self::OpenMpi5,
            Family::Mpich => Self::Mpich,
            Family::Intel => Self::Intel,
        }
    }

    /// Open MPI 4 binds every rank of a rankfile, and takes `slot=*` for the first core, so it must be told them all.
    pub fn needs_topology(self, threads: Option<u32>) -> bool {
        self == Self::OpenMpi4 || threads.is_some()
    }
}

impl Place {
    /// The cores of its rank number `local`, as Open MPI numbers them: its own, or without threads, all.
    pub fn cores(&self, local: usize, threads: Option<u32>) -> Option<Vec<u32>> {
        let usable = self.topology.as_ref()?.usable().map(|(number, _)| number);
        Some(match threads {
            Some(threads) => usable.skip(local * threads as usize).take(threads as usize).collect(),
            None => usable.collect(),
        })
    }

    fn login(&self) -> String {
        self.host.user.as_ref().map(|user| format!("{user}@")).unwrap_or_default() + &self.host.name
    }
}

impl Map {
    pub fn new(mut places: Vec<Place>, hosts_of_ranks: Vec<usize>, threads: Option<u32>) -> Self {
        (0..).zip(&hosts_of_ranks).for_each(|(rank, &host)| places[host].ranks.push(rank));
        Self { places, hosts_of_ranks, threads }
    }

    fn used(&self) -> impl Iterator<Item = &Place> {
        self.places.iter().filter(|place| !place.ranks.is_empty())
    }

    fn rankfile(&self, is_bound: bool) -> Result<String> {
        let line = |(rank, &host): (u32, &usize)| {
            let place = &self.places[host];
            let local = place.ranks.partition_point(|&other| other < rank);
            let cores = || place.cores(local, self.threads).context("a host's cores are not known");
            let slots = if is_bound { cpus::fold(cores()?) } else { "*".to_owned() };
            ensure!(
                slots.len() <= MAX_SLOT_LIST_LENGTH,
                "the cores of {} are too scattered for a rankfile; give --threads",
                place.host.name
            );
            Ok(format!("rank {rank}={} slot={slots}\n", place.login()))
        };
        (0..).zip(&self.hosts_of_ranks).map(line).collect()
    }

    fn machinefile(&self) -> String {
        let runs = self.hosts_of_ranks.chunk_by(|one, next| one == next);
        let entries = runs.map(|run| Host { slots: Some(run.len() as u32), ..self.places[run[0]].host.clone() });
        hosts::write(&entries.collect::<Vec<_>>(), Dialect::Hydra)
    }

    /// `mpirun` is the launcher's name, and `path` that of the file.
    pub fn recipe(&self, launcher: Launcher, mpirun: &str, path: &str) -> Result<Recipe> {
        if let Some(place) = self.used().find(|place| place.host.port.is_some() || place.host.name.contains(':')) {
            anyhow::bail!(
                "a layout cannot hold a port or an IPv6 address; give {} a name in ~/.ssh/config",
                place.host.name
            );
        }
        let mut command: Vec<String> = Vec::new();
        let mut add = |words: &[&str]| command.extend(words.iter().map(|&word| word.to_owned()));
        let (ranks, threads) = (self.hosts_of_ranks.len().to_string(), self.threads.map(|it| it.to_string()));
        let export = threads.as_ref().map(|threads| format!("OMP_NUM_THREADS={threads}"));
        if !matches!(launcher, Launcher::Srun(_)) {
            add(&[mpirun, "-n", &ranks]);
        }
        let contents = match launcher {
            Launcher::OpenMpi4 => {
                add(&["--rankfile", path]);
                export.iter().for_each(|export| add(&["-x", export]));
                self.rankfile(true)?
            }
            Launcher::OpenMpi5 => {
                ensure!(
                    !path.contains([':', ',', '=']),
                    "Open MPI 5 cannot take a rankfile whose path holds `:`, `,` or `=`"
                );
                if self.used().any(|place| place.share.is_none()) {
                    let hosts: Vec<String> =
                        self.used().map(|it| format!("{}:{}", it.login(), it.ranks.len())).collect();
                    add(&["--host", &hosts.join(",")]);
                }
                add(&["--map-by", &format!("rankfile:file={path}")]);
                add(&export.as_ref().map_or(["--bind-to", "none"], |export| ["-x", export]));
                self.rankfile(threads.is_some())?
            }
            Launcher::Mpich | Launcher::Intel => {
                // Intel's -f would ignore the counts.
                add(&["-machinefile", path]);
                if let Some(threads) = &threads {
                    add(&["-genv", "OMP_NUM_THREADS", threads]);
                    match launcher {
                        Launcher::Mpich => add(&["-bind-to", &format!("core:{threads}")]),
                        _ => add(&["-genv", "I_MPI_PIN_DOMAIN", &format!("{}:compact", self.cpus_per_rank())]),
                    }
                }
                self.machinefile()
            }
            Launcher::Srun(pmi) => {
                add(&["env", &format!("SLURM_HOSTFILE={path}")]);
                export.iter().for_each(|export| add(&[export]));
                add(&["srun", "-n", &ranks, "--distribution=arbitrary"]);
                pmi.iter().for_each(|pmi| add(&[&format!("--mpi={}", pmi.name())]));
                threads
                    .iter()
                    .for_each(|threads| add(&[&format!("--cpus-per-task={threads}"), "--threads-per-core=1"]));
                self.hosts_of_ranks.iter().map(|&host| format!("{}\n", self.places[host].host.name)).collect()
            }
        };
        Ok(Recipe { contents, command })
    }

    /// Intel MPI measures a domain in hardware threads.
    fn cpus_per_rank(&self) -> u32 {
        let cores = self.used().filter_map(|place| place.topology.as_ref()).flat_map(Topology::usable);
        self.threads.unwrap_or(1) * cores.map(|(_, core)| core.cpus.len() as u32).min().unwrap_or(1)
    }
}
