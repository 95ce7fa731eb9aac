//! What each host needs for NCCL, and what must be the same on all of them.

use crate::base::text::{count, size};
use crate::facts::{NodeId, Probe, ReachedHost, Role};
use crate::job::Severity;
use crate::job::torch::{self, Backend, TorchLauncher};
use crate::job::variables::NCCL_AGREED;
use crate::rules::finding::{Finding, Fix};
use crate::rules::grouping::minority;
use crate::rules::headline::naming;
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[
    Rule::one(&[Code::TorchTooFewGpus], too_few_gpus).needs(&[Probe::Paths]),
    Rule::many(&[Code::TorchHostsDiffer], differences).needs(&[Probe::Paths]),
    Rule::one(&[Code::TorchNcclFails], nccl_fails)
        .needs(&[Probe::Paths])
        .explained_by(&[Code::IfacePinnedAbsent, Code::IfaceLoginSetting]),
    Rule::one(&[Code::TorchSocketFallback], socket_fallback),
    Rule::one(&[Code::TorchSmallShm], small_shm).needs(&[Probe::Paths]).explained_by(&[Code::SystemShmUnusable]),
];

/// A container gets 64 MiB unless it is told otherwise, and NCCL's buffers alone take more.
const MIN_SHARED_BYTES: u64 = 256 << 20;

fn nccl_hosts<'a>(cluster: &Cluster<'a>) -> impl Iterator<Item = ReachedHost<'a>> + Clone {
    let uses_nccl = cluster.plan.backend() == Some(Backend::Nccl);
    cluster.rank_hosts().filter(move |_| uses_nccl)
}

/// None for GPUs that we cannot count.
fn visible_gpus(cluster: &Cluster, host: ReachedHost) -> Option<u32> {
    let job = &cluster.snapshot.job;
    // Slurm sets the list of GPUs anew for each node and each step.
    if job.slurm_allocation().is_some() || job.outlook.queued.is_some() {
        return job.outlook.gpus_per_node;
    }
    if host.machine.gpus == 0 && host.machine.has_gpu {
        return None;
    }
    let narrow = |gpus: u32, (_, list): (&str, &str)| {
        // The list ends at its first entry that names no GPU.
        let is_gpu = |item: &&str| {
            item.trim()
                .parse::<i64>()
                .map_or(item.contains("GPU-") || item.contains("MIG-"), |it| (0..gpus.into()).contains(&it))
        };
        list.split(',').take_while(is_gpu).count() as u32
    };
    Some(gpu_lists(cluster, host).fold(host.machine.gpus, narrow))
}

/// The variables that hide GPUs, with their values. Each numbers the GPUs that the one before it has left.
fn gpu_lists<'a>(cluster: &'a Cluster, host: ReachedHost) -> impl Iterator<Item = (&'static str, &'a str)> {
    let list = |name| Some((name, cluster.plan.setting(host, name)?));
    let is_amd = host.machine.gpus > 0 && host.machine.gpu_driver.is_none();
    let lists = if is_amd {
        [list("ROCR_VISIBLE_DEVICES"), list("HIP_VISIBLE_DEVICES").or(list("CUDA_VISIBLE_DEVICES"))]
    } else {
        [None, list("CUDA_VISIBLE_DEVICES")]
    };
    lists.into_iter().flatten()
}

fn workers(cluster: &Cluster) -> u32 {
    let job = &cluster.snapshot.job;
    let tasks =
        job.outlook.copies.zip(job.queued().and_then(|it| it.nodes)).map(|(copies, nodes)| copies.div_ceil(nodes));
    let of_srun = tasks.filter(|_| job.launched_by.torch_launcher() == Some(TorchLauncher::None));
    job.settings.get(torch::WORKERS).and_then(|it| it.parse().ok()).or(of_srun).unwrap_or(1)
}

fn too_few_gpus(cluster: &Cluster) -> Option<Finding> {
    let (wanted, settings) = (workers(cluster), &cluster.snapshot.job.settings);
    let needs_gpus = cluster.plan.backend() == Some(Backend::Nccl) || settings.get(torch::WORKERS) == Some("gpu");
    let is_queued = cluster.snapshot.job.queued().is_some();
    let seen = cluster
        .rank_hosts()
        .filter(|_| needs_gpus && (is_queued || !cluster.snapshot.job.lacks_hosts))
        .filter_map(|host| {
            if (host.machine.has_gpu || is_queued) && host.node.torch().is_some_and(|it| !it.has_nccl) {
                return Some((host.id, "this build of PyTorch is for CPUs only".to_owned()));
            }
            let visible = visible_gpus(cluster, host).filter(|&it| it < wanted)?;
            let hidden =
                String::from_iter(gpu_lists(cluster, host).map(|(name, list)| format!(", under {name}={list}")));
            Some((host.id, format!("{} can be used{hidden}", count(visible as usize, "GPU"))))
        });
    let summary =
        |hosts: &str| naming!(hosts, "there are too few GPUs on {hosts} for {} each", count(wanted as usize, "worker"));
    // Before submission, this machine is not the one at fault.
    let finding = if is_queued {
        Finding::new(Severity::Error, Code::TorchTooFewGpus, summary("the job's nodes"))
            .seen(seen.into_iter().next()?.1)
    } else {
        cluster.about(Severity::Error, Code::TorchTooFewGpus, summary, seen)?
    };
    let finding = finding
        .effect(
            "NCCL needs one GPU for each worker; the job stops with \"invalid device ordinal\" or \
             \"Duplicate GPU detected\"",
        )
        .fix(Fix::advice(
            "lower `--nproc-per-node`, or ask for more GPUs; `--nproc-per-node gpu` \
             starts one worker for each",
        ));
    // A script that shares its GPUs, or leaves them alone, may well have chosen Gloo.
    let is_named = cluster.rank_hosts().any(|host| host.node.torch().is_some_and(|it| it.named_backend.is_some()));
    let is_assumed = !is_named && settings.get(torch::WORKERS) != Some("gpu");
    Some(finding.seen_all(
        is_assumed.then(|| "the script was assumed to use NCCL, as PyTorch does where there are GPUs".to_owned()),
    ))
}

