//! `explain --job`, on jobs that a real Slurm has run, ended or kept waiting. The lab's Slurm has no accounting.

use serde_json::Value;

use crate::lab::Lab;

/// `ask NAME` prints the exit status and the answer for that job, on one line.
const HELPERS: &str = r#"
declare -A id
submit() { id[$1]=$(sbatch --parsable -J "$1" "${@:2}"); }
until_state() { until [[ $(squeue -h -t all -j "${id[$1]}" -o %T) =~ $2 ]]; do sleep 0.2; done; }
ask() { answer=$(cd / && clustercheck explain --job "${id[$1]}" --format json); echo "[$?," $answer "]"; }
"#;

fn answers(setup: &str, script: &str) -> Vec<(i64, Value)> {
    let lab = Lab::new("openmpi-4").nodes(2).fault("slurm").setup(setup);
    let outcome = lab.run(&format!("set -f; {HELPERS}{script}"));
    outcome.stdout.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("{outcome:?}"))).collect()
}

/// Such as "2 paths.missing".
fn outline((status, answer): &(i64, Value)) -> String {
    format!("{status} {}", answer["findings"][0]["code"].as_str().unwrap_or("-"))
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn an_ended_job_is_explained_from_its_output_and_its_record() {
    let script = r#"
        submit sound --wrap 'echo 42'
        submit split -N 2 -o '%x.%3j.out' -e '%x.%N.err' --wrap 'srun ./absent'
        submit mute --wrap 'exit 7'
        submit nowhere -o /absent/job.out --wrap true
        submit array --array 0-2 --wrap 'test $SLURM_ARRAY_TASK_ID != 1 || python3 -c "{}[3]"'
        submit cancelled --wrap 'sleep 60'
        until_state cancelled RUNNING; ask cancelled; scancel "${id[cancelled]}"
        while squeue -h | grep -q .; do sleep 0.2; done
        submit lost -w node2 --no-requeue --wrap 'sleep 60'
        until_state lost RUNNING; touch lost; until_state lost NODE_FAIL
        for job in sound split mute nowhere array cancelled lost; do ask $job; done"#;
    let fail_node = "on node1 '(until [ -e /home/user/job/lost ]; do sleep 0.2; done
        scontrol update node=node2 state=down reason=test) &>/dev/null &'";
    let found = answers(fail_node, script);
    let expected = [
        "3 -",
        "0 -",
        "2 paths.missing",
        "3 program.failed",
        "2 paths.missing",
        "3 python.rank-error",
        "2 scheduler.cancelled",
        "2 scheduler.node-failed",
    ];
    assert_eq!(Vec::from_iter(found.iter().map(outline)), expected, "{found:#?}");
    for (index, words) in
        [(2, "split.node1.err"), (3, "with exit status 7"), (4, "mkdir -p /absent"), (5, "_1: FAILED")]
    {
        assert!(found[index].1.to_string().contains(words), "{words}: {:#}", found[index].1);
    }
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_waiting_job_is_told_whether_it_can_ever_start() {
    let script = r#"
        submit failing --wrap false; until_state failing FAILED
        submit full -N 2 --exclusive --wrap 'sleep 60'; until_state full RUNNING
        submit next --wrap true
        submit held --hold --wrap true
        submit long --time 2:00:00 --wrap true
        submit orphan --dependency "afterok:${id[failing]}" --wrap true
        until squeue -h -t pending -o %E | grep -q failed && ! squeue -h -t pending -o %r | grep -qx None; do sleep 0.2; done
        for job in next held long orphan; do ask $job; done"#;
    let found = answers("on node1 'scontrol update partition=lab MaxTime=10'", script);
    let never = "2 scheduler.never-starts";
    assert_eq!(Vec::from_iter(found.iter().map(outline)), ["3 scheduler.pending", never, never, never], "{found:#?}");
    let words = ["it can start", "scontrol release", "more time than", "that it waits for has failed"];
    for ((_, answer), words) in found.iter().zip(words) {
        assert!(answer.to_string().contains(words), "{words}: {answer:#}");
    }
}
