//! The rehearsal, under real launchers and with real MPI libraries.

use crate::cores::together;
use crate::lab::{Lab, MPIS, prints};

/// `line` is this MPI's launch line, and `left` prints what the nodes hold that they did not at the start.
const TOOLS: &str = r#"case $LAB_MPI in openmpi*) line='mpirun --hostfile hosts.txt --map-by node --bind-to none';; *) line='mpirun -f hosts.txt -ppn 1';; esac
    line="$line -n $(wc -l <hosts.txt)"; prefix=$(dirname $(type -P mpirun))/..
    row() { clustercheck --format json "$@" | jq -r '.verdict + ": " + (.checks[] | select(.id == "launch").detail)'; }
    first() { clustercheck --format json "$@" | jq -r '[.verdict, .findings[0].code, .findings[0].hosts[]] | join(" ")'; }
    traces() { for node in $(<hosts.txt); do
        ssh $node 'find /tmp /var/tmp /dev/shm -mindepth 1 -user user; ps -u user -o stat=,comm= | grep -v ^Z | cut -c6- | grep -vxE "sshd?|ps|grep|bash|sed|cut|sort|comm|salloc|sleep"' | sed "s/^/$node: /"
        done | sort; }
    before=$(traces)
    left() { for i in $(seq 50); do new=$(comm -13 <(echo "$before") <(traces)); [[ -n $new ]] || break; sleep 0.2; done; echo "left:$new"; }
    "#;

/// The ranks on node2 and node3 start, and then cannot reach each other. Slurm's own ports stay open.
const DROPPED: &str = r#"on node3 'nft "add table inet f; add chain inet f o { type filter hook output priority 0; }
    add rule inet f o ip daddr 10.77.0.2 meta skuid 2000 drop"'"#;

