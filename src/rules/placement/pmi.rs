//! Whether ranks that srun starts can find each other.

use crate::base::text::list;
use crate::facts::{Probe, Role};
use crate::job::{PmiKind, Severity};
use crate::launch::Failure;
use crate::rules::finding::{Finding, Fix, Purpose};
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[Rule::one(&[Code::PlacementNoPmi], no_pmi).needs(&[Probe::Paths, Probe::Cores])];

fn no_pmi(cluster: &Cluster) -> Option<Finding> {
    let job = &cluster.snapshot.job;
    let (pmi, title) = (cluster.snapshot.launcher.pmi.seen()?, &job.flavor().and(job.mpi.as_ref())?.title);
    let chosen = job.placement.pmi_chosen.or(pmi.default).filter(|&chosen| chosen != PmiKind::Other)?;
    let probes =
        cluster.snapshot.all_reached().flat_map(|it| [Role::Program, Role::Extension].map(|role| it.node.probe(role)));
    let libraries: Vec<&str> =
        probes.flatten().filter_map(|it| it.libraries()).flat_map(|it| &it.mpi).map(|it| &*it.name).collect();
    let links = |prefix: &str| libraries.iter().any(|name| name.starts_with(prefix));
    let spoken = cluster.plan.spoken_pmi(links("libpmix"));
    let is_offered = chosen == PmiKind::None || pmi.offered.contains(&chosen);
    let (summary, effect) = if !is_offered {
        (format!("this Slurm has no --mpi={}", chosen.name()), "srun refuses to start")
    } else if !links("libmpi") || job.ranks == Some(1) || pmi.has_own_library || spoken.contains(&chosen) {
        return None;
    } else {
        (
            format!("the ranks of {title} cannot find each other under srun with --mpi={}", chosen.name()),
            cluster.plan.symptom(Failure::Pmi),
        )
    };
    let mut offered: Vec<&str> = pmi.offered.iter().map(|kind| kind.name()).collect();
    offered.sort_unstable();
    offered.dedup();
    let needed = Vec::from_iter(spoken.iter().map(|kind| format!("--mpi={}", kind.name())));
    let fitting = spoken.iter().find(|kind| pmi.offered.contains(kind));
    let finding = Finding::new(Severity::Error, Code::PlacementNoPmi, summary)
        .seen_all(
            job.placement
                .pmi_chosen
                .is_none()
                .then(|| "the line has no --mpi, so srun takes the site's default".to_owned()),
        )
        .seen(format!("this Slurm's choices for --mpi are {}", list(&offered)))
        .seen_all((!needed.is_empty()).then(|| format!("{title} needs {}", needed.join(" or "))))
        .effect(effect)
        .fixes(
            fitting.map(|kind| Fix::advice(format!("give srun --mpi={}", kind.name())).meant_to(Purpose::ChoosePmi)),
        );
    Some(finding.fix(Fix::advice("or launch with mpirun, which needs no help from Slurm")))
}
