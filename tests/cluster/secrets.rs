//! A secret is planted in every input, and every output of every command is searched for it.

use crate::lab::Lab;

/// Shell lines that end by giving `look` the arguments of a check. `script` writes its words as the lines of `job`.
/// The number is the exit status of the preflight, which shows that the row meets the case that it is meant for.
type Row = (u8, &'static str);

const SCRIPTS: &[Row] = &[
    (0, r#"script 'export HF_TOKEN=SEKRET' "$M -x HF_TOKEN -x K=SEKRET ./ring --key SEKRET"; look -- ./job"#),
    (2, r#"script "HF_TOKEN=SEKRET $M ./absent --key SEKRET # SEKRET"; look -- ./job"#),
    (0, r#"script 'K=SEKRET module load x' "K=SEKRET $M -x K=SEKRET ./ring SEKRET"; look -- ./job"#),
    (3, r#"script 'eval "$(curl https://u:SEKRET@localhost)"' '$(curl -u u:SEKRET)' "$M ./ring"; look -- ./job"#),
    (2, r#"script 'set -eu' 'K=SEKRET; X=SEKRET$UNSET' "$M ./ring"; look -- ./job"#),
    (2, r#"script 'if K=SEKRET )' "$M ./ring"; look -- ./job"#),
    (2, r#"script 'set -e; ./absent --key=SEKRET SEKRET' '--key=SEKRET SEKRET' "$M ./ring"; look -- ./job"#),
    (2, r#"script "$M ./ring" '--key=SEKRET SEKRET' 'K = SEKRET'; look -- ./job"#),
    (2, r#"look -- bash -c "K=SEKRET $M ./absent SEKRET""#),
];

const LAUNCH_LINES: &[Row] = &[
    (2, "look -- env K=SEKRET $M --nosuch=SEKRET -x K=SEKRET ./ring SEKRET"),
    (2, "look -- $M './ring --key SEKRET'"),
    (2, "look -- $M bash -c 'K=SEKRET ./absent SEKRET'"),
    (3, "look -- ssh node2 K=SEKRET mpirun ./ring SEKRET"),
    (0, "OMPI_MCA_mca_base_env_list='K=SEKRET;A=1' HF_TOKEN=SEKRET look -- $M ./ring"),
    (0, "look -- $M --mca mca_base_env_list K=SEKRET ./ring"),
    (2, "look -- $M --mca plm_rsh_agent 'env SSHPASS=SEKRET absent -p SEKRET ssh' ./ring"),
    (2, "look -- $M --mca plm_rsh_args '-o SetEnv=K=SEKRET -p 1' ./ring"),
    (2, "look -- $M --mca orte_launch_agent 'env K=SEKRET absent SEKRET' ./ring"),
    (0, "PET_RDZV_CONF=password=SEKRET look hosts.txt -- ./ring"),
    (2, "echo '-n 2 -x K=SEKRET ./absent SEKRET' >app; look -- mpirun --default-hostfile hosts.txt --app app"),
];

const SLURM: &[Row] = &[
    (2, "script '#SBATCH --export=ALL,K=SEKRET' '#SBATCH -p no --comment=SEKRET' 'srun ./ring'; look -- sbatch job"),
    (2, "script '#SBATCH --tokn=SEKRET' 'srun ./ring'; look -- sbatch job"),
    (2, "script '#SBATCH --export ALL, K=SEKRET' 'srun ./ring'; look -- sbatch job"),
    (2, "script 'srun ./ring'; look -- sbatch --tokn=SEKRET job SEKRET"),
    (0, "look -- sbatch -N2 --wrap 'K=SEKRET srun --mpi=pmix --export=ALL,K=SEKRET ./ring SEKRET'"),
    (0, "SRUN_EXPORT_ENV=ALL,K=SEKRET look -- srun -N2 --mpi=pmix ./ring"),
    (0, r#"look -- srun -N2 --mpi=pmix '--export=ALL,K="a,SEKRET"' ./ring"#),
    (2, "look -- srun --tokn=SEKRET ./ring"),
];

const PYTHON_AND_CONTAINERS: &[Row] = &[
    (2, r#"look -- $M python3 -c 'import absent; login("SEKRET")'"#),
    (2, r#"echo 'key = "SEKRET" )' >bad.py; look -- $M python3 bad.py SEKRET"#),
    (2, "look -- $M $APPTAINER exec --env K=SEKRET /opt/apps/image-openmpi-5 /absent SEKRET"),
    (0, "look -- $M $APPTAINER exec --env K=a,SEKRET /opt/apps/image-openmpi-5 /ring"),
    (3, "look -- $M $APPTAINER exec docker://u:SEKRET@localhost/x /absent"),
    (2, "look hosts.txt -- $TORCHRUN --nnodes 2 --rdzv-conf password=SEKRET --rdzv-id SEKRET absent.py --key SEKRET"),
];

/// Each `look` prints the preflight's status, and then every place that holds the secret.
const TOOLS: &str = r#"M='mpirun --hostfile hosts.txt --map-by node --bind-to none -n 2'
    APPTAINER=/opt/apps/apptainer/bin/apptainer TORCHRUN=/opt/apps/torch/bin/torchrun
    script() { printf '%s\n' '#!/bin/bash' "$@" >job; chmod +x job; }
    leaks() { grep -ro '.\{0,60\}SEKRET' out; rm -r out; mkdir out; }; mkdir out
    look() {
      clustercheck --skip pingpong --format json --save out/saved --state out/state "$@" &>out/json; status=$?
      clustercheck --skip pingpong --format html "$@" &>out/html
      for format in table junit nagios prometheus; do clustercheck report out/saved --format $format &>out/$format; done
      clustercheck --dry-run "$@" &>out/dry-run; clustercheck env "$@" &>out/env
      # A job that is started may print its own secrets.
      [ $status != 2 ] || clustercheck run --skip pingpong "$@" &>out/run
      echo $status $(leaks)
    }"#;

fn keeps_secrets(lab: Lab, rows: &[Row]) {
    let lines = String::from_iter(rows.iter().map(|(_, line)| format!("\n{line}")));
    let outcome = lab.nodes(2).run(&format!("{TOOLS}{lines}"));
    assert_eq!(outcome.stdout.lines().count(), rows.len(), "{outcome:#?}");
    let results = rows.iter().zip(outcome.stdout.lines());
    let wrong = Vec::from_iter(results.filter(|((status, _), said)| *said != status.to_string()));
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn no_secret_of_a_script_is_shown() {
    keeps_secrets(Lab::new("openmpi-4"), SCRIPTS);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn no_secret_of_a_launch_line_or_a_variable_is_shown() {
    keeps_secrets(Lab::new("openmpi-4"), LAUNCH_LINES);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn no_secret_of_a_request_to_slurm_is_shown() {
    keeps_secrets(Lab::new("openmpi-4").fault("slurm"), SLURM);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn no_secret_of_python_or_a_container_is_shown() {
    keeps_secrets(Lab::new("openmpi-5").beside_others(), PYTHON_AND_CONTAINERS);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn no_secret_of_a_running_job_is_shown() {
    let script = r#"
        cp $(dirname $(type -P mpirun))/../libexec/steps .
        HF_TOKEN=SEKRET $M -x K=SEKRET ./steps 20000 SEKRET &>log </dev/null & until [[ -e started ]]; do sleep 0.1; done
        ssh node2 pkill -STOP -x steps
        for format in table json html; do clustercheck why --format $format &>out/$format; echo $?; done; leaks"#;
    let outcome = Lab::new("openmpi-4").nodes(2).run(&format!("{TOOLS}{script}"));
    assert_eq!(outcome.stdout, "2\n2\n2\n", "{outcome:#?}");
}
