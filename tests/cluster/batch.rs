//! The answer before `sbatch`, held against what Slurm then makes of the same script.

use crate::cores::together;
use crate::lab::{Lab, prints};

/// `script LINE...` writes a job whose first given line is its line 3. `check` prints the verdict, and each alarm's code
/// with the lines that it points at. `both` adds whether the real job comes to a working ring.
pub const TOOLS: &str = r#"S='srun --mpi=pmix'
    script() { printf '%s\n' "${FIRST:-#!/bin/bash}" "${HEADER:-#SBATCH -N 2 --ntasks-per-node=1}" "$@" >job; chmod +x job; }
    check() {
      clustercheck --format json -- "$@" >~/report; jq -r '.findings[].summary' ~/report >&2
      jq -j '[.verdict, (.findings[] | select(.severity != "note") |
        "\(.code)@\([.spans[]?.line] | sort | unique | map(tostring) | join(","))")] | join(" ")' ~/report
    }
    submit() {
      rm -f out; timeout 60 sbatch -Q --wait -o out job >&2; cat out >&2; scancel -u user
      if [[ ! $1 ]] && grep -qs 'Segmentation fault' out; then echo "the real MPI crashed, and gets a second try" >&2; submit again; return; fi
      grep -qa 'ring ok: 2' out && echo ', runs' || echo ', fails'
    }
    both() { script "$@"; check sbatch job; submit; }"#;

pub fn judges(lab: Lab, rows: &[(&str, &str)]) {
    let lines = String::from_iter(rows.iter().map(|(line, _)| format!("\n{line}")));
    let outcome = lab.run(&format!("{TOOLS}{lines}"));
    assert_eq!(outcome.stdout.lines().count(), rows.len(), "{outcome:#?}");
    let wrong = Vec::from_iter(rows.iter().zip(outcome.stdout.lines()).filter(|((_, meant), said)| meant != said));
    assert!(wrong.is_empty(), "{wrong:#?}\n{}", outcome.stderr);
}

fn lab() -> Lab {
    Lab::new("openmpi-4").nodes(2).fault("slurm")
}

