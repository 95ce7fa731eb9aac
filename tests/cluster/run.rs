//! `run` in front of real launches.

use crate::lab::{Lab, prints};
use crate::why::TOOLS;

fn says(lab: Lab, script: &str, expected: &[&str]) {
    prints(lab.nodes(3), &format!("{TOOLS}{script}"), expected);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_job_keeps_its_input_output_and_status() {
    let script = r#"clustercheck run -- $line ./ring 2>said; cat said
        echo typed | clustercheck run -- mpirun -f hosts.txt -n 1 sh -c 'cat; exit 7' 2>/dev/null | sed -n 1p
        echo ${PIPESTATUS[1]}
        head -c 30M /dev/urandom >data
        clustercheck run -- cat data 2>/dev/null | cmp - data && clustercheck run -- cat data 2>/dev/null >copy && cmp copy data && echo same
        timeout 60 clustercheck run -- yes 2>/dev/null | head -n 1; clustercheck run -- ./absent 2>/dev/null; echo $?
        clustercheck run --skip no-such-area -- $line ./ring 2>&1 | grep -o 'no answer\|ring ok'"#;
    let expected = ["ring ok: 3 ranks", "clustercheck: ready", "typed", "7", "same", "y", "2", "no answer", "ring ok"];
    says(Lab::new("mpich-3"), script, &expected);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_blocked_job_is_not_started_unless_it_can_be_cured() {
    let script = "clustercheck run -- $line ./ring 2>&1 | grep -o '^error[^:]*'; echo ${PIPESTATUS[0]}
        clustercheck run --cure -- $line ./ring 2>&1 | grep -o 'cure puts\\|ring ok'";
    says(
        Lab::new("openmpi-4").fault("docker-bridge"),
        script,
        &["error[iface.shared-address]", "2", "cure puts", "ring ok"],
    );
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_failure_is_explained_and_a_stall_is_looked_into_once() {
    let script = r#"clustercheck run --skip mpi,placement -- mpirun --hostfile hosts.txt -n 999 ./ring >log 2>&1
        until grep -o '^error[^:]*' log; do sleep 0.1; done
        line="clustercheck run --stalled 3s -- $line"; touch hold; start 60; ssh node2 pkill -STOP -x steps; rm hold
        until grep -q ^blocked result; do sleep 0.2; done; ssh node2 pkill -CONT -x steps; wait $!; echo $?
        grep -o '^error[^:]*\|^total.*' result"#;
    says(Lab::new("openmpi-4"), script, &["error[placement.too-few-slots]", "0", "error[hang.stopped]", "total 180"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn ctrl_c_sigterm_and_scancel_leave_nothing_behind() {
    let script = r#"left() { for i in $(seq 100); do
            found=$(for host in $(<hosts.txt); do ssh $host pgrep -u user -x "'steps|orted|mpirun|srun|clustercheck'"; done)
            [[ -n $found ]] || break; sleep 0.1; done; echo "left:$found"; }
        guarded="clustercheck run -- $line"; await() { until [[ -e started ]]; do sleep 0.1; done; }
        { await; printf '\3'; sleep 3; } | script -qec "$guarded ./steps 20000" /dev/null >&2; left
        line=$guarded; start 20000; kill -TERM $!; wait $!; left
        rm started; id=$(sbatch --parsable -N 3 -o result --wrap 'clustercheck run -- srun --mpi=pmix ./steps 20000')
        await; scancel $id; left"#;
    says(Lab::new("openmpi-4").fault("slurm"), script, &["left:"; 3]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_script_is_followed_through_the_guard() {
    let script = r#"printf '#!/bin/sh\nclustercheck run --cure -- mpirun -f hosts.txt ./absent\n' >run.sh; chmod +x run.sh; judge -- ./run.sh"#;
    says(Lab::new("mpich-3"), script, &["blocked paths.missing"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_stall_is_seen_on_a_terminal_and_in_a_pipe_and_only_then() {
    let script = r#"printf 'import time\nfor step in range(16): print(step); time.sleep(0.25)\n' >talks.py
        script -qec 'clustercheck run --stalled 3s -- python3 talks.py' /dev/null | grep -c 'printed nothing'
        waits='clustercheck run --stalled 1s -- sh -c "until grep -q printed seen; do sleep 0.1; done 2>/dev/null"'
        script -qec "$waits" /dev/null >seen; grep -c 'printed nothing' seen; : >seen
        eval "$waits" 2>&1 | cat >seen; grep -c 'printed nothing' seen"#;
    says(Lab::new("mpich-3"), script, &["0", "1", "1"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn twenty_jobs_are_the_same_with_and_without_it() {
    let script = include_str!("run_shapes.sh");
    let expected = ["terminal: 20 the same", "pipe: 20 the same", "sbatch: 20 the same", "scancel: 2 2"];
    prints(Lab::new("mpich-4").nodes(2).fault("slurm"), script, &expected);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_sound_allocation_costs_the_job_one_step() {
    let script = "salloc -Q -N 3 clustercheck run -- srun --mpi=pmi2 sh -c 'echo step $SLURM_STEP_ID; exec ./ring'";
    let outcome = Lab::new("mpich-3").nodes(3).fault("slurm").run(script);
    assert!(outcome.stdout.contains("step 1\n") && outcome.stdout.contains("ring ok"), "{outcome:?}");
}
