//! The lab itself: were it broken, every other test here would prove nothing.

use crate::lab::Lab;

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_healthy_job_runs() {
    let outcome = Lab::new("openmpi-4").nodes(3).run("clustercheck --version && job");
    assert_eq!(outcome.status, 0, "{outcome:#?}");
    assert!(outcome.stdout.contains("ring ok: 3 ranks"), "{outcome:#?}");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn faults_and_setups_reach_a_script_run_as_root() {
    let lab = Lab::new("mpich-4").nodes(2).fault("docker-bridge").setup("on node1 'echo note >/srv/note'").as_root();
    let outcome = lab.run(
        "clustercheck --version >&2 && ls hosts.txt >&2 && ip -j link show docker0; cat \
         /srv/note >&2; exit $((UID + 7))",
    );
    assert_eq!(outcome.json()[0]["ifname"], "docker0");
    assert!(outcome.stderr.ends_with("hosts.txt\nnote\n"), "{outcome:#?}");
    assert_eq!(outcome.status, 7);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
#[should_panic(expected = "still running after 3s")]
fn a_script_that_hangs_is_ended() {
    Lab::new("mpich-4").nodes(1).limit(3).run("sleep 600");
}
