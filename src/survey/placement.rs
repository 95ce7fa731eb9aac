//! The hosts' cores, and what srun offers, asked only when the user has said how the job is launched.

use std::path::Path;

use super::Survey;
use crate::agent::topology::DescribeCores;
use crate::base::text::shorten;
use crate::facts::Role;
use crate::job::{Family, Job, Pmi, PmiKind, Refusal, StarterKind};
use crate::launch::installation::query;

impl Survey {
    pub(super) fn observe_placement(&mut self) {
        if !self.snapshot.job.has_placement() {
            return;
        }
        self.count_cores();
        if self.snapshot.job.placement.starter == Some(StarterKind::Srun) {
            let job = &mut self.snapshot.job;
            job.placement.pmi = pmi(job);
            job.refusal = job.refusal.take().or_else(|| srun_refusal(&self.srun_options, job.allocation.is_some()));
            if self.snapshot.nodes.iter().all(|node| node.probe(Role::Program).is_none()) {
                self.inspect_files();
            }
        }
    }

    pub fn count_cores(&mut self) {
        for (node, topology) in self.ask_all("counting cores", &DescribeCores) {
            self.snapshot.nodes[node].topology = Some(topology);
        }
    }
}

/// `--test-only` starts nothing. It judges a new job, so inside an allocation only some of its complaints apply.
fn srun_refusal(options: &[String], is_allocated: bool) -> Option<Refusal> {
    // Whether Slurm has one of the common plug-ins is judged with the program.
    let is_common = |option: &&str| ["--mpi=none", "--mpi=pmi2", "--mpi=pmix"].contains(option);
    let options: Vec<&str> = options.iter().map(String::as_str).filter(|option| !is_common(option)).collect();
    options.first()?;
    let said = query(Path::new("srun"), &[&["--test-only"], &options[..], &["true"]].concat());
    let of_the_line = ["plugin name for mpi/", "Invalid generic resource", "Invalid --", "Invalid numeric"];
    let of_a_new_job = ["failure: Invalid", "configuration is not available"].into_iter().filter(|_| !is_allocated);
    let complaint =
        of_the_line.into_iter().chain(of_a_new_job).find_map(|sign| said.lines().find(|line| line.contains(sign)))?;
    Some(Refusal::BySrun(shorten(complaint.trim_start_matches("srun: error: "), 200)))
}

/// None if srun does not say.
pub fn pmi(job: &Job) -> Option<Pmi> {
    let listing = query(Path::new("srun"), &["--mpi=list"]);
    let offered: Vec<PmiKind> =
        listing.split_whitespace().map(PmiKind::of).filter(|&it| it != PmiKind::Other).collect();
    if offered.is_empty() {
        return None;
    }
    let default = job.settings.get("SLURM_MPI_TYPE").map(str::to_owned).or_else(|| {
        let configuration = query(Path::new("scontrol"), &["show", "config"]);
        let line = configuration.lines().find_map(|line| line.strip_prefix("MpiDefault"))?;
        Some(line.trim_start_matches([' ', '=']).trim().to_owned())
    });
    Some(Pmi { offered, default: default.as_deref().map(PmiKind::of), has_own_library: has_own_library(job) })
}

fn has_own_library(job: &Job) -> bool {
    let (Some(flavor), Some(launcher)) = (job.flavor(), job.launcher()) else { return false };
    let says = |tool: &str, arguments: &[&str], signs: &[&str]| {
        let build = query(&Path::new(&launcher.directory).join(tool), arguments);
        signs.iter().any(|sign| build.contains(sign))
    };
    let configured = ["with-pmi", "with-pm=slurm", "with-slurm"];
    match flavor.family() {
        Family::OpenMpi => says("ompi_info", &[], &["MCA pmix: s1", "MCA pmix: s2", "MCA pmix: cray"]),
        Family::Mpich => says("mpichversion", &[], &configured) || says("mpiname", &["-a"], &configured),
        Family::Intel => job.settings.get("I_MPI_PMI_LIBRARY").is_some(),
    }
}
