//! The memory that RDMA must lock, against the limit on it.

use super::{NEEDS, if_taken, users};
use crate::base::text::size;
use crate::facts::{RailFailure, ReachedHost};
use crate::job::Severity;
use crate::rules::finding::{Finding, Fix};
use crate::rules::headline::naming;
use crate::rules::system::limit_line;
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[Rule::one(&[Code::SystemLockedMemory], locked_memory).needs(NEEDS)];

/// For a fabric on which registering could not be tried. The kernel's default is 64 KiB or 8 MiB.
const MIN_LOCKED_BYTES: u64 = 32 << 20;

fn is_short(cluster: &Cluster, host: ReachedHost) -> bool {
    match host.node.rdma.seen() {
        Some(rdma) => {
            rdma.unlockable.is_some() || rdma.rails.iter().any(|it| it.failure == Some(RailFailure::NoLockedMemory))
        }
        None => cluster.on_fabric && host.machine.locked_bytes.soft.is_some_and(|soft| soft < MIN_LOCKED_BYTES),
    }
}

fn locked_memory(cluster: &Cluster) -> Option<Finding> {
    let hosts = Vec::from_iter(users(cluster).filter(|&host| is_short(cluster, host)));
    let first = *hosts.first()?;
    let needed = cluster.plan.rdma(first).locked_bytes.filter(|_| first.node.rdma.seen().is_some());
    let seen = hosts.iter().map(|host| {
        let allowed = host.machine.locked_bytes.soft.map_or("any amount".to_owned(), size);
        let tried = host.node.rdma.seen().and_then(|it| Some((it.unlockable?, it.rails.first()?)));
        let tried = tried.map(|(bytes, rail)| format!(", and registering {} on {} fails", size(bytes), rail.port));
        (host.id, format!("`ulimit -l` (memlock) allows {allowed}{}", tried.unwrap_or_default()))
    });
    let severity = if needed.is_some() { Severity::Error } else { Severity::Warning };
    let summary = |hosts: &str| naming!(hosts, "too little memory may be locked for RDMA on {hosts}");
    let finding = cluster.about(severity, Code::SystemLockedMemory, summary, seen)?.effect(match needed {
        Some(_) => "each rank registers that much as it starts, so the job hangs or stops in MPI_Init",
        None => "the ranks fail to register memory, or fall back to TCP",
    });
    let has_room = |host: &ReachedHost| {
        host.machine.locked_bytes.hard.is_none_or(|hard| hard >= needed.unwrap_or(MIN_LOCKED_BYTES))
    };
    let file = cluster.startup_file(first);
    let raise = if file == "~/.cshrc" { "unlimit memorylocked" } else { "ulimit -S -l \"$(ulimit -H -l)\"" };
    let fix = match (hosts.iter().all(has_room), cluster.snapshot.via.is_step()) {
        (true, true) => Fix::run("raise the limit in this shell, since srun passes it on to the ranks", raise),
        (true, false) => Fix::advice(format!(
            "you may raise it yourself: put `{raise}` at the top of {file}, remove any other `ulimit` with `-l` there, \
             and type it in this shell"
        )),
        (false, true) => {
            Fix::advice("set `LimitMEMLOCK=infinity` in slurmd's unit, and restart slurmd").as_root().on(&finding.hosts)
        }
        (false, false) => Fix::run(
            "to fix this permanently, remove the limit for new logins",
            limit_line(cluster, "memlock unlimited"),
        )
        .as_root()
        .on(&finding.hosts),
    };
    Some(if_taken(cluster, finding.fix(fix)))
}