#[track_caller]
fn says(lab: Lab, script: &str, expected: &[&str]) {
    prints(lab.nodes(3), &format!("{TOOLS}{script}"), expected);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn every_mpi_is_rehearsed_with_no_compiler_and_leaves_nothing() {
    let passed = "ready: mpirun started 3 ranks on 3 hosts, and every pair exchanged messages";
    together(MPIS, |mpi| {
        let lab = Lab::new(mpi).setup("everywhere 'mount --bind /dev/null $(readlink -f /usr/bin/cc)'");
        says(lab, "row -- $line ./ring; row hosts.txt -- ./ring; left", &[passed, passed, "left:"]);
    });
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_fault_that_no_model_has_is_found_with_its_host() {
    let lab = Lab::new("openmpi-4").setup("on node3 ': >$PREFIX/lib/openmpi/mca_pml_ob1.so'");
    let script =
        "first -- $line ./ring; real; clustercheck --skip launch -- $line ./ring | tail -n 1 | cut -d'(' -f1; left";
    let predicted = "ready: nothing wrong found; left out: launch, so this is a prediction ";
    says(lab, script, &["blocked paths.library-missing node3", "fails", predicted, "left:"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_rank_behind_a_wrapper_keeps_what_its_launcher_gave_it() {
    let script = r#"printf '#!/bin/sh\nexport GPU=$PMI_RANK\nexec "$@"\n' >bind; chmod +x bind
        gcc -w -x c -o profiler - <<<'int execv(); int main(int n, char **w) { return execv(w[1], w + 1); }'
        row -- $line ./bind ./ring; row -- $line ./profiler ./ring"#;
    let passed = "ready: mpirun started 3 ranks on 3 hosts, and every pair exchanged messages";
    together(["openmpi-4", "mpich-4"], |mpi| says(Lab::new(mpi), script, &[passed, passed]));
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn what_would_stop_a_rank_before_its_program_is_found() {
    let script = r#"with() { printf '#!/bin/bash\n%s\n' "$1" >w; chmod +x w; judge -- $line ./w ./ring; }
        judge -- $line THREADS=1 ./ring; judge -- $line env THREADS=1 ./ring; judge hosts.txt -- THREADS=1 ./ring
        with 'exec "$@" >logs/$PMI_RANK'; with 'mkdir -p logs; exec "$@" >logs/$PMI_RANK'
        with 'exec taskset -c $((PMI_RANK * 4000)) "$@"'; with 'exec taskset -c 0 "$@"'; ls -d logs"#;
    let (ready, failed) = ("ready", "blocked launch.failed");
    says(Lab::new("mpich-3"), script, &["blocked paths.missing", ready, ready, failed, ready, failed, ready]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn every_network_that_the_ranks_use_gets_a_jumbo_frame() {
    let lossy = "everywhere 'ip link set eth1 mtu 9000'; ip link set 3-eth1 mtu 1500";
    let lab = Lab::new("openmpi-4").fault("two-good-networks").setup(lossy);
    says(lab, "first --only launch -- $line ./ring | cut -d' ' -f1", &["blocked"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_package_is_really_imported() {
    let lab = Lab::new("openmpi-5")
        .setup("on node2 ': >$(echo /opt/apps/conda-mpi/lib/python3.12/lib-dynload/_sqlite3*.so)'");
    let script =
        "export PATH=/opt/apps/conda-mpi/bin:$PATH; printf 'import sqlite3\\nfrom mpi4py import MPI\\n' >app.py
        first -- /opt/apps/conda-mpi/bin/$line /opt/apps/conda-mpi/bin/python app.py";
    says(lab, script, &["blocked python.import-fails node2"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_program_with_no_mpi_or_a_hidden_one_is_told_apart() {
    let script = r#"gcc -x c -o serial - <<<'int main(void) { return 0; }'; judge -- $line ./serial
        gcc -x c -o farm - <<<'char *getenv(const char *); int main(void) { return !getenv("PMI_RANK"); }'; judge -- $line ./farm
        gcc -static -x c -o static - <<<'int MPI_Init(void) { return 0; } int main(void) { return MPI_Init(); }'; judge -- $line ./static"#;
    says(Lab::new("mpich-3"), script, &["degraded mpi.lone-copies", "ready", "unknown launch.unchecked"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_crash_gets_a_second_try_and_a_stall_is_unknown_and_swept_up() {
    // This login fails, or hangs, only for the launcher's daemon.
    let script = r#"printf '#!/bin/sh\ncase "$*" in *node3*proxy*) eval "$(cat ~/fault)" ;; esac\nexec ssh "$@"\n' >login; chmod +x login
        with() { echo "$1" >~/fault; first --save ~/saved -- $line -launcher ssh -launcher-exec $PWD/login ./ring; }
        with ': >~/fault; kill -9 $PPID; exit 1'; jq -r 'select(.rehearsal.seen.seconds > 1) | "it paused"' ~/saved
        with 'kill -9 $PPID; exit 1' | cut -d' ' -f1,2
        with 'exec tail -f /dev/null'; left"#;
    let expected =
        ["ready launch.second-try", "it paused", "blocked launch.failed", "unknown launch.stalled node3", "left:"];
    says(Lab::new("mpich-3"), script, &expected);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_slow_start_that_makes_progress_is_waited_for() {
    let script = r#"printf '#!/bin/sh\ncase "$*" in *proxy*) for i in $(seq 20); do sleep 0.5; done ;; esac\nexec ssh "$@"\n' >login
        chmod +x login; judge -- $line -launcher ssh -launcher-exec $PWD/login ./ring"#;
    says(Lab::new("mpich-3"), script, &["ready"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn nothing_is_left_of_a_stalled_rehearsal_even_after_kill_9() {
    let script = r#"kill_in_rehearsal() { clustercheck "$@" >&2 &
            until ssh node2 "pgrep -f '[s]tand-in' >/dev/null"; do sleep 0.05; done; sleep 0.5; kill -9 $!; wait; }
        first -- $launch ./ring | cut -d' ' -f1; left; kill_in_rehearsal -- $launch ./ring; left"#;
    let cases =
        [("openmpi-4", "mpirun --hostfile slots.txt --bind-to none"), ("mpich-4", "mpirun -f hosts.txt -ppn 2 -n 6")];
    together(cases, |(mpi, launch)| {
        let script = format!("sed 's/$/ slots=2/' hosts.txt >slots.txt; launch='{launch}'; {script}");
        says(Lab::new(mpi).setup(DROPPED), &script, &["blocked", "left:", "left:"]);
    });
    let in_job = format!(
        "{TOOLS}export SLURM_PMIX_DIRECT_CONN=false; launch='srun --mpi=pmix -O -n 6'; {script}; squeue -h --steps"
    );
    let in_job = format!("salloc -Q -N 3 bash -c {}", clustercheck::testing::text::quote(&in_job));
    prints(Lab::new("openmpi-4").nodes(3).fault("slurm").setup(DROPPED), &in_job, &["blocked", "left:", "left:"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_refused_login_is_not_made_again() {
    let lab = Lab::new("mpich-3").setup(
        "sshd_set node3 'AllowUsers root'; sshd_stop node3; on node3 '/usr/sbin/sshd -E /home/sshd.log; \
         chmod 644 /home/sshd.log'",
    );
    let script = "tries() { grep -c 'not allowed' /home/sshd.log; }; clustercheck hosts.txt >&2; once=$(tries)
        clustercheck -- mpirun -f hosts.txt ./ring >&2; clustercheck trial hosts.txt >&2; echo $(($(tries) / once))";
    prints(lab.nodes(3), script, &["3"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_pmi_that_works_is_found_and_a_sites_launcher_gets_a_verdict() {
    let lab = Lab::new("mpich-4").fault("slurm").setup(
        r#"on node1 'install -m 755 /dev/stdin /opt/local/bin/ibrun' <<<$'#!/bin/sh\nexec srun --mpi=${PMI:-pmi2} $*'"#,
    );
    let script = r#"export -f judge; salloc -Q -N 3 bash -c 'judge -- srun ./ring; clustercheck env -- srun ./ring
            judge -- ibrun ./ring; PMI=none judge -- ibrun ./ring
            gcc -x c -o starter - <<<"int execvp(); int main(int n, char **w) { w[0] = \"ibrun\"; return execvp(w[0], w); }"
            judge -- ./starter ./ring | cut -d" " -f1; clustercheck trial --format json -- ./starter ./ring | jq -r .messages.result'
        judge -- ibrun ./ring; squeue -h"#;
    let expected = [
        "blocked placement.no-pmi",
        "export SLURM_MPI_TYPE=pmi2",
        "ready",
        "blocked mpi.wrong-library",
        "unknown",
        "passed",
        "unknown mpi.unknown-launch",
    ];
    prints(lab.nodes(3), script, &expected);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_large_job_talks_to_a_few_peers_and_says_so() {
    let script = "row -- mpirun -f hosts.txt -ppn 22 -n 66 ./ring | cut -d: -f2";
    says(
        Lab::new("mpich-3").alone(),
        script,
        &[" mpirun started 66 ranks on 3 hosts, and each exchanged messages with a few others"],
    );
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_launcher_uses_the_logins_of_the_survey_unless_its_own_would_differ() {
    let counted =
        r#"sshd_stop node2; on node2 'touch /home/logins; chmod 644 /home/logins; /usr/sbin/sshd -E /home/logins'"#;
    let script = r#"logins() { local before=$(grep -c Accepted /home/logins)
          clustercheck -- mpirun --hostfile hosts.txt --map-by node -n 2 ./ring >&2; echo $? $(($(grep -c Accepted /home/logins) - before)); }
        logins; echo 'ForwardAgent yes' >~/.ssh/config; logins; sleep 1; pgrep -c -x ssh; ls /tmp | grep -c clustercheck-"#;
    crate::lab::prints(Lab::new("openmpi-4").nodes(2).setup(counted), script, &["0 1", "0 2", "0", "0"]);
}
