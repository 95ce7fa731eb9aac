//! Scripts, Python and containers: that nothing of the user's is run or stored, and that the cures work.
//! `tests/launches` has the verdicts.

use crate::lab::{Lab, in_repository, prints};
use crate::preflight::alarms;

const MPIRUN: &str = "mpirun --hostfile hosts.txt --map-by node --bind-to none -n 3";

/// One of `tests/launches/faults`.
pub fn launch(mpi: &str, name: &str) -> Lab {
    Lab::new(mpi)
        .nodes(3)
        .setup(&format!("source {}", in_repository(&format!("tests/launches/faults/{name}.sh")).display()))
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn nothing_of_the_users_is_run_submitted_or_stored() {
    let script = format!(
        r#"echo 'import os; os.mkdir("ran")' | tee app.py json.py ast.py >helper.py; echo 'import helper, mpi4py' >>app.py
        printf '%s\n' '#!/bin/bash' '#SBATCH -N 3 --comment=hunter2' 'export TOKEN=hunter2; mkdir ran' 'X=$(mkdir ran)' \
          'source $(./which.sh); KEY=hunter2 {MPIRUN} /opt/apps/conda-mpi/bin/python app.py --key hunter2' >run.sh; chmod +x run.sh
        printf '#!/bin/sh\nmkdir ran\nexec /ring hunter2\n' >inner.sh; chmod +x inner.sh; cp inner.sh which.sh
        check() {{ clustercheck --save s.json -- "$@" >>said; echo -n "$? "; grep -c hunter2 s.json; }}
        check ./run.sh; check sbatch run.sh; check {MPIRUN} /opt/apps/conda-mpi/bin/python app.py hunter2
        check {MPIRUN} /opt/apps/apptainer/bin/apptainer exec --env T=hunter2 /opt/apps/image-openmpi-5 ./inner.sh
        ls -d ran __pycache__ 2>/dev/null; squeue -h -t all; cat said >&2"#
    );
    let outcome = Lab::new("openmpi-5").beside_others().nodes(3).fault("slurm").run(&script);
    assert_eq!(outcome.stdout, "3 0\n3 0\n0 0\n0 0\n", "{outcome:#?}");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_advice_for_a_batch_script_stops_only_a_job_that_would_fail() {
    let script = r#"submit() {
          printf '#!/bin/bash -e\n#SBATCH -N 3\nP=$(./pmi)\nsrun --mpi=$P \\\n  ./ring >out\n' >job; printf '#!/bin/sh\necho %s\n' $1 >pmi; chmod +x pmi
          fix=$(clustercheck --format json -- sbatch job | jq -r '.findings[] | select(.code == "script.not-followed").fixes[0].description')
          sed -E "$(sed -E 's/on line ([0-9]+) of job, put `(.*)` in front of the launcher.*/\1s,^,\2 ,/' <<<"$fix")" job >checked
          sbatch -Q --wait -o log checked; echo "$? $(cat out 2>/dev/null)"
        }
        submit none; submit pmi2"#;
    let outcome = Lab::new("mpich-4").nodes(3).fault("slurm").run(script);
    assert_eq!(outcome.stdout, "2 \n0 ring ok: 3 ranks\n", "{outcome:#?}");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn windows_line_ends_hide_no_other_fault_of_a_script() {
    let script = r#"errors() {
          clustercheck --save s.json -- "$@" >&2
          clustercheck report s.json --format json | jq -r '[.findings[] | select(.severity == "error").code] | sort | join(" ")'
        }
        printf '#!/bin/sh\r\n#SBATCH -N 9\r\n#SBATCH -o logs/out\r\nsrun --mpi=pmi2 ./ring\r\n' >job; errors sbatch job
        sed -i 's/\r$//' job; errors sbatch job
        printf '#!/bin/sh\r\nsbatch job\r\n' >submit; errors ./submit
        clustercheck -- ./submit | grep -o '^  *sed .*\|^  *chmod .*' | tr -s ' '"#;
    let expected = [
        "paths.missing scheduler.request-refused script.windows-line-ends",
        "paths.missing scheduler.request-refused",
        "paths.denied paths.missing scheduler.request-refused script.windows-line-ends",
        r" sed -i 's/\r$//' ./submit",
        " chmod +x ./submit",
    ];
    prints(Lab::new("mpich-4").nodes(3).fault("slurm"), script, &expected);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_fixes_for_a_script_work_twice() {
    let script = format!(
        r#"printf '#!/bin/sh\r\n{MPIRUN} ./ring\r\n' >run.sh
        for _ in 1 2; do
          fix=$(clustercheck --format json -- ./run.sh | jq -r '.findings[0].fixes[0].command'); eval "$fix" && eval "$fix"
        done
        clustercheck -q -- ./run.sh && OMPI_MCA_mpi_yield_when_idle=1 ./run.sh"#
    );
    let outcome = Lab::new("openmpi-4").nodes(3).run(&script);
    assert_eq!(outcome.stdout, "ring ok: 3 ranks\n", "{outcome:#?}");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_script_that_cannot_be_followed_is_still_blocked_by_a_dead_host() {
    let script = format!(
        "printf '#!/bin/bash\\neval $(curl -s localhost)\\n{MPIRUN} solver\\n' >run.sh; clustercheck --format json -- bash run.sh"
    );
    let report = Lab::new("openmpi-4").nodes(3).fault("sshd-down").run(&script).report();
    assert_eq!(alarms(&report), ["ssh.refused node3", "paths.missing node1,node2", "script.not-followed"]);
    assert!(report.findings[1].inconclusive);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn env_hands_on_all_that_a_venv_needs() {
    let script = format!(
        r#"line="{MPIRUN} python3 ring.py"; eval "$(clustercheck env -- $line)"; echo $OMPI_MCA_mca_base_env_list
        OMPI_MCA_mpi_yield_when_idle=1 timeout 30 $line"#
    );
    let outcome = launch("openmpi-4", "venv-in-this-shell").run(&script);
    assert_eq!(outcome.stdout, "PATH;LD_LIBRARY_PATH\nring ok: 3 ranks\n", "{outcome:#?}");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_container_that_is_not_entered_is_unknown_and_its_hosts_are_checked() {
    let script =
        format!("clustercheck --format json -- {MPIRUN} /opt/apps/apptainer/bin/apptainer exec docker://debian ./ring");
    let report = Lab::new("openmpi-4").nodes(3).fault("sshd-down").run(&script).report();
    assert_eq!(alarms(&report), ["ssh.refused node3", "container.unchecked"]);
}
