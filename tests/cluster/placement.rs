//! `place` and the preflight's `placement` area, with the real launchers as the judge.

use crate::cores::together;
use crate::lab::{Lab, MPIS};

const ALLOCATE: &str = "salloc -Q -N3 --ntasks-per-node=3";

/// `./where` prints its rank and host, `landed` folds those lines into one, and `ranks` writes a rankfile.
/// Rank 0 waits for the end of its input. Hydra can die of SIGPIPE if it passes that on to ranks which have ended.
const TOOLS: &str = r#"
printf '%s\n' '#!/bin/sh' 'rank=${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-$SLURM_PROCID}}; echo "@$rank $(hostname)"' \
    '[ $rank != 0 ] || timeout 2 cat >/dev/null; exit 0' >where; chmod +x where
landed() { grep -a ^@ | sort | cut -d' ' -f2 | tr -d a-z | xargs; }
ranks() { local rank=0 it; for it; do echo "rank $((rank++))=${it%/*} slot=${it#*/}"; done; }
export -f landed
printf 'node1 slots=1\nnode2 slots=3\nnode3 slots=3\n' >slots; printf 'node1:1\nnode2:3\nnode3:3\n' >counts
printf 'node2 slots=1\nnode1 slots=2\n' >second
ranks node2/0 node1/0-1 node3/1 >good; ranks node1/0-7 >wide; ranks node1/0 node1/1:0 >socket
ranks 'node1/*' 'node1/*' >star; ranks +n0/0 +n1/0 +n1/1 +n2/0 +n2/1 >relative
sed 2d good >gap; tac good >reversed; sed 's/$/\r/' good >crlf; { echo Ranks of the run; cat good; } >titled
{ cat good; echo 'rank 1=node3 slot=0'; } >twice
"#;

