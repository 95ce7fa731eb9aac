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
    assert!(detail(&report, "ssh").contains("srun started 3 hosts"));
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
    let report =
        Lab::new("openmpi-4").fault("slurm").setup("on node1 'chmod 555 /home/user'").run(IN_ALLOCATION).report();
    assert_eq!((report.verdict, alarms(&report)), (Verdict::Ready, vec![]));
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_dead_node_does_not_take_the_report_with_it() {
    for death in ["kill -KILL $(cat /run/slurm/slurmd.pid)", "ip link set eth0 down"] {
        let report =
            Lab::new("openmpi-4").fault("slurm").setup(&format!("on node3 '{death}'")).run(IN_ALLOCATION).report();
        assert_eq!(alarms(&report), ["ssh.srun-failed node3"], "{death}");
        assert_eq!(detail(&report, "ports"), "6 of 6 directions connect; not checked on node3");
    }
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_hostfile_may_not_reach_outside_the_allocation() {
    let report =
        Lab::new("openmpi-4").fault("slurm").run("salloc -Q -N 3 clustercheck hosts.txt --format json").report();
    assert_eq!(alarms(&report), ["hostfile.outside-allocation node4"]);
}
