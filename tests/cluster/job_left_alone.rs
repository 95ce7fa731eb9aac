//! A check costs the user nothing: no job that would run, no pipe that the job reads, and no file.

use crate::lab::{Lab, prints};

/// `both` prints the verdict, the errors, and whether the command then comes to a working ring.
const TOOLS: &str = r#"M='mpirun -f hosts.txt -ppn 1 -n 2'
    script() { printf '%s\n' '#!/bin/bash' "$@" >job; chmod +x job; }
    both() {
      clustercheck --skip pingpong --format json -- "$@" |
        jq -j '[.verdict, (.findings[] | select(.severity == "error").code)] | join(" ")'
      timeout -k 1 20 "$@" 2>&1 </dev/null | grep -a 'ring ok' >&2 && echo ', runs' || echo ', fails'
    }"#;

fn judges(lab: Lab, rows: &[(&str, &str)]) {
    let lines = String::from_iter(rows.iter().map(|(line, _)| format!("\n{line}")));
    let outcome = lab.run(&format!("{TOOLS}{lines}"));
    assert_eq!(outcome.stdout.lines().count(), rows.len(), "{outcome:#?}");
    let wrong = Vec::from_iter(rows.iter().zip(outcome.stdout.lines()).filter(|((_, meant), said)| meant != said));
    assert!(wrong.is_empty(), "{wrong:#?}\n{}", outcome.stderr);
}

