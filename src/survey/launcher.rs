//! Asking the launcher about itself, and the hosts about their cores. Each is done only when it would matter.

use super::Survey;
use crate::agent::this_machine::ThisMachine;
use crate::agent::topology::DescribeCores;
use crate::facts::{BuildOptions, Interface, Observation, ReachedHost};
use crate::launch::{Plan, Transport, queries};

impl Survey {
    pub(super) fn observe_placement(&mut self) {
        if self.snapshot.job.has_placement() {
            self.count_cores();
            self.snapshot.launcher.pmi = queries::pmi(&self.snapshot.job, &ThisMachine);
            self.snapshot.launcher.refusal = queries::dry_run(&self.snapshot.job, &ThisMachine);
        }
    }

    pub fn count_cores(&mut self) {
        for (node, topology) in self.ask_all("counting cores", &DescribeCores) {
            self.snapshot.nodes[node].topology = Observation::Seen(topology);
        }
    }

    pub(super) fn ask_about_components(&mut self) {
        if self.snapshot.has_fabric() || Plan::of(&self.snapshot).names_components() {
            self.learn_build_options();
        }
        self.ask_for_providers();
        self.ask_ucx();
    }

    pub(super) fn learn_build_options(&mut self) -> Option<&BuildOptions> {
        if !self.snapshot.launcher.build.was_tried() {
            self.snapshot.launcher.build = queries::build_options(&self.snapshot.job, &ThisMachine);
        }
        self.snapshot.launcher.build.seen()
    }

    /// Releases differ in which of several addresses they choose, and in what they make of an absent interface.
    pub(super) fn learn_netmod_release(&mut self) {
        let snapshot = &self.snapshot;
        let matters = |plan: Plan| {
            let has_choice = |host: ReachedHost| host.machine.outward().flat_map(Interface::ipv4).count() > 1;
            plan.transport != Transport::Fabric
                && snapshot.workers().any(|host| has_choice(host) || !plan.launch.flaws_on(host).is_empty())
        };
        if snapshot.launcher.netmod_release.seen().is_none() && snapshot.nodes.len() > 1 && matters(Plan::of(snapshot))
        {
            self.snapshot.launcher.netmod_release = queries::netmod_release(&self.snapshot.job, &ThisMachine);
        }
    }
}