fn differences(cluster: &Cluster) -> Vec<Finding> {
    let compare = |what: &str, severity, effect: &str, advice: &str, of: &dyn Fn(ReachedHost) -> Option<String>| {
        let seen: Vec<(NodeId, String)> = nccl_hosts(cluster).filter_map(|host| Some((host.id, of(host)?))).collect();
        let (_, nodes) = minority(seen.clone()).filter(|_| cluster.ranks_span_hosts())?;
        let summary = naming!(cluster.names(&nodes), "{what} on {hosts} is not that of the other hosts");
        let finding =
            cluster.finding(severity, Code::TorchHostsDiffer, summary, &nodes).seen_all(cluster.observations(seen));
        Some(finding.effect(effect).fix(Fix::advice(advice)))
    };
    let library = |host: ReachedHost| Some(format!("NCCL {}", host.node.torch()?.nccl.as_ref()?.version));
    let driver = |host: ReachedHost| Some(format!("driver {}", host.machine.gpu_driver.as_ref()?));
    let (same, stops) = ("install one version on every host", "the first collective fails or hangs");
    let mut findings = vec![
        compare("the version of NCCL", Severity::Error, stops, same, &library),
        compare(
            "the GPU driver",
            Severity::Warning,
            "the job runs, unless PyTorch's CUDA is too new for the older driver",
            same,
            &driver,
        ),
    ];
    findings.extend(NCCL_AGREED.split(' ').map(|name| {
        let value = |host: ReachedHost| {
            let value = cluster.plan.setting(host, name).filter(|value| (name, *value) != ("NCCL_IB_DISABLE", "0"));
            Some(value.map_or(format!("{name} is not set"), |value| format!("{name}={value}")))
        };
        let advice = format!("set {name} on the launch line, in front of the launcher, so that every host has it");
        // A value may be just what the others have by default.
        let is_fatal = name == "NCCL_IB_DISABLE" && cluster.snapshot.has_fabric();
        let (severity, effect) = if is_fatal {
            (Severity::Error, stops)
        } else {
            (Severity::Warning, "if the hosts then choose differently, the first collective hangs")
        };
        compare(name, severity, effect, &advice, &value)
    }));
    findings.into_iter().flatten().collect()
}

fn nccl_fails(cluster: &Cluster) -> Option<Finding> {
    let error = |host: ReachedHost| {
        let nccl = host.node.torch()?.nccl.as_ref()?;
        let is_current = nccl.asked_with.as_deref() == cluster.plan.setting(host, "NCCL_SOCKET_IFNAME");
        Some((host.id, nccl.error.clone().filter(|_| is_current)?))
    };
    let finding = cluster.about(
        Severity::Error,
        Code::TorchNcclFails,
        |hosts| naming!(hosts, "NCCL does not start on {hosts}"),
        nccl_hosts(cluster).filter_map(error),
    )?;
    let look = Fix::run("look for the setting in NCCL's own files", "grep -s . /etc/nccl.conf ~/.nccl.conf")
        .on(&finding.hosts);
    Some(finding.effect("the first collective fails").fix(look).cured_by(cluster.network_remedy()))
}

fn small_shm(cluster: &Cluster) -> Option<Finding> {
    let hosts = nccl_hosts(cluster)
        .filter(|&host| workers(cluster) > 1 && cluster.plan.setting(host, "NCCL_SHM_DISABLE") != Some("1"));
    let seen = hosts.filter_map(|host| {
        let free =
            host.node.probe(Role::SharedMemory)?.directory()?.free_bytes.filter(|&free| free < MIN_SHARED_BYTES)?;
        Some((host.id, format!("/dev/shm has {} free", size(free))))
    });
    let finding = cluster.about(
        Severity::Warning,
        Code::TorchSmallShm,
        |hosts| naming!(hosts, "there is little room in /dev/shm on {hosts}"),
        seen,
    )?;
    let advice = Fix::advice("remove what dead jobs have left there. In Docker, add `--shm-size=8g` or `--ipc=host`");
    Some(
        finding
            .effect("NCCL or a DataLoader may stop with a bus error, or with \"No space left on device\"")
            .fix(advice),
    )
}

fn socket_fallback(cluster: &Cluster) -> Option<Finding> {
    let reason = cluster.snapshot.rehearsal.seen()?.socket_fallback.as_ref()?;
    let summary = "NCCL uses TCP sockets, although the hosts have an RDMA fabric";
    let advice = "unset NCCL_IB_DISABLE and NCCL_NET, see that NCCL_IB_HCA names these adapters, and that the job \
        finds libibverbs";
    let finding = Finding::new(Severity::Warning, Code::TorchSocketFallback, summary)
        .seen(format!("in a rehearsal, NCCL says of the fabric: {reason}"))
        .effect("the job runs, but its collectives are many times slower")
        .fix(Fix::advice(advice));
    (cluster.snapshot.has_fabric() && cluster.ranks_span_hosts()).then_some(finding)
}
