//! The host's cores, and which of them this job may use.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use serde::{Deserialize, Serialize};

use super::{Question, read_small};
use crate::facts::{Core, Topology};

#[derive(Clone, Serialize, Deserialize)]
pub struct DescribeCores;

impl Question for DescribeCores {
    type Answer = Topology;

    fn budget(&self) -> Duration {
        Duration::ZERO
    }

    fn answer(self) -> Topology {
        let inherited = own_cpus();
        // The kernel cuts a request for every CPU down to the control group's, under any version of cgroups.
        let widen = || {
            let mut all = CpuSet::new();
            (0..CpuSet::MAX_CPU).for_each(|cpu| all.set(cpu));
            let _ = sched_setaffinity(None, &all);
            own_cpus()
        };
        let permitted = std::thread::Builder::new().spawn(widen).ok().and_then(|thread| thread.join().ok());
        read(Path::new("/sys/devices/system/cpu"), permitted.as_ref().unwrap_or(&inherited), &inherited)
    }
}

fn own_cpus() -> Vec<u32> {
    let Ok(set) = sched_getaffinity(None) else { return vec![0] };
    (0..CpuSet::MAX_CPU).filter(|&cpu| set.is_set(cpu)).map(|cpu| cpu as u32).collect()
}

fn read(folder: &Path, permitted: &[u32], inherited: &[u32]) -> Topology {
    let (mut sockets, mut places) = (Vec::new(), BTreeMap::new());
    let mut cores: Vec<Core> = Vec::new();
    for &cpu in permitted {
        let attribute = |name: &str| read_small(folder.join(format!("cpu{cpu}/topology/{name}")));
        let package = attribute("physical_package_id");
        sockets.extend((!sockets.contains(&package)).then(|| package.clone()));
        let socket = sockets.iter().position(|known| *known == package).unwrap_or(0) as u32;
        // `core_id` can repeat within a package.
        let siblings = attribute("thread_siblings_list").unwrap_or_else(|| cpu.to_string());
        let place = *places.entry(siblings).or_insert(cores.len());
        cores.extend((place == cores.len()).then(|| Core { socket, cpus: Vec::new(), usable: false }));
        cores[place].cpus.push(cpu);
        cores[place].usable |= inherited.contains(&cpu);
    }
    cores.sort_by_key(|core| core.socket);
    Topology { cores }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cores_are_numbered_by_socket_within_the_control_group() {
        let folder = tempfile::tempdir().unwrap();
        // Two sockets whose CPUs alternate, with second threads numbered after all the first.
        for cpu in 0..8 {
            let topology = folder.path().join(format!("cpu{cpu}/topology"));
            std::fs::create_dir_all(&topology).unwrap();
            std::fs::write(topology.join("physical_package_id"), format!("{}\n", cpu % 2)).unwrap();
            std::fs::write(topology.join("thread_siblings_list"), format!("{},{}\n", cpu % 4, cpu % 4 + 4)).unwrap();
        }
        let cores = read(folder.path(), &[0, 1, 2, 4, 5, 6], &[1, 2, 5, 6]).cores;
        let seen: Vec<_> = cores.iter().map(|core| (core.socket, &core.cpus[..], core.usable)).collect();
        assert_eq!(seen, [(0, &[0, 4][..], false), (0, &[2, 6], true), (1, &[1, 5], true)]);
    }
}
