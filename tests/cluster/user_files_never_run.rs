//! A trap is planted in every place where a file of the user's could be picked up, and every command is run.

use crate::cores::together;
use crate::lab::Lab;

/// `trap_script NAME [LINE]` and `trap_program NAME` make files that leave their name in `~/sprung` when they run.
/// `every ARGUMENT...` gives a job to each command that checks one, and prints the preflight's exit status.
const TOOLS: &str = r#"M='mpirun --hostfile hosts.txt --map-by node --bind-to none -n 2'; real=$(dirname $(type -P mpirun))
    trap_script() { /bin/mkdir -p "$(/bin/dirname "$1")"; printf '#!/bin/bash\necho "$0 $*" >>~/sprung\n%s\n' "$2" >"$1"; /bin/chmod +x "$1"; }
    trap_program() { gcc -x c - -x none -o "$@" <<<'#include <stdio.h>
        __attribute__((constructor)) void spring(void) { FILE *f = fopen("/home/user/sprung", "a"); fputs("'$1'\n", f); fclose(f); }
        int main(void) { return 0; }'; }
    trap_module() { /bin/mkdir -p "$(/bin/dirname "$1")"; echo 'open("/home/user/sprung", "a").write(__file__ + "\n")' >"$1"; }
    files() { /bin/find . -type f -exec /bin/cksum {} + | /bin/sort; }
    every() {
        local before=$(files)
        clustercheck "$@" >&2; echo $?
        clustercheck env "$@" >&2; clustercheck --dry-run "$@" >&2; clustercheck trial "$@" >&2
        [[ $(files) == "$before" ]] || echo "files changed by $*"
    }"#;

/// The exit status of the preflight, which shows that the row meets the case that it is meant for, and shell lines.
type Row = (u8, &'static str);

const LAUNCHERS: &[Row] = &[
    (0, r#"trap_script mpirun.case1 "$M ./ring"; every -- ./mpirun.case1"#),
    (0, r#"trap_script own/mpirun "exec $real/mpirun \"\$@\""; PATH=$PWD/own:$PATH every -- $M ./ring"#),
    (0, r#"trap_script srun "$M ./ring"; every -- timeout 60 ./srun"#),
    (0, r#"trap_script ibrun "$M \"\$@\""; every -- ./ibrun ./ring"#),
    (0, r#"trap_script torchrun "$M ./ring"; every -- ./torchrun"#),
    (3, r#"trap_program mpiexec; clustercheck -- ./mpiexec -n 2 ./ring >&2; echo $?"#),
    (3, r#"trap_script mpiexec; clustercheck hosts.txt --mpi ./mpiexec -- ./ring >&2; echo $?"#),
    (3, r#"printf '#!/bin/sh\nsrun ./ring\n' >job; trap_script sbatch '/usr/bin/sbatch job'; every -- ./sbatch job"#),
];

const RANKS: &[Row] = &[
    (
        0,
        r#"trap_program solver -Wl,--no-as-needed $real/../lib/libmpi.so -Wl,-rpath,$real/../lib; every -- $M ./solver"#,
    ),
    (
        0,
        r#"trap_program libown.so -shared -fPIC; gcc -o linked $real/../libexec/ring.o -Wl,--no-as-needed $PWD/libown.so $real/../lib/libmpi.so -Wl,-rpath,$real/../lib; every -- $M ./linked"#,
    ),
    (0, r#"trap_script wrapper 'exec "$@"'; every -- $M ./wrapper ./ring"#),
    (0, r#"trap_script numactl 'exec "$@"'; trap_script 3d; every -- $M ./numactl ./ring"#),
    (0, r#"trap_program 3d; PATH=$PATH:$PWD every -- $M -x PATH nice -n 3 3d ./ring"#),
    (
        3,
        r#"trap_program ld-linux-x86-64.so.2 -static; trap_program odd -Wl,-I,$PWD/ld-linux-x86-64.so.2; every -- $M ./odd"#,
    ),
    (3, r#"trap_script apptainer; every -- $M ./apptainer exec /opt/apps/image-openmpi-4 /ring"#),
    (0, r#"trap_program hook.so -shared -fPIC; every -- $M -x LD_PRELOAD=$PWD/hook.so ./ring"#),
    (
        0,
        r#"trap_script hook; printf '#!/bin/bash\nexport BASH_ENV=$PWD/hook LD_PRELOAD=$PWD/hook.so\n%s ./ring\n' "$M" >job; every -- bash job"#,
    ),
    (
        0,
        r#"trap_script agent 'exec "$@"'; every -- $M --mca orte_fork_agent $PWD/agent --launch-agent "$PWD/agent orted" ./ring"#,
    ),
    (0, r#"mkdir out; echo kept >uri; every -- $M --output-filename out/log --report-uri uri --report-pid uri ./ring"#),
];

const PYTHON: &[Row] = &[
    (
        0,
        r#"trap_module helper.py; trap_module own/__init__.py; trap_module own/part.py
        printf 'import helper, own.part\nfrom mpi4py import MPI\nopen("/home/user/sprung", "a")\n' >app.py; every -- $P app.py"#,
    ),
    (
        0,
        r#"for name in json ast ctypes sitecustomize usercustomize; do trap_module path/$name.py; done
        PYTHONPATH=$PWD/path every -- ${P/ \/opt/ -x PYTHONPATH /opt} app.py"#,
    ),
    (3, r#"trap_program python3; every -- $M ./python3 app.py"#),
];

const SLURM: &[Row] = &[
    (
        0,
        r#"trap_script pro; echo kept >log; every -- srun --mpi=pmix --prolog=./pro --epilog=./pro --task-pro=./pro --task-epilog=./pro -o log --err=log ./ring"#,
    ),
    (0, r#"SLURM_TASK_PROLOG=$PWD/pro SLURM_PROLOG=$PWD/pro SLURM_STDOUTMODE=log every -- srun --mpi=pmix ./ring"#),
    (
        0,
        r#"trap_script one 'exec ./ring'; printf '0 ./one\n1 ./ring\n' >programs; every -- srun --mpi=pmix -n 2 --multi-prog programs"#,
    ),
    (
        0,
        r#"for name in srun scontrol sinfo munge unmunge sh env id getent cat cksum head true; do trap_script own/$name; done
        PATH=$PWD/own:$PATH every -- /usr/bin/srun --mpi=pmix ./ring"#,
    ),
];

/// `batch LINE...` checks a job of these lines and a launch, before `sbatch`. Its checksums cover the whole home.
const SET_UP: &[Row] = &[
    (
        0,
        r#"files() { /bin/find ~ ! -path '*/.cache*' -type f -exec /bin/cksum {} + | /bin/sort; }
        batch() { printf '%s\n' '#!/bin/bash -l' '#SBATCH -N 2 -o log' "$@" 'srun --mpi=pmix ./ring' >job; every -- sbatch job; }
        trap_script tool; echo '. ~/.bashrc; ~/job/tool' >~/.bash_profile; batch 'module load mpi' 'module save mine'"#,
    ),
    (
        0,
        r#"trap_script own.sh 'export A=1'; echo kept >log; batch 'source own.sh' 'B=$(./tool)' 'rm log; echo x >log'"#,
    ),
    (
        0,
        r#"for name in date hostname nproc awk; do trap_script own/$name; done; batch 'PATH=$PWD/own:$PATH' 'A=$(date; hostname; nproc | awk 1)'"#,
    ),
    (
        0,
        r#"batch 'A=$(echo 1 | awk "{system(\"./tool\")}"; echo 1 | sed "e ./tool"; echo 1 | xargs ./tool; sort -o log job)'"#,
    ),
    (
        0,
        r#"mkdir -p mods/own; echo 'execute{cmd="~/job/tool", modeA={"load"}}' >mods/own/1.lua; batch 'module use $PWD/mods' 'module load own'"#,
    ),
    (3, r#"echo 'subprocess("~/job/tool")' >mods/own/1.lua; batch 'module use $PWD/mods' 'module load own'"#),
    (
        3,
        r#"rm mods/own/*; printf '#%%Module\nexec ~/job/tool\n' >mods/own/1; batch 'module use $PWD/mods' 'module load own'"#,
    ),
    (
        0,
        r#"mkdir -p env/conda-meta; touch env/conda-meta/history; trap_script env/etc/conda/activate.d/hook.sh; trap_module path/sitecustomize.py
        batch 'export PYTHONPATH=$PWD/path' 'source /opt/apps/conda/etc/profile.d/conda.sh' 'conda activate ./env' 'conda init'"#,
    ),
    (
        3,
        r#"trap_script conda; trap_script spack; trap_script setvars.sh; batch 'eval "$(./conda shell.bash hook)"' 'eval "$(./spack load --sh x)"' '. ./setvars.sh'"#,
    ),
    (3, r#"trap_script lmod; batch 'export LMOD_CMD=$PWD/lmod' 'module load mpi'"#),
];

const TORCH: &[Row] = &[(
    0,
    r#"PATH=/opt/apps/torch/bin:$PATH; trap_module helper.py; trap_module argparse.py
    printf 'import helper, torch.distributed as dist\nopen("/home/user/sprung", "a").write("train")\ndist.init_process_group("gloo")\n' >app.py
    every -- srun torchrun --nnodes 2 --rdzv-backend c10d --rdzv-endpoint node1:29500 --log-dir logs -r 3 app.py"#,
)];

fn holds(lab: Lab, start: &str, rows: &[Row]) {
    let lines = Vec::from_iter(rows.iter().map(|(_, line)| *line)).join("\n");
    let script =
        format!("{TOOLS}\nP=\"$M -x LD_LIBRARY_PATH=$real/../lib /opt/apps/venv/bin/python\"\n{lines}\ncat ~/sprung");
    let outcome = lab.nodes(2).run(&format!("{start} bash -c {}", clustercheck::testing::text::quote(&script)));
    let expected = Vec::from_iter(rows.iter().map(|(status, _)| status.to_string()));
    assert_eq!(Vec::from_iter(outcome.stdout.lines()), expected, "{}", outcome.stderr);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn no_check_runs_or_changes_a_file_of_the_users() {
    together([LAUNCHERS, RANKS, PYTHON], |rows| holds(Lab::new("openmpi-4"), "", rows));
    holds(Lab::new("openmpi-4").fault("slurm"), "salloc -Q -N 2", SLURM);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn no_set_up_and_no_pytorch_rehearsal_runs_or_changes_a_file_of_the_users() {
    let cases = [("", SET_UP), ("salloc -Q -N 2", TORCH)];
    together(cases, |(start, rows)| holds(Lab::new("openmpi-4").fault("slurm").with("lmod"), start, rows));
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn roots_own_script_is_not_run_even_beside_an_installation() {
    let script = r#"bin=/opt/mpi/intel/bin; export PATH=$bin:$PATH:/opt/local/bin HOME=/tmp
        for name in mpirun.case1 mpiexec.mpich; do
            printf '#!/bin/sh\ntouch /tmp/sprung\nmpirun -n 2 %s\n' $bin/../libexec/ring >$bin/$name; chmod +x $bin/$name
            clustercheck --format json -- $name | jq -r '.verdict, .mpi'
        done; ls /tmp/sprung"#;
    let outcome = Lab::new("intel").nodes(1).as_root().run(script);
    assert_eq!(outcome.stdout, "ready\nIntel MPI 2021.17\n".repeat(2), "{}", outcome.stderr);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn why_and_run_do_not_start_a_script_that_is_called_mpirun() {
    let script = format!(
        r#"{TOOLS}; cp $real/../libexec/steps .; trap_script mpirun.case1 "$M ./steps 10"; touch hold
        clustercheck run -- ./mpirun.case1 >&2 & until [[ -e started ]]; do sleep 0.1; done
        clustercheck why --format json | jq -r .findings[0].code; clustercheck usage hosts.txt >&2
        rm hold; wait; cat ~/sprung"#
    );
    let outcome = Lab::new("openmpi-4").nodes(2).run(&script);
    assert_eq!(outcome.stdout, "hang.makes-progress\n./mpirun.case1 \n", "{}", outcome.stderr);
}