fn lab() -> Lab {
    Lab::new("mpich-4").nodes(2)
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_file_that_an_earlier_command_may_make_blocks_nothing() {
    let rows = [
        (r#"script 'mkdir -p out/{a,b}' "$M ./ring >out/a/log" 'cat out/a/log'; both ./job"#, "ready, runs"),
        (r#"script 'set -e; mkdir r{1,2}; cd r1' 'mpirun -f ../hosts.txt ../ring'; both ./job"#, "unknown, runs"),
        (r#"seq 2 >list; script 'split -l1 list part' "$M ./ring <partaa"; both ./job"#, "ready, runs"),
        (r#"script "awk '{print >\"in\"}' hosts.txt" "$M ./ring <in"; both ./job"#, "ready, runs"),
        (
            r#"echo 'main() { puts("ring ok"); sleep(1); }' >a.c; script 'gcc -w a.c' "$M ./a.out"; both ./job"#,
            "unknown, runs",
        ),
        (r#"echo 'cp ring made' >todo; script 'eval "$(cat todo)"' "$M ./made"; both ./job"#, "unknown, runs"),
        (r#"script 'mkdir logs' "$M -outfile-pattern logs/%r ./ring" 'cat logs/*'; both ./job"#, "ready, runs"),
        (r#"script 'mkdir there' "$M -wdir there $PWD/ring"; both ./job"#, "unknown, runs"),
        (
            r##"printf '#!/bin/sh\n%s\n' "$M ./ring" >inner; script 'chmod +x inner' ./inner; both ./job"##,
            "ready, runs",
        ),
        (
            r#"script 'mkdir -p s{1,2}; cd s1' 'mpirun -f ../hosts.txt ../ring'; clustercheck run -- ./job | grep -o 'ring ok'"#,
            "ring ok",
        ),
        (r#"cp ring gone; script 'rm -f gone' "$M ./gone"; both ./job"#, "blocked script.stops, fails"),
        (r#"script "env -C /tmp ${M/hosts/$PWD/hosts} ./ring"; both ./job"#, "blocked paths.missing, fails"),
        (r#"script 'mkdir -p other; date >log.$$' "$M ./absent"; both ./job"#, "blocked paths.missing, fails"),
    ];
    judges(lab(), &rows);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_launch_blocks_a_script_only_if_its_failure_costs_the_work() {
    let rows = [
        (r#"script "$M ./absent || true" 'echo ring ok'; both ./job"#, "unknown, runs"),
        (r#"script "$M ./absent" "$M ./ring"; both ./job"#, "unknown, runs"),
        (r#"script 'set -e' "$M ./absent | cat" "$M ./ring"; both ./job"#, "unknown, runs"),
        (r#"script 'set -eo pipefail' "$M ./absent | cat" "$M ./ring"; both ./job"#, "blocked paths.missing, fails"),
        (r#"script 'set -e' "$M ./absent" "$M ./ring"; both ./job"#, "blocked paths.missing, fails"),
        (r#"script "$M ./absent || exit 1" "$M ./ring"; both ./job"#, "blocked paths.missing, fails"),
        (r#"script "$M ./absent && $M ./ring"; both ./job"#, "blocked paths.missing, fails"),
        (r#"script "for n in 1 2; do $M ./absent \$n; done"; both ./job"#, "blocked paths.missing, fails"),
    ];
    judges(lab(), &rows);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn windows_line_ends_block_only_where_they_break_the_job() {
    let broken = "blocked script.windows-line-ends, fails";
    let rows = [
        (r#"script $'# pasted\r' $'\r' $'echo hi\r' "$M ./ring"; both ./job"#, "ready, runs"),
        (r#"script "$M ./ring 5"$'\r'; both ./job"#, "unknown, runs"),
        (r#"script 'set -e' $'\r' "$M ./ring"; both ./job"#, broken),
        (r#"printf 'P=./ring\r\n' >site; script 'source ./site' "$M \$P"; both ./job"#, broken),
        (r#"script "$M ./ring"; sed -i 's/$/\r/' job; both bash job"#, broken),
        (r#"script "$M ./ring"; sed -i '1s/$/\r/' job; both ./job"#, broken),
    ];
    judges(lab(), &rows);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_step_is_judged_for_its_own_hosts() {
    let step = r#"export -f both; step() { salloc -Q -N3 -n6 bash -c 'both srun --mpi=pmi2 "$@" /tmp/ring' - "$@"; }"#;
    let first = format!("{step}; cp ring /tmp; ssh node3 cp $PWD/ring /tmp; step -N1 -n1");
    let rows = [
        (first.as_str(), "ready, runs"),
        ("step -N1 -n2", "ready, runs"),
        ("step -N1 -n1 -r2", "ready, runs"),
        ("step -N2 -n2 -x node2", "ready, runs"),
        ("step -N1 -n1 -r1", "blocked paths.missing, fails"),
        ("step -N1 -n1 -x node1", "blocked paths.missing, fails"),
    ];
    judges(Lab::new("mpich-4").nodes(3).fault("slurm"), &rows);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_pipe_is_left_for_the_job() {
    // Each rank sleeps, because Hydra now and then dies of SIGPIPE if its ranks end at once.
    let tools = r#"ran() { timeout 30 clustercheck run -- "$@" 2>said | sort | xargs -r printf '%s '; grep -o '[a-z]*; starting' said; }
        fill() { rm -f fifo; mkfifo fifo; timeout 30 sh -c 'echo "$0" >fifo' "$1" & }; hosts=$(<hosts.txt); L='-ppn 1 -n 2 ./name'
        script hostname 'sleep 0.5'; mv job name"#;
    let first = format!("{tools}; ran mpirun -f <(cat hosts.txt) $L");
    let lines = [
        first.as_str(),
        "cat hosts.txt | ran mpirun -f /dev/stdin $L",
        "ran mpirun -f /dev/stdin $L <hosts.txt",
        r#"fill "$hosts"; ran mpirun -f fifo $L"#,
        r#"fill "$hosts"; HYDRA_HOST_FILE=fifo ran mpirun $L"#,
        r#"fill '-n 2 ./name'; ran mpirun -f hosts.txt -ppn 1 -configfile fifo"#,
        r#"script "mpirun -f <(cat hosts.txt) $L"; ran ./job"#,
        r#"fill P=./name; script 'source ./fifo' "$M \$P"; ran ./job"#,
        r#"fill "$M ./name"; ran bash fifo"#,
    ];
    judges(lab(), &lines.map(|line| (line, "node1 node2 unknown; starting")));
    let own = "judge <(cat hosts.txt) -- ./ring; cat hosts.txt | judge - -- ./ring";
    prints(lab(), own, &["ready"; 2]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn no_output_replaces_a_file_of_the_job() {
    let script = r#"
        echo A=1 | tee site rank-site input mesh helper.py >app-mesh; printf '#!/bin/sh\n. ./rank-site\nexec ./ring\n' >wrap; chmod +x wrap
        echo '-n 2 ./ring app-mesh' >app; script 'source ./site' 'cat mesh' "$M ./wrap <input" 'mpirun -f hosts.txt -configfile app'
        kept() { file=$1; shift; cp $file before; clustercheck "$@" &>said; cmp before $file && grep -q 'name another file' said || echo "$@"; }
        for file in site rank-site input mesh app app-mesh helper.py hosts.txt; do
          for option in --output --save --state --write-hostfile; do kept $file $option $file -- ./job; done
        done
        kept rank-site place hosts.txt -n 2 -o rank-site -- ./wrap
        cp $(dirname $(type -P mpirun))/../libexec/steps .
        $M ./steps 20000 &>log </dev/null & until [[ -e started ]]; do sleep 0.1; done
        kept hosts.txt why -o hosts.txt; kept site why -o site
        for format in table json nagios prometheus junit html table; do clustercheck why --format $format -o report 2>&1; done
        echo done"#;
    prints(lab(), &format!("{TOOLS}{script}"), &["done"]);
}
