//! What the MPI library that the ranks load needs, whoever starts them.

use super::Launch;
use super::networks::{NetworkKind, Provider};
use crate::job::{Assignment, Family, Flavor, Origin, PmiKind};
use crate::launch::releases::Quirk;
use crate::launch::{Remedy, Startup};

/// Of each host. An amount is the least with which the lab's job ran, for a daemon and one rank.
#[derive(Clone, Copy, Debug, Default)]
pub struct Resources {
    pub open_files: u64,
    /// For each further rank of a host.
    pub open_files_per_rank: u64,
    pub address_bytes: u64,
    pub stack_bytes: u64,
    /// The largest file that it makes.
    pub file_bytes: u64,
    /// With fewer ranks on a host, it makes no such file.
    pub file_from_ranks: u32,
    /// Of those that the kernel hands out.
    pub local_ports: u32,
    /// In the session directory; none if it uses none.
    pub temporary_bytes: Option<u64>,
    /// A rank reads its launcher's files there.
    pub shares_temporary: bool,
    /// Otherwise it goes elsewhere when it cannot make a file in /dev/shm.
    pub shared_memory_files: bool,
    /// From this many ranks on a host, the job dies if /dev/shm takes its files but is full.
    pub shared_memory_from: Option<u32>,
    /// The job's processes on a host talk over it.
    pub loopback: bool,
    /// Ranks of two series of releases cannot reach each other.
    pub one_series: bool,
}

pub fn resources(launch: &Launch, startup: &Startup) -> Resources {
    let of_mpich = Resources {
        open_files: 14,
        address_bytes: 30 << 20,
        stack_bytes: 128 << 10,
        local_ports: 1,
        shared_memory_from: Some(2),
        ..Resources::default()
    };
    let of_open_mpi = Resources { loopback: true, one_series: true, ..Resources::default() };
    let mut needs = match (launch.flavor, launch.network_kind) {
        (None, _) => Resources::default(),
        (Some(Flavor::OpenMpi4), _) => Resources {
            open_files: 24,
            address_bytes: 60 << 20,
            stack_bytes: 64 << 10,
            // Its PMIx allocates two segments of 4 MiB.
            file_bytes: 4 << 20,
            local_ports: 4,
            temporary_bytes: Some(8 << 20),
            ..of_open_mpi
        },
        (Some(Flavor::OpenMpi5), _) => Resources {
            open_files: 32,
            address_bytes: 90 << 20,
            stack_bytes: 32 << 10,
            file_bytes: 512 << 10,
            local_ports: 5,
            temporary_bytes: Some(1 << 20),
            shares_temporary: true,
            ..of_open_mpi
        },
        (Some(Flavor::Intel2018), _) => Resources { stack_bytes: 1 << 20, ..of_mpich },
        (Some(Flavor::Intel), _) => Resources {
            open_files: if launch.setup.has(Quirk::BundlesOldLibfabric) { 22 } else { 14 },
            address_bytes: 200 << 20,
            stack_bytes: 64 << 10,
            ..of_mpich
        },
        (_, NetworkKind::Ucx) => Resources {
            open_files: 28,
            address_bytes: 90 << 20,
            file_bytes: 4 << 20,
            shared_memory_files: true,
            ..of_mpich
        },
        (_, NetworkKind::Libfabric(Provider::Sockets)) => Resources { open_files: 22, loopback: true, ..of_mpich },
        _ => of_mpich,
    };
    if launch.network_kind != NetworkKind::Ch3 && launch.setup.has(Quirk::LoneRankNeedsSharedMemory) {
        (needs.shared_memory_files, needs.shared_memory_from) = (true, Some(1));
    }
    match startup.daemon {
        Some(_) => Resources { open_files_per_rank: 3, ..needs },
        // Without a daemon, Open MPI needs its directory but no room in it, and a file only for shared memory.
        None if needs.temporary_bytes.is_some() => Resources {
            open_files: 20,
            file_bytes: 4 << 20,
            file_from_ranks: 2,
            temporary_bytes: Some(0),
            shares_temporary: false,
            ..needs
        },
        None => needs,
    }
}

/// The values of srun's `--mpi` that this MPI speaks by itself, the best first.
pub fn spoken_pmi(flavor: Flavor) -> &'static [PmiKind] {
    match flavor.family() {
        Family::OpenMpi => &[PmiKind::Pmix],
        Family::Intel if flavor == Flavor::Intel => &[PmiKind::Pmi2, PmiKind::Pmix],
        Family::Mpich | Family::Intel => &[PmiKind::Pmi2],
    }
}

/// What the user sees when a rank cannot resolve its host's name.
pub fn own_name_symptom(flavor: Option<Flavor>) -> &'static str {
    match flavor.map(Flavor::family) {
        Some(Family::Intel) => {
            "MPI_Init stops with \"Missing ifname or invalid host/port description in business card\""
        }
        _ => "MPI_Init stops with \"gethostbyname failed\" while making the business card",
    }
}

/// When a rank cannot reach another.
pub fn connection_symptom(flavor: Option<Flavor>) -> &'static str {
    match flavor.map(Flavor::family) {
        Some(Family::OpenMpi) => {
            "the job hangs at its first message, or says that it \"failed to TCP connect to a peer\""
        }
        _ => "the job hangs or aborts in MPI_Init or at its first message",
    }
}

/// When a rank is offered no PMI that it speaks.
pub fn pmi_symptom(flavor: Option<Flavor>) -> &'static str {
    match flavor {
        Some(Flavor::OpenMpi4) => "MPI_Init aborts",
        _ => "MPI_Init fails, or each rank runs alone as rank 0 of 1 and the job exits 0",
    }
}

/// Its own part of a cure.
pub fn cure(launch: &Launch, remedy: &Remedy) -> Vec<Assignment> {
    let settings = launch.setup.settings;
    match (remedy, &settings.libfabric_folder) {
        // An empty list is no list, but it would also undo what the site's file rules out.
        (Remedy::Overrule(name), _) if name.contains("_MCA_") && !name.ends_with("exclude") => {
            let of_file = settings.setting(name).filter(|it| matches!(it.origin, Origin::File(_)));
            vec![Assignment::set(name, of_file.map_or("", |it| &it.value))]
        }
        (Remedy::ForRanks(assignment), _) => vec![assignment.clone()],
        (Remedy::OwnLibfabric, Some(folder)) => {
            let libraries: Vec<&str> = [folder.as_str()].into_iter().chain(settings.get("LD_LIBRARY_PATH")).collect();
            vec![
                Assignment::set("LD_LIBRARY_PATH", libraries.join(":")),
                Assignment::set("FI_PROVIDER_PATH", format!("{folder}/prov")),
            ]
        }
        _ => Vec::new(),
    }
}
