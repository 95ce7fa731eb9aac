//! Runs the rules, folds each consequence into its cause, and leaves out the areas that were not asked for.

use std::collections::HashSet;

use rayon::prelude::*;

use super::{Area, Cluster};
use crate::facts::Probe;
use crate::job::Severity;
use crate::rules::Code;
use crate::rules::finding::Finding;

/// One finding, or a close family of them.
pub struct Rule {
    /// All that it may report.
    pub codes: &'static [Code],
    judge: Judge,
    /// The rounds that the survey must make for it.
    pub needs: &'static [Probe],
    /// A finding with one of these codes takes its place on the hosts that the other names, if it is at least as grave.
    pub explained_by: &'static [Code],
    is_for_whole_job: bool,
    is_only_alone: bool,
    is_always_shown: bool,
}

enum Judge {
    One(fn(&Cluster) -> Option<Finding>),
    Many(fn(&Cluster) -> Vec<Finding>),
}

impl Rule {
    const fn new(codes: &'static [Code], judge: Judge) -> Self {
        Self {
            codes,
            judge,
            needs: &[],
            explained_by: &[],
            is_for_whole_job: false,
            is_only_alone: false,
            is_always_shown: false,
        }
    }

    pub const fn one(codes: &'static [Code], judge: fn(&Cluster) -> Option<Finding>) -> Self {
        Self::new(codes, Judge::One(judge))
    }

    pub const fn many(codes: &'static [Code], judge: fn(&Cluster) -> Vec<Finding>) -> Self {
        Self::new(codes, Judge::Many(judge))
    }

    pub const fn needs(self, needs: &'static [Probe]) -> Self {
        Self { needs, ..self }
    }

    pub const fn explained_by(self, explained_by: &'static [Code]) -> Self {
        Self { explained_by, ..self }
    }

    /// Its finding explains its consequences on every host, and not only on those that it names.
    pub const fn for_whole_job(self) -> Self {
        Self { is_for_whole_job: true, ..self }
    }

    /// For a note that is worth reading only if its area has nothing else to say.
    pub const fn only_alone(self) -> Self {
        Self { is_only_alone: true, ..self }
    }

    /// For a finding that says that the run as a whole cannot be trusted.
    pub const fn always_shown(self) -> Self {
        Self { is_always_shown: true, ..self }
    }

    fn run(&self, cluster: &Cluster) -> Vec<Finding> {
        match self.judge {
            Judge::One(judge) => Vec::from_iter(judge(cluster)),
            Judge::Many(judge) => judge(cluster),
        }
    }
}

struct Found<'a> {
    rule: &'a Rule,
    /// Among its rule's findings.
    place: usize,
    finding: Finding,
}

/// The findings to show, in order of their codes. The order of `rules` means nothing.
pub fn run<'a>(cluster: &Cluster, rules: impl IntoIterator<Item = (&'a Area, &'a Rule)>) -> Vec<Finding> {
    let (areas, mut shown, mut unexamined) = (&cluster.snapshot.areas, Vec::new(), Vec::new());
    let judged: Vec<_> = Vec::from_iter(rules).into_par_iter().map(|it| (it, it.1.run(cluster))).collect();
    for ((area, rule), findings) in judged {
        for (place, finding) in findings.into_iter().enumerate() {
            debug_assert!(rule.codes.iter().any(|code| finding.code == *code), "{} is not declared", finding.code);
            if rule.is_always_shown || areas.includes(area.id) || areas.includes(finding.area()) {
                shown.push(Found { rule, place, finding });
            } else if finding.severity != Severity::Note && cluster.names_unreached_host(&finding) {
                // Leaving an area out must not let a host that was never examined pass.
                unexamined.push(finding.into_unknown());
            }
        }
    }
    // Only a cause that is shown takes the place of another finding.
    let mut findings: Vec<(usize, Finding)> =
        shown.iter().filter_map(|it| Some((it.place, it.fold(&shown)?))).collect();
    findings.extend(unexamined.into_iter().map(|finding| (0, finding)));
    findings.sort_by(|(a, one), (b, other)| {
        (&one.code, a, one.summary.as_str()).cmp(&(&other.code, b, other.summary.as_str()))
    });
    findings.into_iter().map(|(_, finding)| finding).collect()
}

impl Found<'_> {
    /// What is left of it beside the findings that explain it.
    fn fold(&self, all: &[Self]) -> Option<Finding> {
        let (finding, mut explained) = (&self.finding, HashSet::new());
        for cause in all.iter().filter(|other| other.explains(self)) {
            // A note is no fault, so none is hidden with it.
            if finding.severity == Severity::Note || cause.rule.is_for_whole_job || cause.finding.hosts.is_empty() {
                return None;
            }
            explained.extend(&cause.finding.hosts);
        }
        let rest = Vec::from_iter(finding.hosts.iter().filter(|host| !explained.contains(host)).cloned());
        match rest.len() {
            left if left == finding.hosts.len() => Some(finding.clone()),
            0 => None,
            _ => Some(finding.clone().narrowed_to(rest)),
        }
    }

    fn explains(&self, other: &Self) -> bool {
        let (cause, finding) = (&self.finding, &other.finding);
        if other.rule.is_only_alone {
            return !self.rule.is_only_alone && cause.area() == finding.area();
        }
        // So folding never changes the verdict. Of one rule's equals, the first stays.
        let is_as_grave = match std::ptr::eq(self.rule, other.rule) {
            true => (cause.gravity(), self.place) < (finding.gravity(), other.place),
            false => cause.gravity() <= finding.gravity(),
        };
        is_as_grave
            && other.rule.explained_by.iter().any(|code| cause.code == *code)
            && cause.subject.as_ref().zip(finding.subject.as_ref()).is_none_or(|(one, other)| one == other)
    }
}
