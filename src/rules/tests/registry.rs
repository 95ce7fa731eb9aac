//! Holds the codes and the rules to what they declare.

use std::collections::BTreeSet;
use std::path::Path;

use super::review;
use crate::facts::Snapshot;
use crate::launch::Plan;
use crate::report::table;
use crate::rules::{Cluster, Code, Rule, catalog, engine, judge, rules};

fn fixture(code: Code) -> Snapshot {
    Snapshot::load(Path::new(&format!("fixtures/rules/{code}.json"))).unwrap()
}

fn codes_of_rules() -> BTreeSet<Code> {
    use Code::*;
    let of_proofs = [PathsUnchecked, PythonUnchecked, PortsUnchecked, PlacementUnchecked, LaunchUnchecked];
    let others = [PingpongSlowerThanBefore, LaunchFailed];
    rules().flat_map(|(_, rule)| rule.codes).copied().chain(of_proofs).chain(others).collect()
}

#[test]
fn every_code_of_a_rule_has_a_fixture_and_reviewed_wording() {
    let wording = |code: Code| {
        let findings = judge(&fixture(code)).report.findings;
        let finding = findings.iter().find(|it| it.code == code).unwrap_or_else(|| panic!("no {code} in its fixture"));
        table::finding(finding, Some(100)) + "\n"
    };
    review("rules", &String::from_iter(codes_of_rules().into_iter().map(wording)));
}

/// `tests/explain.rs` holds each of the catalog's messages to give its code.
#[test]
fn every_other_code_comes_from_a_log_or_is_expected_by_a_test() {
    let in_logs: BTreeSet<Code> = (catalog::entries().iter())
        .flat_map(|entry| entry.messages.iter().flat_map(|it| it.alternatives.iter().chain([&entry.code])))
        .copied()
        .collect();
    let files = ["tests", "tests/cluster"].into_iter().flat_map(|folder| std::fs::read_dir(folder).unwrap());
    let tests = String::from_iter(files.filter_map(|entry| std::fs::read_to_string(entry.unwrap().path()).ok()));
    let of_rules = codes_of_rules();
    let others = Code::ALL.iter().filter(|code| !of_rules.contains(code) && !in_logs.contains(code));
    let untested = Vec::from_iter(others.filter(|code| !tests.contains(code.as_str())));
    // No finding has this code. It is a page of the manual, for `explain security.firewall`.
    assert_eq!(untested, [&Code::SecurityFirewall], "nothing triggers these");
}

#[test]
fn the_order_of_the_rules_means_nothing() {
    for code in codes_of_rules() {
        let snapshot = fixture(code);
        for plan in Plan::all(&snapshot) {
            let cluster = Cluster::new(&snapshot, &plan);
            let backwards = Vec::from_iter(rules()).into_iter().rev();
            assert_eq!(engine::run(&cluster, rules()), engine::run(&cluster, backwards), "{code}");
        }
    }
}

/// Findings that explained each other would all vanish.
#[test]
fn no_rules_explain_each_other_in_a_circle() {
    let mut left: Vec<&Rule> = rules().map(|(_, rule)| rule).collect();
    while !left.is_empty() {
        let is_explained = |rule: &Rule| {
            let mut others = left.iter().filter(|&&other| !std::ptr::eq(other, rule));
            others.any(|other| other.codes.iter().any(|code| rule.explained_by.contains(code)))
        };
        let root = left.iter().position(|rule| !is_explained(rule));
        left.remove(root.unwrap_or_else(|| panic!("among {:?}", Vec::from_iter(left.iter().map(|it| it.codes)))));
    }
}
