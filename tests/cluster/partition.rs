//! `--partition`, as sites really have it: other names, no logins, and nodes out of service.

use crate::lab::Lab;
use crate::yaml_checks::install;

const OUTLINE: &str = r#"outline() { jq -r '[.verdict, (.findings[] | select(.code != "system.busy-processes") |
    "\(.severity):\(.code):\(.hosts | join(","))")] | join(" ")'; }
"#;

fn with_nodes(line: &str) -> Lab {
    let edits = format!(r"s/^NodeName=node[^ ]*/{line}/; s/slurmd -N node/slurmd -N gpu/");
    Lab::new("mpich-4").nodes(3).setup(&format!(r#"source <(sed '{edits}' "$HERE/faults/slurm.sh")"#))
}

fn lines(lab: &Lab, script: &str) -> Vec<String> {
    let outcome = lab.run(&format!("{OUTLINE}{script}"));
    eprintln!("{}", outcome.stderr);
    outcome.stdout.lines().map(str::to_owned).collect()
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn nodes_are_reached_by_hostname_or_address_and_shown_by_slurms_names() {
    let checks = "- {id: site.a, title: t, hosts: gpu3, partition: lab, run: 'false'}\n\
                  - {id: site.b, title: t, feature: [big, fast], run: 'test $(hostname) = node1'}";
    let script = install(checks)
        + r#"clustercheck --partition lab --skip pingpong --format json --save s.json | outline
        clustercheck report s.json --format json | jq -c '[.hosts[].name]'
        salloc -Q -N 3 clustercheck --skip pingpong --format json -- ./ring | jq -r '.verdict, .findings[0].fixes[-1].description'
        clustercheck --partition lab --via srun --skip pingpong --format json | outline
        clustercheck --partition lab,lap --dry-run 2>&1"#;
    let nodes = "NodeName=gpu[1-3] NodeHostname=node[1-3] NodeAddr=10.77.0.[1-3]";
    let lab =
        with_nodes(nodes).setup("on node1 'scontrol update NodeName=gpu2 AvailableFeatures=big ActiveFeatures=big'");
    let expected = [
        "degraded warning:site.a:gpu3 warning:site.b:gpu2",
        r#"["gpu1","gpu2","gpu3"]"#,
        "degraded",
        "to run on other nodes, submit the job again with `--exclude='gpu[2-3]'`",
        "degraded warning:site.a:gpu3 warning:site.b:gpu2",
        "error: Slurm has no nodes in a partition `lap`; did you mean `lab`?",
    ];
    assert_eq!(lines(&lab, &script), expected);

    let script = "clustercheck --partition lab --skip pingpong --format json | outline";
    assert_eq!(lines(&with_nodes("NodeName=gpu[1-3] NodeAddr=10.77.0.[1-3]"), script), ["ready"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_site_without_logins_is_checked_in_a_job_on_its_idle_nodes() {
    let closed = "for n in node2 node3 node4; do sshd_set $n 'DenyUsers user'; done";
    let script = install("{id: site.a, title: t, hosts: node3, run: 'false'}")
        + r#"clustercheck --partition lab >out; echo $?; grep -c ssh-copy-id out; grep -c -- '--via srun' out
        check() { clustercheck --partition lab --via srun --skip pingpong --state state --format json >out; outline <out; }
        check; while [[ $(squeue -h) ]]; do sleep 0.1; done
        salloc -Q --no-shell -w node3; check; jq -c '.changes | [.cleared, .dropped, .unlisted]' out
        squeue -h -t running -o %N"#;
    let expected = [
        "3",
        "0",
        "1",
        "degraded warning:site.a:node3",
        "ready note:scheduler.busy-nodes:node3",
        "[[],[],[]]",
        "node3",
    ];
    assert_eq!(lines(&Lab::new("openmpi-4").fault("slurm").setup(closed), &script), expected);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn too_many_nodes_out_of_service_raise_an_alarm() {
    let drain = "on node1 'scontrol update NodeName=node[2-4] State=drain Reason=disk'";
    let script = r#"nagios() { clustercheck "$@" --format nagios | head -n 1 | cut -d '|' -f 1 | xargs; }
        nagios --partition lab; clustercheck --partition lab --format prometheus | grep ^clustercheck_host_out
        for it in 'at_most: 75%' 'severity: error'; do
          printf 'hosts: node[1-4]\nskip: pingpong\nthresholds: {scheduler.too-many-out: {%s}}' "$it" >c.yaml; nagios --config c.yaml | cut -d : -f 1
        done"#;
    let all_out = Lab::new("mpich-4").nodes(2).fault("slurm").setup(&drain.replace("[2-4]", "[1-2]"));
    let said = lines(&all_out, "clustercheck --partition lab --skip pingpong --format json | outline");
    assert_eq!(said, ["blocked error:scheduler.too-many-out:node1,node2 note:scheduler.out-of-service:node1,node2"]);

    let mut expected = vec!["CLUSTERCHECK WARNING: Slurm has 3 of 4 nodes out of service".to_owned()];
    expected.extend((2..=4).map(|node| format!("clustercheck_host_out_of_service{{host=\"node{node}\"}} 1")));
    expected.extend(["CLUSTERCHECK OK", "CLUSTERCHECK CRITICAL"].map(String::from));
    assert_eq!(lines(&Lab::new("mpich-4").fault("slurm").setup(drain), script), expected);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_process_is_a_leftover_only_where_its_user_has_no_job() {
    let setup = "for n in node2 node3; do on $n 'setpriv --reuid 2001 sleep 600 >/dev/null 2>&1 &'; done
        everywhere 'echo other:x:2001:2000::/:/bin/sh >>/etc/passwd'
        on node1 'setpriv --reuid 2001 --regid 2000 --clear-groups salloc -Q --no-shell -w node2'; sleep 2";
    let script = r#"clustercheck --partition lab --only system --format json >out; outline <out
        grep -o 'other has no job here but runs sleep' out; ssh node3 pgrep -c -u other
        clustercheck -H 'node[1-3]' --only system --format json | outline"#;
    let expected = ["degraded warning:system.leftovers:node3", "other has no job here but runs sleep", "1", "ready"];
    assert_eq!(lines(&Lab::new("mpich-4").nodes(3).fault("slurm").setup(setup), script), expected);
}
