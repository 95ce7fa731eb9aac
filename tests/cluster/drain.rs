//! `--drain`, under real Slurm. The GPUs are imitated.

use crate::lab::{Lab, in_repository};

fn under_slurmd(nodes: usize) -> Lab {
    let recipe = |name: &str| in_repository(&format!("docs/recipes/{name}"));
    let lab = Lab::new("mpich-4").nodes(nodes).bin(recipe("slurm-health-check")).bin(recipe("slurm-prolog"));
    lab.with("gpus").with("health-check").as_root()
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn each_fault_drains_with_its_value_and_the_mended_node_resumes() {
    let outcome = under_slurmd(1).run(include_str!("drain_faults.sh"));
    assert_eq!(outcome.stdout, include_str!("drain_faults.txt"), "{}", outcome.stderr);
}

const BY_HAND: &str = r#"mkdir -p /etc/clustercheck/checks
    echo '{id: site.a, title: t, run: test ! -e /srv/broken, severity: error}' >/etc/clustercheck/checks/a.yaml
    check() { clustercheck --local --drain --format json "$@" >out; echo "$? $(sinfo -hN -n node1 -o %T | tr -d '*')" \
      $(jq -r '.findings[].code | select(test("drain|flapping"))' out); }
"#;

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_node_that_keeps_flapping_is_held_back_for_a_day() {
    let script = r#"for _ in 1 2 3; do touch /srv/broken; check; rm /srv/broken; check; done; sinfo -h -o %E
        jq -c '.history[] | [.code, .times_this_week]' out
        state=/var/tmp/slurmd/clustercheck-state.json; jq '.drains[0].at -= 86400' $state >new; mv new $state; check"#;
    let outcome = Lab::new("mpich-4").nodes(1).fault("slurm").as_root().run(&format!("{BY_HAND}{script}"));
    let (drained, resumed) = ("2 drained scheduler.drain", "0 idle scheduler.drain");
    let held = "clustercheck: held back after 3 drains in a day; last: exit status 1 (expected: t) [site.a]";
    let flapping = "0 drained scheduler.flapping";
    let expected = [drained, resumed, drained, resumed, drained, flapping, held, r#"["site.a",3]"#, resumed];
    assert_eq!(Vec::from_iter(outcome.stdout.lines()), expected, "{}", outcome.stderr);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_resumed_node_is_not_said_to_be_out_of_service() {
    let script = r#"touch /srv/broken; check; rm /srv/broken; clustercheck --local --drain >out
        grep -o 'Slurm starts no jobs\|only root\|was resumed' out | sort -u"#;
    let outcome = Lab::new("mpich-4").nodes(1).fault("slurm").as_root().run(&format!("{BY_HAND}{script}"));
    assert_eq!(outcome.stdout, "2 drained scheduler.drain\nwas resumed\n", "{}", outcome.stderr);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn only_a_run_that_sees_the_fault_gone_resumes_and_only_our_own_drain() {
    let script = r#"touch /srv/broken; su user -c '/opt/local/bin/clustercheck --local --drain' | grep -o 'scheduler.drain-failed'
        check; check --skip site; echo 'typo:' >>/etc/clustercheck/checks/a.yaml; check
        sed -i '$d' /etc/clustercheck/checks/a.yaml; rm /srv/broken
        scontrol update NodeName=node1 State=DRAIN Reason="$(sinfo -h -o %E) wait for the vendor"; check"#;
    let outcome = Lab::new("mpich-4").nodes(1).fault("slurm").as_root().run(&format!("{BY_HAND}{script}"));
    let expected =
        "scheduler.drain-failed\n2 drained scheduler.drain\n0 drained\n3 drained scheduler.drain\n0 drained\n";
    assert_eq!(outcome.stdout, expected, "{}", outcome.stderr);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn one_shared_cause_drains_half_of_the_partition_and_no_more() {
    let check = "everywhere 'echo {id: site.server, title: t, severity: error, run: test ! -e /home/broken} >/etc/clustercheck/checks/a.yaml'";
    // Nodes that drain at one moment may all step back, so the count is taken once the checks are held off.
    let script = r#"drained() { sinfo -hN -t drain -o %N | wc -l; }
        scontrol update NodeName=node1 State=DRAIN Reason=wait; touch /home/broken
        until (($(drained) == 3)) && sleep 1 && (($(drained) == 3)); do sleep 0.1; done
        scontrol update NodeName=node1 State=RESUME
        clustercheck --local --drain >out; echo "exit $?"; grep -o 'warning.scheduler.drain-withheld\|has drained 2 of 4 nodes' out
        until [[ $(sinfo -hN -n node1 -o %T) == idle ]]; do sleep 0.1; done; srun -w node1 echo the prolog passes; drained
        rm /home/broken; until (($(drained) == 0)); do sleep 0.1; done"#;
    let outcome = under_slurmd(4).setup(check).run(script);
    let expected = "exit 3\nwarning[scheduler.drain-withheld\nhas drained 2 of 4 nodes\nthe prolog passes\n2\n";
    assert_eq!(outcome.stdout, expected, "{}", outcome.stderr);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_sample_of_node_health_check_passes_on_a_sound_node_and_names_a_fault() {
    let script = r#"mkdir site; cp /opt/local/bin/nhc-sample.yaml site; clustercheck checks --checks site >/dev/null || exit
        check() { clustercheck --local --checks site --only nhc --format json | jq -c '[.findings[].code]'; }
        check; chmod -t /var/tmp; kill $(</run/sshd.pid); while pgrep -x sshd >/dev/null; do sleep 0.1; done; check"#;
    let outcome = Lab::new("mpich-4").nodes(1).bin(in_repository("docs/recipes/nhc-sample.yaml")).as_root().run(script);
    assert_eq!(outcome.stdout, "[]\n[\"nhc.temporary-folders\",\"nhc.sshd\"]\n", "{}", outcome.stderr);
}
