//! The remedies that rules offer, and the fix that each one becomes.

use std::net::IpAddr;

use crate::base::shell::ShellChange;
use crate::facts::ReachedHost;
use crate::job::{Assignment, Origin, Severity};
use crate::launch::line::torch;
use crate::launch::{Remedy, StartedBy};
use crate::rules::Cluster;
use crate::rules::finding::{Finding, Fix};
use crate::rules::networks::Network;

impl Cluster<'_> {
    /// Pinning every layer to the best network that was seen to work.
    pub fn network_remedy(&self) -> Option<Remedy> {
        let remedy = |network: &Network| {
            let remedy = Remedy::Network(network.choice(self.snapshot, !self.on_fabric)?);
            self.holds_ranks_to(network, &remedy).then_some(remedy)
        };
        self.networks.iter().find_map(remedy)
    }

    /// A launcher is pinned to a device, and may still take the wrong one of its addresses.
    fn holds_ranks_to(&self, network: &Network, remedy: &Remedy) -> bool {
        let has_several = |host: &ReachedHost| {
            network.addresses.get(&host.id).is_some_and(|&address| host.machine.addresses_beside(address).len() > 1)
        };
        let mut doubtful = self.rank_hosts().filter(has_several).peekable();
        if !self.ranks_span_hosts() || self.on_fabric || doubtful.peek().is_none() {
            return true;
        }
        let mut settings = self.snapshot.job.settings.clone();
        self.plan.launch.cure(remedy).iter().for_each(|assignment| settings.apply(assignment));
        let cured = self.plan.launch.under(&settings);
        let is_on_it = |address: &IpAddr| network.subnets.iter().any(|subnet| subnet.contains(address));
        !cured.traffic().needs_one_address_each
            && doubtful.all(|host| self.dialled_at(&cured, host).iter().all(is_on_it))
    }

    /// The option with which the launcher hands a variable on, for where no setting can do that.
    pub(super) fn forwarding_option(&self, variable: &'static str) -> Option<Fix> {
        let option = self.plan.launch.forwarding_option(variable)?;
        Some(Fix::advice(format!("add `{option}` to the {} line", self.plan.startup.name)))
    }

    /// A line of evidence on where a setting was made.
    pub(super) fn source_of(&self, variable: &str) -> Option<String> {
        let setting = self.snapshot.job.settings.setting(variable)?;
        if let Some(option) = torch::option_of(variable).filter(|_| setting.origin == Origin::LaunchLine) {
            return Some(format!("the launch line has `{option} {}`", setting.value));
        }
        let is_raw = matches!(setting.origin, Origin::File(_)) && setting.value.contains(['#', '"', '\'', '\r']);
        let trap =
            if is_raw { ", where quotes, a comment or a Windows line end count as part of the value" } else { "" };
        Some(format!("{variable}={} comes from {}{trap}", setting.value, setting.origin))
    }

    /// The finding, cured by dropping a setting. `unset` mends only this shell, and not the hosts' own logins.
    pub(super) fn without(&self, finding: Finding, variable: &'static str) -> Finding {
        let finding = finding.concerning(variable);
        let job = &self.snapshot.job;
        let is_at_logins = self.plan.startup.logins.are_made
            && self.snapshot.remotes().any(|host| host.machine.variable(variable).is_some());
        match job.settings.setting(variable).map(|setting| &setting.origin) {
            Some(Origin::Environment) if is_at_logins => finding
                .fix(Fix::advice(format!(
                    "to fix this permanently, remove {variable} from your start-up files, which set it on the hosts too"
                )))
                .cured_by(Remedy::Overrule(variable)),
            Some(Origin::Environment) | None => finding.cured_by(Remedy::Exactly(Assignment::unset(variable))),
            // The file may be the site's. An exported value outranks it, even an empty one.
            Some(origin @ Origin::File(_)) if variable.contains("_MCA_") => finding
                .fix(Fix::advice(format!("to fix this permanently, remove that setting from {origin}")))
                .cured_by(Remedy::Exactly(Assignment::set(variable, ""))),
            Some(origin) => finding.fix(Fix::advice(format!("remove that setting from {origin}"))),
        }
    }

    /// The finding, cured by changing a setting, or with no value by dropping it.
    pub(super) fn mended(&self, finding: Finding, assignment: Assignment) -> Finding {
        match assignment.value {
            Some(_) => finding.concerning(assignment.name).cured_by(Remedy::Exactly(assignment)),
            None => self.without(finding, assignment.name),
        }
    }

    /// Puts this launcher's own cure ahead of the finding's other fixes.
    pub(super) fn with_cure(&self, mut finding: Finding) -> Finding {
        let cure = finding
            .remedy
            .as_ref()
            .filter(|_| finding.severity != Severity::Note)
            .map(|it| self.plan.launch.cure(it))
            .unwrap_or_default();
        let origin = |it: &Assignment| self.snapshot.job.settings.setting(it.name).map(|setting| &setting.origin);
        let overruling =
            cure.iter().filter_map(origin).find(|it| matches!(it, Origin::LaunchLine | Origin::OptionsFile(_)));
        let flags: Option<Vec<Vec<String>>> =
            cure.iter().map(|assignment| self.plan.launch.options_for(assignment)).collect();
        let fix = match (overruling, flags) {
            _ if cure.is_empty() => return finding,
            (Some(origin), Some(flags)) => Fix::advice(format!(
                "for now, in {origin}, use instead: {}",
                crate::base::text::command_line(flags.concat())
            )),
            _ if self.plan.startup.started_by == StartedBy::User => Fix::changing(
                format!(
                    "for now, type this on every host before {0} starts. To check again, write \
                     NAME=VALUE between `--` and `{0}`",
                    self.plan.startup.name
                ),
                exports(&cure),
            ),
            _ => Fix::changing(format!("for now, in the shell that runs {}", self.plan.startup.name), exports(&cure)),
        };
        finding.fixes.insert(0, fix);
        finding
    }
}

fn exports(cure: &[Assignment]) -> ShellChange {
    ShellChange::Variables(cure.iter().map(|it| (it.name.to_owned(), it.value.clone())).collect())
}