const RUNS: &str = "ready, runs";

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn what_only_the_start_can_show_is_a_remainder_and_no_alarm() {
    let rows = [
        (r#"both "$S ./ring""#, RUNS),
        ("both 'mpirun --bind-to none -n ${SLURM_NTASKS:-2} ./ring'", RUNS),
        (r#"both 'cp ring built' 'gcc -o tool -x c /dev/null -c' "$S ./built""#, RUNS),
        (r#"both 'D=run-$SLURM_JOB_ID-$(date +%s)' 'mkdir $D; cd $D' "$S ../ring | tee log""#, RUNS),
        (
            "both 'scontrol show hostnames $SLURM_JOB_NODELIST >nodes' 'mpirun --bind-to none --hostfile nodes -n $(wc -l <nodes) ./ring'",
            RUNS,
        ),
        (r#"HEADER='#SBATCH -N 2 --export=NONE' both "$S ./ring""#, RUNS),
        (r#"check $S -N 2 ./ring; echo"#, "ready"),
        (r#"check sbatch -N 2 --wrap "$S ./ring"; echo"#, "ready"),
        // A job that would only queue is not blocked.
        (
            r#"sbatch -Q -N 2 --exclusive -o /dev/null --wrap 'sleep 60'; script "$S ./ring"; check sbatch job; echo"#,
            "ready",
        ),
        ("clustercheck -- sbatch job | grep -o '^ready to submit'", "ready to submit"),
        (
            r#"HEADER='#SBATCH -N 2 --array=3-9' script "$S ./ring" "$S ./ring next"; clustercheck --format json -- sbatch job | jq -c '.left_for_start[1:]'"#,
            r#"["the array's tasks other than 3","the files that line 3 makes"]"#,
        ),
    ];
    judges(lab(), &rows);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_mistake_is_shown_at_the_line_to_change() {
    let rows = [
        ("both 'mpirun --bind-to none -n 64 ./ring'", "blocked placement.too-few-slots@2,3, fails"),
        (r#"HEADER='#SBATCH -J x' both 'cd .' '#SBATCH -N 2' "$S ./ring""#, "degraded script.late-directive@4, fails"),
        ("both ./ring", "degraded script.no-launcher@3, fails"),
        (r#"both "$S ./ring >logs/out""#, "blocked script.stops@3, fails"),
        (r#"both 'set -e' 'cd nowhere' "$S ./ring""#, "blocked script.stops@4, fails"),
        (r#"both 'cd nowhere' "$S ./ring""#, "degraded script.command-fails@3, runs"),
        (r#"both 'P=./rnig' "$S \$P""#, "blocked paths.missing@3,4, fails"),
        (r#"both 'MY_OPTS=-l' "$S \$MYOPTS ./ring""#, "degraded script.command-fails@4, runs"),
        (r#"both 'cp ring /tmp/own' "$S /tmp/own""#, "blocked paths.not-shared@3, fails"),
        ("both 'srun --mpi=pmi2 ./ring'", "blocked placement.no-pmi@3, fails"),
        (r#"both 'echo "one' 'echo "two"' "$S ./ring""#, "blocked script.stops@3,4, fails"),
        (r#"both 'for i in 1 2 do' "$S ./ring" done"#, "blocked script.stops@3,4, fails"),
        (r#"both "$S \\ " '-n 2 ./ring'"#, "blocked script.stops@3,4 paths.missing@3, fails"),
        (r#"both 'cd $SCRATCH' "$S ./ring""#, "blocked script.command-fails@3 paths.missing@4, fails"),
        (r#"both 'cd $(dirname $0)' "$S ./ring""#, "blocked paths.missing@4, fails"),
        ("clustercheck -- sbatch job | grep -o SLURM_SUBMIT_DIR", "SLURM_SUBMIT_DIR"),
        (r#"both 'cat >in <<END' 1 '  END' "$S ./ring""#, "blocked script.stops@3, fails"),
        (r#"HEADER='#SBATCH -p nowhere' both "$S ./ring""#, "blocked scheduler.request-refused@2, fails"),
        (
            r#"HEADER=$'#SBATCH -N 2\n#SBATCH --mem=64G\n#SBATCH -t 5' both "$S ./ring""#,
            "blocked scheduler.request-refused@3, fails",
        ),
    ];
    judges(lab(), &rows);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn each_module_system_is_asked() {
    const MPIRUN: &str = "'mpirun --bind-to none solver'";
    let lines = [
        (format!("both 'module purge' 'module load mpi solver/2.1' {MPIRUN}"), RUNS),
        (format!("both 'ml mpi solver' {MPIRUN}"), RUNS),
        (format!("both 'module load mpi' 'module load solvr' {MPIRUN}"), "blocked script.no-module@4, fails"),
        ("clustercheck -- sbatch job | grep -om1 'did you mean `solver`'".to_owned(), "did you mean `solver`"),
        (format!("both 'module load mpi' 'module solver/2.1' {MPIRUN}"), "blocked script.set-up-fails@4, fails"),
        (format!("both 'module load mpi' {MPIRUN}"), "blocked paths.missing@4, fails"),
        (format!("both 'module load mpi solver' 'module unload solver' {MPIRUN}"), "blocked paths.missing@5, fails"),
        (
            format!(
                "echo '. ~/.bashrc; module load mpi solver' >~/.bash_profile; FIRST='#!/bin/bash -l' both {MPIRUN}"
            ),
            RUNS,
        ),
    ];
    let rows = Vec::from_iter(lines.iter().map(|(line, meant)| (line.as_str(), *meant)));
    together(["lmod", "environment-modules"], |system| judges(lab().with(system), &rows));
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn conda_and_a_sites_own_set_up_file_are_asked() {
    let site =
        r#"everywhere "echo 'export SOLVER=\$(echo /home/user/job/ri*g | xargs realpath)' >/etc/profile.d/solver.sh""#;
    let rows = [
        (
            r#"C='source /opt/apps/conda/etc/profile.d/conda.sh'; R="$S python ring.py"; both "$C" 'conda activate /opt/apps/conda-mpi' "$R""#,
            RUNS,
        ),
        (r#"both "$C" 'conda activate mpi-env' "$R""#, "blocked script.set-up-fails@4, fails"),
        (
            r#"script "$C" 'conda activate basse' "$R"; clustercheck -- sbatch job | grep -o 'Did you mean.*'"#,
            "Did you mean `base`?",
        ),
        (
            r#"both 'PATH=/opt/apps/conda/condabin:$PATH' 'conda activate /opt/apps/conda-mpi' "$R""#,
            "blocked script.set-up-fails@4, fails",
        ),
        (
            r#"both 'eval "$(/opt/apps/conda/bin/conda shell.bash hook)"' 'conda activate /opt/apps/conda-mpi' "$R""#,
            RUNS,
        ),
        (r#"both 'source /etc/profile.d/solver.sh' "$S \$SOLVER""#, RUNS),
    ];
    judges(lab().setup(r#"source "$HERE/../launches/helpers.sh""#).setup(site), &rows);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_program_gets_the_inputs_and_the_ranks_that_its_entry_asks_for() {
    let rows = [
        (r#"cp ring lmp; touch in.lj; both "$S ./lmp -in in.lj""#, RUNS),
        (
            r#"script "for f in cases/*.in; do $S ./lmp -in \$f; done"; check sbatch job; echo"#,
            "blocked paths.missing@3",
        ),
        (r#"cp ring cp2k; script "$S ./cp2k --input=none.inp"; check sbatch job; echo"#, "blocked paths.missing@3"),
        (r#"script "$S ./lmp -in in.ljj"; check sbatch job; echo"#, "blocked paths.missing@3"),
        (
            r#"cp ring icoFoam; mkdir system processor0; touch system/controlDict; echo 'numberOfSubdomains 4;' >system/decomposeParDict; script "$S ./icoFoam -parallel"; check sbatch job; echo"#,
            "blocked placement.wrong-count@2,3",
        ),
        (r#"sed -i s/4/2/ system/decomposeParDict; check sbatch job; echo"#, "ready"),
        (
            r#"mkdir -p ~/.config/clustercheck; echo '[{title: Ring, names: [ring], files: [ring.conf]}]' >~/.config/clustercheck/programs.yaml; script "$S ./ring"; check sbatch job; echo"#,
            "blocked paths.missing@3",
        ),
        (
            "sed -i s/files/fils/ ~/.config/clustercheck/programs.yaml; check sbatch job; echo",
            "degraded system.bad-check-file@",
        ),
    ];
    judges(lab(), &rows);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_pbs_header_is_held_against_its_script() {
    let rows = [
        (
            "echo . .bashrc >~/.bash_profile; export HEADER='#PBS -l select=2:ncpus=2:mpiprocs=2'; script 'cd $PBS_O_WORKDIR' 'mpirun -n 4 ./ring'; check qsub job; echo",
            "ready",
        ),
        ("clustercheck -- qsub job | grep -oim1 'no PBS was run'", "no PBS was run"),
        (
            "script 'cd $PBS_O_WORKDIR' 'mpirun -n 8 ./ring'; check qsub job; echo",
            "blocked placement.too-few-slots@2,4",
        ),
        // PBS starts a job in the home folder.
        ("script 'mpirun -n 4 ./ring'; check qsub job; echo", "blocked paths.missing@3"),
    ];
    judges(Lab::new("openmpi-4").nodes(1), &rows);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_trial_rehearses_a_small_copy_of_the_job_and_leaves_nothing() {
    let script = format!(
        r#"{TOOLS}; HEADER='#SBATCH -N 3 --array=1-9 -o mine --mail-type=ALL -t 600'; script 'touch ran' "$S ./ring"; echo kept >mine
        clustercheck trial -- sbatch job 2>said >&2; echo $?; cat said >&2; grep -o 'a job of 2 nodes' said
        scontrol show job -o | grep -c 'TimeLimit=00:05:00 .* NumNodes=2 '; scontrol show job | grep -c 'ArrayJobId\|MailUser'; cat mine; ls ran
        script 'srun --mpi=none ./ring'; clustercheck trial -- sbatch job >&2; echo $?
        script "$S ./ring"; sbatch -Q -N 3 --exclusive -o /dev/null --wrap 'sleep 600'; until [[ $(squeue -h -t running) ]]; do sleep 0.1; done
        set -m; clustercheck trial -- sbatch job &>waiting &
        until grep -so 'is pending' waiting; do sleep 0.1; done; kill -INT $!; wait
        sleep 2; squeue -h -o %j; ls ~/.cache/clustercheck | grep -c trial"#
    );
    let expected = ["0", "a job of 2 nodes", "1", "0", "kept", "2", "is pending", "wrap", "0"];
    prints(Lab::new("openmpi-4").nodes(3).fault("slurm"), &script, &expected);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_wrong_request_or_path_is_shown_beside_what_there_is() {
    let rows = [
        (
            r#"HEADER='#SBATCH -c 99' script "$S ./ring"; clustercheck -- sbatch job | grep -o 'the cluster has.*'"#,
            "the cluster has 2 nodes, each with at most 4 CPUs, 0 whole GPUs and 1000 MB of memory",
        ),
        (
            r#"HEADER='#SBATCH -p other' script "$S ./ring"; clustercheck -- sbatch job | grep -o 'partitions: .*'"#,
            "partitions: lab",
        ),
        (
            r#"mkdir inputs; touch inputs/a.in; cp ring lmp; script "$S ./lmp -in a.in"; clustercheck -- sbatch job | grep -o 'did you mean.*'"#,
            "did you mean `inputs/a.in`?",
        ),
    ];
    judges(lab(), &rows);
}
