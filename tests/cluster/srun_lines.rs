//! `srun` as the starter, judged by the real step.

use crate::lab::Lab;

/// The verdict with its errors, and whether the real job runs.
fn judged(lab: Lab, pmi: &str) -> String {
    let script = format!(
        r#"salloc -Q -N 3 bash -c 'line="srun --mpi={pmi} ./ring"; export OMPI_MCA_mpi_yield_when_idle=1
            clustercheck --format json -- $line | jq -j "[.verdict, (.findings[] | select(.severity == \"error\").code)] | join(\" \")"
            timeout -s KILL 15 $line 2>&1 | grep -aq "ring ok: 3 ranks" && echo ", runs" || echo ", fails"'"#
    );
    lab.run(&script).stdout.trim().to_owned()
}

fn lab(mpi: &str) -> Lab {
    Lab::new(mpi).nodes(3).fault("slurm")
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn no_rehearsal_takes_cpus_that_the_job_would_never_get_back() {
    // node3 cannot tell the controller that a step has ended.
    assert_eq!(judged(lab("mpich-4").fault("head-unknown-to-node"), "pmi2"), "ready, runs");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_mpi_is_the_programs_own_whichever_mpirun_is_on_the_path() {
    let other = "on node1 'sed -i s/openmpi-4/mpich-4/ /home/user/.bashrc'";
    assert_eq!(judged(lab("openmpi-4").setup(other), "pmix"), "ready, runs");
    assert_eq!(judged(lab("openmpi-4").setup(other), "pmi2"), "blocked placement.no-pmi, fails");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn ch3_resolves_the_hostname_only_where_there_are_several_addresses() {
    for mpi in ["mpich-3", "intel-2018"] {
        let lab = || lab(mpi).fault("own-name-unresolvable");
        assert_eq!(judged(lab(), "pmi2"), "ready, runs", "{mpi}");
        assert_eq!(judged(lab().fault("two-good-networks"), "pmi2"), "blocked dns.self-unresolvable, fails", "{mpi}");
    }
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn slurms_argument_for_hydra_reaches_only_hydras_own_ssh() {
    let script = r#"export HYDRA_LAUNCHER_EXTRA_ARGS=--external-launcher
        inside() { salloc -Q -N 2 clustercheck --skip pingpong "$@" >&2; echo $?; }
        inside --via ssh --skip launch -- mpiexec -n 2 ./ring; inside -- mpiexec -launcher ssh -n 2 ./ring
        salloc -Q -N 2 timeout 10 mpiexec -launcher ssh -n 2 ./ring 2>&1 </dev/null | grep -c 'ring ok'"#;
    crate::lab::prints(Lab::new("mpich-4").nodes(2).fault("slurm"), script, &["0", "2", "0"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn only_a_release_whose_srun_reads_the_jobs_cpus_for_a_task_counts_them() {
    let script = r#"check() { clustercheck --format json -- sbatch -N 2 -c 4 --wrap 'srun -n 4 --mpi=pmi2 ./ring' | jq -r .verdict; }
        check; sbatch -Q --wait -N 2 -c 4 --wrap 'srun -n 4 --mpi=pmi2 ./ring'; grep -ho 'ring ok' slurm-*.out
        PATH=/opt/later/bin:$PATH check"#;
    // It is the real srun under the number of a release that reads SLURM_CPUS_PER_TASK.
    let later = r#"on node1 'install -D /dev/stdin /opt/later/bin/srun' <<<'#!/bin/sh
[ "$*" = --version ] && echo slurm 23.11.4 || exec /usr/bin/srun "$@"'"#;
    crate::lab::prints(
        Lab::new("mpich-4").nodes(2).fault("slurm").setup(later),
        script,
        &["ready", "ring ok", "blocked"],
    );
}