fn run(lab: Lab, script: &str) -> Vec<String> {
    let outcome = lab.nodes(3).run(&format!("{TOOLS}\n{script}"));
    eprintln!("{}", outcome.stderr);
    outcome.stdout.lines().map(str::to_owned).collect()
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn seven_ranks_land_as_one_three_three_under_every_launcher() {
    // Open MPI 5 now and then fails to exit after all its ranks have printed their places, so the launch has a limit.
    let script = format!(
        r#"go() {{ launch=$(clustercheck place -o layout "$@" -- ./where) && timeout -k 2 40 bash -c "$launch" | landed; }}
        export -f go
        go hosts.txt -n 7 --layout 1,rest --verify
        go -H node3,user@node2,node1 -n 5 --layout cyclic
        go hosts.txt --layout 1,2,1 --threads 1 --verify
        {ALLOCATE} bash -c 'go -n 7 --layout 1,rest; go -n 7 --layout 1,rest --for srun --verify'"#
    );
    together(MPIS, |mpi| {
        let uneven = "1 2 2 2 3 3 3";
        assert_eq!(
            run(Lab::new(mpi).fault("slurm"), &script),
            [uneven, "3 2 1 3 2", "1 2 2 3", uneven, uneven],
            "{mpi}"
        );
    });
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_layout_that_does_not_fit_is_refused_with_the_request_that_would() {
    let script = "salloc -Q -N3 -n7 clustercheck place -n 7 --layout 1,rest -o layout -- ./where 2>said; echo $?
        grep -o 'salloc --.*' said; ls layout
        clustercheck place hosts.txt -n 3 --threads 3 -o layout; echo $?
        salloc -Q -N3 --ntasks-per-node=2 clustercheck place -n 6 --threads 1 --for srun --verify -o layout 2>&1 | grep -o placement.misplaced";
    let lines = run(Lab::new("openmpi-4").fault("slurm"), script);
    // The lab's Slurm has no task plugin, so it does not bind.
    assert_eq!(lines, ["2", "salloc --nodes=3 --ntasks-per-node=3", "2", "placement.misplaced"]);
}

/// Each case is `[ALLOCATION |] LAUNCH LINE => the first error or warning`. The line must fail exactly if it is blocked.
/// A sound one gets a second try, since Open MPI 5 now and then fails it on a busy machine.
fn judged_as_the_launcher_does(mpi: &str, cases: &[&str]) {
    let command = |case: &&str| {
        let line = case.split(" =>").next().unwrap();
        let (allocate, line) =
            line.split_once(" | ").map_or((String::new(), line), |(it, line)| (format!("salloc -Q {it}"), line));
        let (program, proof) =
            if line.starts_with("srun") { ("./ring", "grep -aq 'ring ok: [2-9]'") } else { ("./where", "grep -aq ^@") };
        format!(
            "{allocate} clustercheck --only placement -- {line} {program} >said; blocked=$?; cat said >&2
            runs() {{ timeout 20 {allocate} {line} {program} >out 2>&1 </dev/null && {proof} out; }}
            runs || {{ ((blocked != 2)) && runs; }}; failed=$?
            (( (blocked == 2) == (failed != 0) )) || echo -n 'the launcher disagrees: '
            echo $(grep -oE '^(error|warning).placement.[a-z-]*' said | head -1 | sed 's/.placement./ /')\n"
        )
    };
    // The lab's Open MPI was built without munge, which Slurm's PMIx offers first.
    let script = format!("export PMIX_MCA_psec=native\n{}", cases.iter().map(command).collect::<String>());
    let lines = run(Lab::new(mpi).beside_others().fault("slurm"), &script);
    assert_eq!(lines.len(), cases.len());
    let wrong: Vec<_> =
        cases.iter().zip(lines).filter(|(case, line)| case.split("=>").nth(1).unwrap().trim() != line).collect();
    assert!(wrong.is_empty(), "{mpi}: {wrong:#?}");
}

const EITHER_OPEN_MPI: &[&str] = &[
    "mpirun --hostfile hosts.txt -n 6 =>",
    "mpirun --hostfile hosts.txt -n 7 => error too-few-slots",
    "mpirun --hostfile hosts.txt -n 7 --oversubscribe =>",
    "mpirun -H node1,node2 -n 3 => error too-few-slots",
    "mpirun --hostfile hosts.txt -N 3 => error too-few-slots",
    "mpirun --hostfile slots --map-by ppr:2:node => error too-few-slots",
    "mpirun --hostfile hosts.txt -N 1 -n 4 => error too-few-slots",
    "mpirun --hostfile slots -n 7 --bind-to none => warning oversubscribed",
    "mpirun --hostfile slots -n 7 --bind-to core => error binding",
    "mpirun --hostfile hosts.txt -n 4 --map-by slot:pe=2 => error binding",
    "mpirun --hostfile hosts.txt -n 3 --map-by node:pe=2 =>",
    "mpirun --hostfile hosts.txt -n 6 -x OMP_NUM_THREADS=2 => warning oversubscribed",
    "mpirun --hostfile second -n 3 => warning rank-order",
    "mpirun --hostfile hosts.txt -n 3 --rankfile good =>",
    "mpirun --hostfile hosts.txt -n 3 --rankfile titled =>",
    "mpirun --hostfile hosts.txt -n 3 --rankfile twice => warning rankfile",
    "mpirun --hostfile hosts.txt -n 1 --rankfile wide => error rankfile",
    "mpirun --hostfile hosts.txt -n 2 --rankfile socket => error rankfile",
    "mpirun --hostfile hosts.txt -n 3 --rankfile gap => error rankfile",
    "mpirun --hostfile hosts.txt -n 3 --rankfile reversed => error rankfile",
    "mpirun --hostfile hosts.txt -n 3 --rankfile crlf => error rankfile",
    "mpirun -H node1,node2 -n 3 --rankfile good => error rankfile",
    "-N3 --ntasks-per-node=2 | mpirun -n 5 --rankfile relative =>",
    "-N3 -n7 | mpirun -n 5 --rankfile relative => error too-few-slots",
    "-N3 -n12 | mpirun -n 4 => warning idle-hosts",
    "-N3 --ntasks-per-node=3 | mpirun -n 7 --bind-to none =>",
    "-N3 --ntasks-per-node=3 | mpirun -n 10 => error too-few-slots",
    "-N2 -n2 | srun => error no-pmi",
    "-N2 -n2 | srun --mpi=pmi2 => error no-pmi",
    "-N2 -n2 | srun --mpi=pmix =>",
];

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn placement_is_judged_as_open_mpi_4_does() {
    let own = [
        "mpirun -rf good =>",
        "mpirun -rf titled => error rankfile",
        "mpirun -rf star => warning piled",
        "mpirun --hostfile hosts.txt -n 5 -rf relative => error rankfile",
        "mpirun --hostfile hosts.txt -n 3 --map-by rankfile:file=good => error rankfile",
        "mpirun --hostfile slots -n 7 => warning oversubscribed",
    ];
    judged_as_the_launcher_does("openmpi-4", &[EITHER_OPEN_MPI, &own].concat());
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn placement_is_judged_as_open_mpi_5_does() {
    let own = [
        "mpirun --hostfile hosts.txt -n 3 -rf good => error rankfile",
        "mpirun -n 3 --map-by rankfile:file=good => error rankfile",
        "mpirun --hostfile hosts.txt --map-by rankfile:file=good => error rankfile",
        "mpirun -n 2 --map-by rankfile:file=star => error rankfile",
        "mpirun -n 2 --map-by rankfile:file=star --bind-to none =>",
        "mpirun --hostfile hosts.txt -n 5 --map-by rankfile:file=relative =>",
        "mpirun --hostfile slots -n 5 =>",
        "mpirun --hostfile slots -n 6 => error binding",
    ];
    judged_as_the_launcher_does("openmpi-5", &[EITHER_OPEN_MPI, &own].concat());
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn placement_is_judged_as_hydra_and_srun_do() {
    let shared = [
        "mpirun -f hosts.txt -n 6 =>",
        "mpirun -f hosts.txt -n 7 => warning oversubscribed",
        "-N3 --ntasks-per-node=3 | mpirun -n 7 -machinefile counts =>",
        "-N3 -n12 | mpirun -n 4 => warning idle-hosts",
        "-N2 -n2 | srun => error no-pmi",
        "-N2 -n2 | srun --mpi=pmi2 =>",
        "-N2 -n2 | srun --mpi=pmi2 -n 3 => error too-few-slots",
    ];
    let mpich = ["mpirun -f counts -n 3 =>", "-N2 -n2 | srun --mpi=pmix => error no-pmi"];
    let intel = [
        "mpirun -f counts -n 7 => warning counts-ignored",
        "mpirun -machinefile counts -ppn 2 -n 3 => warning counts-ignored",
    ];
    for (mpi, own) in [("mpich-3", mpich), ("mpich-4", mpich), ("intel-2018", intel), ("intel", intel)] {
        judged_as_the_launcher_does(mpi, &[&shared[..], &own].concat());
    }
}
