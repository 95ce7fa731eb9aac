//! Agents started by srun, inside a real allocation.

use clustercheck::testing::Verdict;

use crate::lab::Lab;
use crate::preflight::{alarms, detail};

const IN_ALLOCATION: &str = "salloc -Q -N 4 clustercheck --format json -- ./ring";
const NO_SSHD: &str = "for n in $(nodes); do sshd_stop $n; done";

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_site_that_forbids_ssh_is_ready() {
    let report = Lab::new("openmpi-4").fault("slurm").setup(NO_SSHD).run(IN_ALLOCATION).report();
    assert_eq!((report.verdict, alarms(&report)), (Verdict::Ready, vec![]));
    assert!(detail(&report, "ssh").contains("srun reached 3 other hosts"));
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_refused_login_that_mpirun_would_not_make_is_unknown() {
    let lab = Lab::new("mpich-4").fault("slurm").setup(NO_SSHD);
    assert_eq!(lab.run("salloc -Q -N 4 clustercheck --via ssh --format json").report().verdict, Verdict::Unknown);
    assert_eq!(lab.run(&format!("HYDRA_LAUNCHER=ssh {IN_ALLOCATION}")).report().verdict, Verdict::Blocked);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_agent_is_sent_through_srun_where_no_cache_is_shared() {
    // A debug build is four times the size, and takes longer to send than a step is given.
    let script = "salloc -Q -N 4 clustercheck --login-timeout 60s --format json -- ./ring";
    let report = Lab::new("openmpi-4").fault("slurm").setup("on node1 'chmod 555 /home/user'").run(script).report();
    assert_eq!((report.verdict, alarms(&report)), (Verdict::Ready, vec![]));
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_dead_node_does_not_take_the_report_with_it() {
    for (death, alarm) in [
        ("kill -KILL $(cat /run/slurm/slurmd.pid)", "scheduler.slurmd-down node3"),
        ("ip link set eth0 down", "scheduler.slurmd-unreachable node3"),
    ] {
        let report =
            Lab::new("openmpi-4").fault("slurm").setup(&format!("on node3 '{death}'")).run(IN_ALLOCATION).report();
        assert_eq!(alarms(&report), [alarm], "{death}");
        assert_eq!(detail(&report, "ports"), "all 6 connections between hosts work; not checked on node3");
    }
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_hostfile_may_not_reach_outside_the_allocation() {
    let report =
        Lab::new("openmpi-4").fault("slurm").run("salloc -Q -N 3 clustercheck hosts.txt --format json").report();
    assert_eq!(alarms(&report), ["hostfile.outside-allocation node4"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn our_step_starts_beside_one_that_holds_every_cpu_and_gpu() {
    let script = "salloc -Q -N 3 -n 12 --gpus=6 bash -c 'srun --exclusive -n 12 sleep 600 & sleep 1
        clustercheck --skip launch --format json -- ./ring; kill $!'";
    let report = crate::job_contexts::launch("mpich-4", "srun-job-has-gpus").run(script).report();
    assert_eq!((report.verdict, alarms(&report)), (Verdict::Ready, vec![]));
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn env_keeps_pmix_to_slurmds_port() {
    let script = r#"salloc -Q -N 3 bash -c 'line="srun --mpi=pmix ./ring"; eval "$(clustercheck env -- $line)"
        OMPI_MCA_mpi_yield_when_idle=1 timeout 30 $line'"#;
    let outcome = crate::job_contexts::launch("openmpi-4", "srun-pmix-direct-blocked").run(script);
    assert_eq!(outcome.stdout, "ring ok: 3 ranks\n", "{outcome:#?}");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_watch_checks_slurmd_and_munge_and_raises_no_alarm_for_a_drained_node() {
    let faults = "on node2 'kill $(cat /run/munge/pid)'; on node3 'kill -KILL $(cat /run/slurm/slurmd.pid)'
        on node1 'scontrol update NodeName=node4 State=drain Reason=\"new disk\"'; sshd_stop node4";
    let script = r#"echo 'hostfile: hosts.txt' >watch.yaml
        for options in '--partition lab' '--config watch.yaml' '-H node[1-3]' '-H node[1-3] -- ./ring'; do
          clustercheck --format json $options | jq -c '[.verdict, (.findings[] | "\(.severity) \(.code) \(.hosts[0])")]'
        done
        clustercheck --partition lab | grep -c 'node4: drained (new disk)'; clustercheck --partition lap 2>&1"#;
    let outcome = Lab::new("mpich-4").fault("slurm").setup(faults).run(script);
    let faults =
        |severity| format!(r#""{severity} scheduler.slurmd-down node3","{severity} scheduler.auth-failed node2""#);
    let drained = r#""note scheduler.out-of-service node4""#;
    let expected = [
        format!(r#"["blocked",{},{drained}]"#, faults("error")),
        format!(r#"["blocked",{},"note ssh.refused node4",{drained}]"#, faults("error")),
        format!(r#"["degraded",{}]"#, faults("warning")),
        r#"["ready"]"#.to_owned(),
        "1".to_owned(),
        "error: Slurm has no nodes in a partition `lap`; did you mean `lab`?".to_owned(),
    ];
    assert_eq!(Vec::from_iter(outcome.stdout.lines()), expected);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_health_check_drains_a_node_whose_tmp_is_full() {
    let recipe = crate::lab::in_repository("docs/recipes/slurm-health-check");
    let script = "mount -t tmpfs bin /usr/local/bin; cp /opt/local/bin/clustercheck /usr/local/bin
        check() { SLURMD_NODENAME=node1 slurm-health-check >&2; sinfo -h -n node1 -o '%T %E'; }
        mount -o remount,size=1m /tmp; cat /dev/zero >/tmp/fill; check; rm /tmp/fill; mount -o remount,size=1g /tmp; check";
    let outcome = Lab::new("mpich-4").nodes(1).fault("slurm").bin(recipe).as_root().run(script);
    let [full, mended] = Vec::from_iter(outcome.stdout.lines())[..] else { panic!("{outcome:#?}") };
    assert!(
        full.starts_with("drained clustercheck: ") && full.contains("temporary") && mended.starts_with("idle"),
        "{outcome:#?}"
    );
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_request_for_a_drained_node_is_told_the_node_and_the_reason() {
    let drain = r#"on node1 'scontrol update NodeName=node3 State=drain Reason="new disk"'"#;
    let script = r#"printf '#!/bin/sh\n#SBATCH -N 3\nsrun ./ring\n' >job.sbatch
        for line in 'srun -w node3 ./ring' 'srun -N 3 ./ring' 'sbatch job.sbatch' 'srun -w node2 -c 64 ./ring'; do
          clustercheck -- $line | grep -c 'no jobs on node3: drained (new disk)'
        done"#;
    assert_eq!(Lab::new("mpich-4").nodes(3).fault("slurm").setup(drain).run(script).stdout, "1\n1\n1\n0\n");
}
