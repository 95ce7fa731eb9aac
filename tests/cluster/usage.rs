//! `usage` on real jobs, against the CPU time that their ranks count for themselves.

use serde_json::Value;

use crate::lab::Lab;

/// A rank spins if its number matches $1, and notes its own CPU time in ticks as it goes. `truth` adds those up.
const TOOLS: &str = r#"
cat >rank <<'SCRIPT'
#!/bin/bash
rank=${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-$SLURM_PROCID}}
touch up.$rank
[[ $rank == $1 ]] || exec sleep 100
while :; do
  for ((i = 0; i < 10000; i++)); do :; done
  read -ra stat </proc/$$/stat; echo $((stat[13] + stat[14])) >>ticks.$rank
done
SCRIPT
chmod +x rank
truth() { echo "$EPOCHREALTIME $(tail -qn1 ticks.* 2>/dev/null | awk '{ sum += $1 } END { print sum + 0 }')" >&2; }
sample() {
  until [[ $(ls up.* 2>/dev/null | wc -l) == "$1" ]]; do sleep 0.1; done; shift
  clustercheck usage --duration 0.1 "$@" >/dev/null; truth; clustercheck usage --duration 6 --format json "$@"; status=$?; truth; exit $status
}
"#;

fn sampled(lab: Lab, script: &str, status: i32, codes: &[&str]) -> Value {
    let outcome = lab.nodes(3).run(&format!("{TOOLS}{script}"));
    let usage = outcome.json();
    let found: Vec<&str> =
        usage["findings"].as_array().unwrap().iter().map(|it| it["code"].as_str().unwrap()).collect();
    assert_eq!((outcome.status, &found[..]), (status, codes), "{usage:#}");
    let figures: Vec<f64> = outcome.stderr.split_whitespace().filter_map(|word| word.parse().ok()).collect();
    let [.., start, before, end, after] = figures[..] else { panic!("{outcome:#?}") };
    let truth = (after - before) / 100.0 / (end - start) / usage["cores_requested"].as_f64().unwrap();
    eprintln!("usage says {}, the ranks {truth}", usage["use"]);
    assert!((usage["use"].as_f64().unwrap() - truth).abs() < 0.1, "the truth is {truth}: {usage:#}");
    usage
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn usage_measures_a_job_and_names_its_pattern() {
    let job = |ranks: u32, options: &str, busy: &str| {
        format!(
            "mpirun --hostfile hosts.txt -n {ranks} {options} ./rank '{busy}' &>/dev/null & sample {ranks} hosts.txt --min-use 3%"
        )
    };
    let lab = || Lab::new("openmpi-4").alone();
    sampled(lab(), &job(6, "--bind-to none", "*"), 0, &[]);
    sampled(lab(), &job(6, "--bind-to none", "none"), 2, &["placement.low-use", "placement.asleep"]);
    sampled(lab(), &job(6, "--bind-to none", "0"), 0, &["placement.one-rank-works"]);
    let one_node = sampled(lab(), &job(6, "--bind-to none", "[01]"), 0, &["placement.idle-hosts"]);
    assert_eq!(one_node["findings"][0]["hosts"], serde_json::json!(["node2", "node3"]));
    sampled(lab(), &job(2, "taskset -c 0", "*"), 0, &["placement.idle-hosts", "placement.piled"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn usage_finds_a_slurm_job_from_outside_and_leaves_others_out() {
    let script = "sbatch -Q -N3 --ntasks-per-node=3 --wrap 'mpirun -n 2 ./rank \\*'
        sbatch -Q -N1 -w node3 --wrap 'srun sh -c \"while :; do :; done\"'
        sample 2 --job 1 --min-use 1%";
    let usage = sampled(Lab::new("mpich-4").alone().fault("slurm"), script, 0, &["placement.idle-hosts"]);
    assert_eq!(usage["cores_requested"], 9);
    assert_eq!(usage["findings"][0]["hosts"], serde_json::json!(["node2", "node3"]));
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn usage_tells_a_wait_for_a_file_server_from_sleep() {
    let script = "cd /tmp; mpirun -hosts node3 -n 1 sh -c 'echo started; exec cat ~/job/hosts.txt' >said 2>&1 &
        until [[ -s said ]]; do sleep 0.1; done; clustercheck usage -H node3 --min-use 0% --format json";
    let usage = Lab::new("mpich-4").alone().nodes(3).fault("hung-mount").run(script).json();
    assert_eq!(usage["findings"][0]["code"], "placement.io-wait", "{usage:#}");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn usage_says_what_it_could_not_see() {
    let outcome = Lab::new("mpich-4").nodes(2).run("clustercheck usage -H node2,node9 --duration 0.2 --format json");
    let usage = outcome.json();
    let codes = [&usage["findings"][0]["code"], &usage["findings"][1]["code"]];
    assert_eq!((outcome.status, codes), (3, [&"placement.unreached".into(), &"placement.no-job".into()]), "{usage:#}");
}
