//! `trial` under the real launchers.

use serde_json::{Value, json};

use crate::cores::together;
use crate::lab::{Lab, MPIS};

/// Lists on stderr every file and process that the script has added to a node, apart from the agent's cached copy.
const WATCHED: &str = r#"
traces() {
  for node in $(cat hosts.txt); do
    ssh $node 'find /tmp /var/tmp /dev/shm ~ -mindepth 1 -name .cache -prune -o -user user -print; ps -u user -o stat=,comm= | grep -v ^Z | cut -c6- | grep -vxE "sshd?|ps|grep|bash|sed|cut|sort|comm"' | sed "s/^/left on $node: /"
  done | sort
}
before=$(traces)
trap 'for i in $(seq 25); do [[ $(comm -13 <(echo "$before") <(traces)) ]] || break; sleep 0.2; done; comm -13 <(echo "$before") <(traces) >&2' EXIT
"#;

fn trial(lab: Lab, script: &str) -> (Value, i32) {
    let outcome = lab.nodes(3).run(&format!("{WATCHED}{script}"));
    assert!(!outcome.stderr.contains("left on"), "{outcome:#?}");
    (outcome.json(), outcome.status)
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_trial_shows_the_wiring_and_passes_messages_under_every_mpi() {
    together(MPIS, |mpi| {
        let (trial, status) = trial(Lab::new(mpi), "clustercheck trial hosts.txt --format json");
        assert_eq!((status, &trial["messages"]["result"]), (0, &json!("passed")), "{mpi}: {trial:#}");
        let remote = &trial["ranks"][1];
        assert_eq!(remote["host"], "node2");
        assert!(remote["daemon_calls"].as_str().is_some_and(|it| it.starts_with("10.77.0.1:")), "{mpi}: {trial:#}");
        assert!(remote["rank_calls"].is_string() && !trial.to_string().contains("precondition"), "{mpi}: {trial:#}");
    });
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_trial_works_in_an_allocation_and_where_tmp_allows_no_program() {
    for mpi in ["mpich-4", "intel-2018", "openmpi-5"] {
        let lab = Lab::new(mpi).fault("tmp-noexec").fault("slurm");
        let (trial, _) = trial(lab, "salloc -Q -N3 --ntasks-per-node=2 clustercheck trial --format json");
        assert_eq!(trial["verdict"], "ready", "{mpi}: {trial:#}");
    }
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_trial_says_when_it_knows_no_cause_or_passed_no_message() {
    let hangs = r#"printf '#!/bin/sh\ncase "$*" in *proxy*) exec tail -f /dev/null ;; esac\nexec ssh "$@"\n' >login; chmod +x login
        HYDRA_LAUNCHER_EXEC=$PWD/login clustercheck trial hosts.txt -t 2 --format json; status=$?; rm login; exit $status"#;
    let (hung, status) = trial(Lab::new("mpich-3"), hangs);
    assert_eq!((status, &hung["findings"][0]["code"]), (2, &json!("mpi.trial-failed")), "{hung:#}");
    let script =
        "gcc -static -x c -o static - <<<'int MPI_Init(void) { return 0; } int main(void) { return MPI_Init(); }'
        clustercheck trial --format json -- mpirun -f hosts.txt ./static; status=$?; rm static; exit $status";
    let (hidden, status) = trial(Lab::new("mpich-3"), script);
    assert_eq!((status, &hidden["findings"][0]["code"]), (3, &json!("mpi.trial-incomplete")), "{hidden:#}");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_failed_trial_is_explained() {
    let command = "clustercheck trial hosts.txt --format json";
    let (failed, status) = trial(Lab::new("intel-2018").fault("business-card"), command);
    assert_eq!((status, &failed["findings"][0]["code"]), (2, &json!("dns.self-unresolvable")), "{failed:#}");
    let mixed = "clustercheck trial --format json -- mpirun -f hosts.txt /opt/mpi/openmpi-4/libexec/ring";
    let (alone, _) = trial(Lab::new("mpich-4"), mixed);
    assert_eq!(alone["findings"][0]["code"], "mpi.wrong-library", "{alone:#}");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_trial_leaves_nothing_after_a_hang_or_an_interrupt() {
    let deaf = "on node1 'nft \"add table inet f; add chain inet f i { type filter hook input priority 0; };
        add rule inet f i iif eth0 tcp dport != 22 ct state new drop\"'";
    let script = "set -m; clustercheck trial hosts.txt >&2 &
        until ssh node2 'pgrep -u user \"hydra|pmi_proxy|orted|prted\"' >&2; do sleep 0.1; done; kill -INT $!; wait
        clustercheck trial hosts.txt -t 4 --format json";
    together(["openmpi-4", "openmpi-5", "mpich-4", "intel-2018", "intel"], |mpi| {
        let (trial, status) = trial(Lab::new(mpi).beside_others().setup(deaf), script);
        assert_eq!((status, &trial["end"]), (2, &json!("hung")), "{mpi}: {trial:#}");
        assert!(mpi != "openmpi-4" || trial["findings"][0]["code"] == "ports.dropped", "{trial:#}");
    });
    let (trial, _) = trial(Lab::new("openmpi-4").fault("docker-bridge"), script);
    assert_eq!(trial["verdict"], "blocked");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_spawn_trial_sees_where_the_children_land() {
    let command = "clustercheck trial --spawn hosts.txt --format json";
    let (five, _) = trial(Lab::new("openmpi-5"), command);
    assert_eq!(
        (&five["forms"][0]["result"], &five["forms"][0]["children"][0]),
        (&json!("misplaced"), &json!("node1")),
        "{five:#}"
    );
    assert!(five["findings"].as_array().unwrap().iter().any(|it| it["code"] == "mpi.spawn-misplaced"), "{five:#}");
    // Open MPI 5 now and then loses a daemon as such a job ends, so only where the children ran is certain.
    let mut children: Vec<_> =
        five["forms"][2]["children"].as_array().unwrap().iter().flat_map(Value::as_str).collect();
    children.sort_unstable();
    assert_eq!(children, ["node2", "node2", "node3", "node3"], "{five:#}");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_spawn_trial_recommends_mpirun_where_it_works_and_sees_a_hang() {
    let command = "clustercheck trial --spawn hosts.txt --format json";
    together(["openmpi-4", "mpich-3", "mpich-4", "intel-2018", "intel"], |mpi| {
        assert_eq!(trial(Lab::new(mpi), command).0["recommended"], "mpirun", "{mpi}");
    });
    let (hung, status) = trial(Lab::new("openmpi-4.0").fault("spawn-timeout"), command);
    assert_eq!((status, &hung["forms"][0]["result"]), (2, &json!("hangs")), "{hung:#}");
}
