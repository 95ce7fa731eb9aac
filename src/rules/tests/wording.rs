//! A message reads as a sentence, and its advice fits its cause.

use std::path::Path;

use regex::Regex;

use crate::facts::{LaunchEnd, RankStage, Snapshot, TestStep, Trouble};
use crate::rules::{Code, headline, judge};

#[test]
fn the_advice_for_a_refused_step_fits_what_srun_said() {
    let advice = |said: &str| {
        let mut snapshot = Snapshot::load(Path::new("fixtures/rules/scheduler.step-failed.json")).unwrap();
        snapshot.steps.test_step = Some(TestStep::Failed(vec![format!("srun: error: {said}")]));
        judge(&snapshot).report.findings[0].fixes[0].description.clone()
    };
    for (said, expected) in [
        ("Unable to create step for job 1: More processors requested than permitted", "no more than the job has"),
        ("Unable to create step for job 1: Memory required by task is not available", "no more than the job has"),
        ("Couldn't load specified plugin name for mpi/pmix: Plugin init() callback failed", "mend that plug-in"),
        ("mpi/pmix_v4: init: (null) [0]: mpi_pmix.c:197: pmi/pmix: can not load PMIx library", "mend that plug-in"),
        ("Unable to create step for job 1: Access/permission denied", "ask the administrator"),
    ] {
        assert!(advice(said).contains(expected), "{said}: {}", advice(said));
    }
}

#[test]
fn a_crash_in_a_rehearsal_is_blamed_on_neither_the_program_nor_the_network() {
    let mut snapshot = super::load("rehearsed.openmpi-4");
    let rehearsal = snapshot.rehearsal.seen_mut().unwrap();
    rehearsal.end = LaunchEnd::Failed;
    rehearsal.said = "[gpu2:01140] Signal: Segmentation fault (11)
WARNING: Open MPI failed to TCP connect to a peer MPI process.
  Local host: gpu1
  Message:    connect() to 192.0.2.3:1033 failed"
        .to_owned();
    let rank = &mut rehearsal.ranks[0];
    (rank.stage, rank.trouble) = (RankStage::Loaded, Some(Trouble::Signalled(libc::SIGSEGV)));
    let cause = judge(&snapshot).report.findings.remove(0);
    assert_eq!(cause.code, Code::MpiInitFailed);
    assert!(cause.evidence.contains(&"the rank was killed by SIGSEGV".to_owned()), "{:?}", cause.evidence);
}

#[test]
fn no_reviewed_report_has_a_plural_after_one() {
    let nouns = "times|hosts|nodes|ranks|slots|cores|CPUs|GPUs|tasks|workers|processes|connections|retransmissions";
    let plural = Regex::new(&format!(r"(?m)(^|[ (])1 ({nouns})\b")).unwrap();
    for entry in std::fs::read_dir("tests/snapshots").unwrap() {
        let path = entry.unwrap().path();
        assert_eq!(plural.find(&std::fs::read_to_string(&path).unwrap()), None, "{}", path.display());
    }
}

#[test]
fn a_summary_that_names_its_hosts_can_be_narrowed() {
    for (path, snapshot) in super::proofs::saved() {
        for finding in judge(&snapshot).report.findings.into_iter().filter(|it| it.hosts.len() > 1) {
            let (all, rest) = (headline::names(&finding.hosts), finding.hosts[1..].to_vec());
            let summary = finding.narrowed_to(rest).summary;
            assert!(!summary.contains(&all), "{}: write this with `naming!`: {summary}", path.display());
        }
    }
}
