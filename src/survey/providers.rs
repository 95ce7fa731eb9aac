//! Asking libfabric and UCX what they offer a host's ranks.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::Survey;
use crate::agent::command::{Call, RunAll};
use crate::base::process::{Ending, Output};
use crate::facts::{LAUNCH, NodeId, Observation, Providers, ReachedHost, Snapshot};
use crate::launch::{FABRIC_PROVIDERS, Launch, Plan, Transport};

const QUERY_TIMEOUT: Duration = Duration::from_secs(4);
/// Every host has it, so if it is not offered, the lister has failed to find its providers as MPI would.
const CONTROL: &str = "tcp";
/// Those by which providers, and their devices, are found.
const VARIABLES: [&str; 4] = ["LD_LIBRARY_PATH", "FI_PROVIDER_PATH", "UCX_TLS", "UCX_NET_DEVICES"];
/// Under these, MPICH's `mpivars` lists the providers as `fi_info` does.
const FOR_MPIVARS: [(&str, &str); 2] = [("MPIR_CVAR_CH4_NETMOD", "ofi"), ("MPIR_CVAR_DEBUG_SUMMARY", "1")];

impl Survey {
    pub(super) fn ask_for_providers(&mut self) {
        let limit = QUERY_TIMEOUT.mul_f64(self.pace());
        let plans: BTreeMap<NodeId, Vec<Query>> = queries(&self.snapshot).unwrap_or_default();
        let questions = plans.iter().map(|(&node, queries)| {
            (node, RunAll { commands: queries.iter().map(|it| it.command.clone()).collect(), limit })
        });
        for (node, outputs) in self.ask("asking libfabric", questions) {
            let answers = plans[&node].iter().zip(&outputs);
            let answers: BTreeMap<_, _> =
                answers.filter_map(|(it, output)| Some((it.list.clone(), offered(output)?))).collect();
            let control = answers.get(CONTROL).filter(|it| it.is_empty() || it.contains(CONTROL));
            let providers = control
                .map(BTreeSet::is_empty)
                .map(|is_empty| Providers { by_list: if is_empty { BTreeMap::new() } else { answers }, is_empty });
            self.snapshot.nodes[node].providers =
                Observation::of(providers, "libfabric's providers could not be listed");
        }
    }

    pub(super) fn ask_ucx(&mut self) {
        self.snapshot.nodes.iter_mut().for_each(|node| node.ucx_has_rdma = Observation::default());
        let (snapshot, limit) = (&self.snapshot, QUERY_TIMEOUT.mul_f64(self.pace()));
        let Some(ucx_info) = snapshot.job.flavor().and(snapshot.job.settings.ucx_info.as_ref()) else { return };
        if !snapshot.has_some_fabric() {
            return;
        }
        let plan = Plan::of(snapshot);
        // Where the module is known, loading it tells as much, and sooner.
        let matters = |host: &ReachedHost| {
            plan.traffic.provider_lists.is_empty()
                && plan.favours(*host) != Transport::Tcp
                && plan.ucx_module(*host).is_none()
        };
        let question = |host: ReachedHost| {
            let variables = environment(snapshot, &plan.launch, host);
            let command = Call::Tool { program: ucx_info.clone(), arguments: vec!["-d".to_owned()], variables };
            (host.id, RunAll { commands: vec![command], limit })
        };
        let questions: Vec<_> = snapshot.workers().filter(matters).map(question).collect();
        drop(plan);
        for (node, outputs) in self.ask("asking UCX", questions) {
            let has_rdma = outputs.first().and_then(|output| lists_rdma(&output.stdout));
            self.snapshot.nodes[node].ucx_has_rdma = Observation::of(has_rdma, "ucx_info lists no transport");
        }
    }
}

/// None if it lists no transport at all, as when it did not run.
fn lists_rdma(devices: &str) -> Option<bool> {
    let transports = devices.lines().filter_map(|line| Some(line.split_once("Transport: ")?.1));
    transports.map(|name| ["rc", "ud", "dc", "srd"].iter().any(|rdma| name.starts_with(rdma))).max()
}

fn rank_variable<'a>(snapshot: &'a Snapshot, launch: &Launch, host: ReachedHost<'a>, name: &str) -> Option<&'a str> {
    match host.id == LAUNCH || launch.passes_on(name) {
        true => snapshot.job.settings.get(name),
        false => host.machine.variable(name),
    }
}

/// The variables under which a program finds its libraries and devices as a rank would.
fn environment(snapshot: &Snapshot, launch: &Launch, host: ReachedHost) -> Vec<(String, String)> {
    let variable = |name: &str| Some((name.to_owned(), rank_variable(snapshot, launch, host, name)?.to_owned()));
    VARIABLES.into_iter().filter_map(variable).collect()
}

struct Query {
    list: String,
    command: Call,
}

fn queries(snapshot: &Snapshot) -> Option<BTreeMap<NodeId, Vec<Query>>> {
    let settings = &snapshot.job.settings;
    let (launch, lister) = (Launch::of(&snapshot.job), settings.provider_lister.as_ref()?);
    let variables = Some(launch.traffic().provider_lists).filter(|it| !it.is_empty())?;
    let has_fabric = snapshot.has_some_fabric();
    let of_host = |host: ReachedHost| {
        let value = |name| rank_variable(snapshot, &launch, host, name);
        let named = variables.iter().filter_map(|name| value(name));
        let lists: BTreeSet<&str> = named.chain([CONTROL]).chain(has_fabric.then_some(FABRIC_PROVIDERS)).collect();
        let query = |list: &str| {
            let mut variables = environment(snapshot, &launch, host);
            variables.push(("FI_PROVIDER".to_owned(), without_sm2(list)?));
            variables.extend(FOR_MPIVARS.map(|(name, value)| (name.to_owned(), value.to_owned())));
            let command = Call::Tool { program: lister.clone(), arguments: Vec::new(), variables };
            Some(Query { list: list.to_owned(), command })
        };
        let is_in_doubt = lists.len() > 1 || settings.may_miss_libfabric() || value("FI_PROVIDER_PATH").is_some();
        is_in_doubt.then(|| (host.id, lists.into_iter().filter_map(query).collect()))
    };
    Some(snapshot.workers().filter_map(of_host).collect())
}

/// Once opened, that provider leaves a file in /dev/shm.
fn without_sm2(list: &str) -> Option<String> {
    match list.starts_with('^') {
        true => Some(format!("{list},sm2")),
        false => (!list.to_lowercase().contains("sm2")).then(|| list.to_owned()),
    }
}

/// A layered provider, such as `verbs;ofi_rxm`, counts as the one beneath.
fn offered(output: &Output) -> Option<BTreeSet<String>> {
    let names = output.stdout.lines().filter_map(|line| line.strip_prefix("provider: ")?.split([';', ',']).next());
    let finds_none = |line: &str| {
        line.contains("libfabric.so.1: cannot open")
            || (line.contains("getinfo") && (line.contains("-61") || line.contains("No data available")))
    };
    match output.ending {
        // `mpivars` goes on to list every setting that MPICH has.
        Ending::Exited(0) | Ending::Flooded => Some(names.map(str::to_owned).collect()),
        _ => output.stderr.lines().any(finds_none).then(BTreeSet::new),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_transport_of_verbs_counts_as_rdma() {
        let tcp = "#      Transport: self\n#      Transport: tcp\n#         Device: eth0\n#      Transport: cuda_ipc\n";
        let both = format!("{tcp}#      Transport: rc_verbs\n#         Device: mlx5_0:1\n");
        assert_eq!(["", tcp, &both].map(lists_rdma), [None, Some(false), Some(true)]);
    }
}
