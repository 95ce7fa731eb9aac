//! `why` on real running jobs.

use crate::cores::together;
use crate::lab::{Lab, MPIS, prints};

/// `start ARGS` runs `steps` on every host, and `why` prints the verdict, and the first finding with its hosts.
/// A job that is looked at must not end by itself meanwhile: it has 20000 steps, or is held.
pub const TOOLS: &str = r#"cp $(dirname $(type -P mpirun))/../libexec/steps .; export OMPI_MCA_mpi_yield_when_idle=1
    case $LAB_MPI in openmpi*) line='mpirun --hostfile hosts.txt --map-by node --bind-to none';; *) line='mpirun -f hosts.txt -ppn 1';; esac
    line="$line -n $(wc -l <hosts.txt)"
    start() { rm -f started; $line ./steps "$@" >result 2>&1 </dev/null & until [[ -e started ]]; do sleep 0.1; done; }
    why() { clustercheck why --format json "$@" | tee why.json | jq -r '[.verdict, .findings[0].code, .findings[0].hosts[]] | join(" ")'; }
    answers() { ssh node3 'sleep 0.5; grep -o "packets [0-9]*" /tmp/answers'; }
    "#;
const PROGRESS: &str = "ready hang.makes-progress";

pub fn says(lab: Lab, script: &str, expected: &[&str]) {
    prints(lab, &format!("{TOOLS}{script}"), expected);
}

/// Only a listener on this port of node3 would answer a call with SYN and ACK. `answers` prints how often one has.
fn count_answers(port: u16) -> String {
    format!(
        r#"on node3 'nft "add table inet w; add chain inet w o {{ type filter hook output priority 0; }}
        add rule inet w o tcp sport {port} tcp flags & (syn | ack) == syn | ack counter"
        (while sleep 0.2; do nft list table inet w >/tmp/next; mv /tmp/next /tmp/answers; done) &>/dev/null &'"#
    )
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_healthy_job_is_called_so_and_finishes_with_the_right_result() {
    together(MPIS, |mpi| {
        says(
            Lab::new(mpi).nodes(3),
            "touch hold; start 10; why; rm hold; wait; grep total result",
            &[PROGRESS, "total 30"],
        );
    });
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_stopped_rank_is_named_and_its_fix_lets_the_job_finish() {
    let script = r#"touch hold; start 40; ssh node3 pkill -STOP -x steps; rm hold; why
        ssh node3 "$(jq -r '.findings[0].fixes[0].command' why.json)"; wait; grep total result"#;
    says(Lab::new("mpich-3"), script, &["blocked hang.stopped node3", "total 160"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_firewall_that_is_raised_in_mid_run_is_named() {
    let raise = r#"on node2 '(until [ -e /home/user/job/started ]; do sleep 0.1; done
        nft "add table inet f; add chain inet f i { type filter hook input priority 0; }
        add rule inet f i iif lo accept; add rule inet f i tcp dport != 22 drop"; touch /home/user/job/raised) &>/dev/null &'"#;
    let script = "start 20000; until [[ -e raised ]]; do sleep 0.1; done; sleep 4; why; grep -c 'never acknowledged' why.json >&2 && echo live";
    says(Lab::new("openmpi-4").setup(raise), script, &["blocked ports.dropped node2", "live"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_deadlock_blames_no_host_and_points_at_the_odd_rank_and_leaks_nothing() {
    let script = r#"export SECRET=hunter2 OMPI_MCA_btl_tcp_port_min_v4=20000 OMPI_MCA_btl_tcp_port_range_v4=1
        line="$line -x SECRET -x TOKEN=hunter2"; start 2 hunter2; sleep 2; why; grep -c hunter2 why.json
        jq -r '.findings[0].evidence[-1]' why.json"#;
    let expected = ["unknown hang.in-program", "0", "so look first at rank 2 on node3, unlike the rest"];
    says(Lab::new("openmpi-4").nodes(3), script, &expected);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_preflight_names_what_the_sockets_do_not_show() {
    let script = "LIMIT=60 job &>/dev/null & until pgrep -x ring >&2; do sleep 0.1; done
        sleep 3; why; grep -c SYN-SENT why.json";
    says(
        Lab::new("openmpi-4").nodes(3).fault("docker-bridge"),
        script,
        &["blocked iface.shared-address node1 node2 node3", "0"],
    );
    says(Lab::new("mpich-3").nodes(3).fault("firewall-drops"), script, &["blocked ports.dropped node3", "1"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_job_is_found_from_another_host_and_told_from_the_users_others() {
    let script = r#"clustercheck why 2>&1 | grep -o 'no mpirun'
        start 20000; first=$!; ssh node2 pkill -STOP -x steps; start 20000; second=$!
        clustercheck why 2>&1 | grep -o 'several jobs'; why --pid $first; why --pid $second
        clustercheck why --pid 1 2>&1 | grep -o 'another user'
        ssh node2 pkill -CONT -x steps; kill $first; wait $first; cp $(type -P clustercheck) .
        ssh node3 'cd job; ./clustercheck why hosts.txt --format json' | jq -r '.findings[0].code, .launch_host'"#;
    let expected = [
        "no mpirun",
        "several jobs",
        "blocked hang.stopped node2",
        PROGRESS,
        "another user",
        "hang.makes-progress",
        "node1",
    ];
    says(Lab::new("mpich-3").nodes(3), script, &expected);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn an_srun_that_made_its_own_allocation_is_followed_to_its_hosts() {
    let script = "line='srun --mpi=pmi2 -w node[2-3] -n 2'; start 20000; why; ssh node3 pkill -STOP -x steps; why";
    says(Lab::new("mpich-3").nodes(3).fault("slurm"), script, &[PROGRESS, "blocked hang.stopped node3"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_batch_job_is_found_by_its_number() {
    let script = r#"touch hold; id=$(sbatch --parsable -w node[2-3] -n 2 -o result --wrap 'srun --mpi=pmi2 ./steps 10')
        until [[ -e started ]]; do sleep 0.1; done; why --job $id
        cp $(type -P clustercheck) .; ssh node3 job/clustercheck why --format json | jq -r .findings[0].code
        rm hold; until grep total result; do sleep 0.5; done"#;
    says(Lab::new("mpich-3").nodes(3).fault("slurm"), script, &[PROGRESS, "hang.makes-progress", "total 20"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_rank_that_has_gone_and_a_host_that_cannot_be_seen_are_said_to_be_so() {
    let script = r#"mpirun --hostfile hosts.txt --map-by node -n 3 \
            sh -c 'touch up.$OMPI_COMM_WORLD_RANK; [ $OMPI_COMM_WORLD_RANK = 0 ] || exec sleep 600' &>/dev/null &
        until [[ -e up.0 && -e up.1 && -e up.2 ]]; do sleep 0.1; done
        sleep 3; why; kill $!; wait; start 20000; echo '[ $HOSTNAME != node3 ] || exit' >>~/.bashrc
        why; jq -r '.findings[1].code' why.json"#;
    says(
        Lab::new("openmpi-4").nodes(3),
        script,
        &["unknown hang.rank-gone node1", "unknown hang.makes-progress", "hang.unchecked"],
    );
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_port_that_a_rank_has_yet_to_open_is_left_free() {
    let script = "export OMPI_MCA_btl_tcp_port_min_v4=20000 OMPI_MCA_btl_tcp_port_range_v4=1
        $line sh -c 'touch up.$HOSTNAME$$; until [ -e go ]; do sleep 5; done; exec ./steps 5' >result 2>&1 </dev/null &
        until (($(ls | grep -c ^up) == 3)); do sleep 0.1; done
        why; answers; touch go; wait; grep total result";
    says(
        Lab::new("openmpi-4").nodes(3).setup(&count_answers(20000)),
        script,
        &["unknown hang.in-program", "packets 0", "total 15"],
    );
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_torchrun_that_was_never_started_on_a_host_is_named_and_nobody_stands_in_for_it() {
    let case = crate::lab::in_repository("tests/launches/faults/torch-healthy.sh");
    let script = "pdsh -R ssh -w node1,node2 'cd job; torchrun --nnodes 3 --rdzv-backend c10d --rdzv-endpoint node3 train.py' &>/dev/null &
        sleep 18; clustercheck why | grep -o 'no other host was looked at\\|why HOSTFILE'
        why hosts.txt; grep -o 'never started there' why.json
        answers";
    says(
        Lab::new("openmpi-4").nodes(3).setup(&format!("source {}", case.display())).setup(&count_answers(29400)),
        script,
        &[
            "no other host was looked at",
            "why HOSTFILE",
            "unknown hang.not-started node3",
            "never started there",
            "packets 0",
        ],
    );
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_fault_that_outlives_its_job_is_reported_with_the_jobs_absence() {
    let script = "salloc -Q -N 2 clustercheck why 2>&1 | grep -o 'error: no mpirun'; why hosts.txt; grep -c 'just ended' why.json";
    let lab = Lab::new("openmpi-4").nodes(3).fault("slurm").fault("firewall-drops");
    says(lab, script, &["error: no mpirun", "blocked ports.dropped node3", "1"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_rank_that_has_ended_is_explained_by_what_it_printed() {
    let script = r#"PATH=/opt/apps/venv/bin:$PATH
        $line sh -c '[ $PMI_RANK = 1 ] && exec python -c "import nothing"; exec ./steps 9' &>log &
        until grep -q nothing log; do sleep 0.1; done; sleep 0.5; why"#;
    says(Lab::new("mpich-3").nodes(2), script, &["unknown python.module-missing node2"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_hostfile_that_has_changed_since_the_start_is_not_trusted() {
    let script = r#"line=${line/%3/2}; start 20000; sleep 1.5; printf 'node1\nnode3\n' >hosts.txt; why
        jq -r '.findings[1].code' why.json; rm hosts.txt; ssh node2 pkill -STOP -x steps; why"#;
    together(["openmpi-4", "mpich-3"], |mpi| {
        says(Lab::new(mpi).nodes(3), script, &[PROGRESS, "hang.hostfile-changed", "blocked hang.stopped node2"]);
    });
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_step_that_waits_for_another_is_named_and_no_host_is_blamed() {
    let script = r#"waits() { until scontrol show steps | grep -q PENDING; do sleep 0.1; done; why; }
        export -f why waits
        salloc -Q -N 2 -n 2 srun -N 1 -n 1 -w node1 bash -c 'srun -N 2 -n 2 true & waits; kill $!'
        id=$(sbatch --parsable -N 2 -n 2 -w node[2-3] --wrap 'srun sleep 99 & sleep 1; srun true')
        until scontrol show steps $id | grep -q PENDING; do sleep 0.1; done; why --job $id >&2
        jq -r '.verdict, ([.findings[] | .code, .hosts[]] | sort | join(" "))' why.json"#;
    let expected = ["blocked scheduler.step-failed", "unknown", "hang.in-program scheduler.step-failed"];
    says(Lab::new("mpich-3").nodes(3).fault("slurm"), script, &expected);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_batch_job_of_pytorch_is_one_job_from_any_host() {
    let script = r#"cp $(type -P clustercheck) .; PATH=/opt/apps/torch/bin:$PATH
        printf '%s\n' 'import time, torch.distributed as d' 'd.init_process_group("gloo"); d.barrier()' \
            'open("started", "w"); time.sleep(99) if d.get_rank() else d.barrier()' >dead.py
        T='torchrun --nnodes 2 --master-addr node2 --master-port 29500'
        submit() { scancel --me; rm -f started; id=$(sbatch --parsable -N 2 -w node[2-3] --wrap "$1")
            until eval "$2"; do sleep 0.2; done; }
        running() { ssh node3 pgrep -f '^[^\ ]*python.*torchrun' >/dev/null; }
        submit "srun bash -c '$T --node-rank \$SLURM_NODEID dead.py'" '[[ -e started ]]'; sleep 2; why --job $id
        ssh node3 'job/clustercheck why --format json' | jq -r '.findings[].code'
        submit "srun -N1 -n1 -w node2 $T --node-rank 0 dead.py & srun -N1 -n1 -w node3 $T --node-rank 0 dead.py" \
            '[[ $(squeue -hs -j $id | wc -l) == 3 ]] && running'; why --job $id
        submit 'RANK=0 WORLD_SIZE=2 MASTER_ADDR=node2 MASTER_PORT=29501 python dead.py' \
            'ssh node2 ss -ltn | grep -q :29501'; why --job $id"#;
    let expected = ["unknown hang.in-program", "hang.in-program", "blocked torch.node-rank", "unknown hang.in-program"];
    says(Lab::new("openmpi-4").nodes(3).fault("slurm"), script, &expected);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn root_looks_at_a_users_job_as_that_user() {
    // The launcher's ssh command is the one file of the user's that a check runs.
    let script = r#"chown user steps; export HOME=/home/user
        printf '%s\n' >via '#!/bin/sh' 'echo $(id -u) $(id -G) $ROOTS_SECRET $(readlink /proc/self/fd/9) >>/tmp/ran' \
            'exec ssh "$@"'
        chmod +x via; echo staff2:x:2001:user >>/etc/group; as_user='setpriv --reuid 2000 --regid 2000 --clear-groups'
        line="$as_user mpirun -f hosts.txt -launcher-exec $PWD/via -n 2"; start 20000; rm /tmp/ran
        ROOTS_SECRET=x HOME=/root why 9</etc/shadow; sort -u /tmp/ran; jq -r .user why.json; kill $!; wait; rm started
        id=$($as_user sbatch --parsable -N 2 -n 2 --wrap 'srun --mpi=pmi2 ./steps 20000')
        until [[ -e started ]]; do sleep 0.1; done; HOME=/root why --job $id; jq -r .user why.json"#;
    let start = "cd /home/user/job; LAB_MPI=mpich-3; PATH=/opt/local/bin:/opt/mpi/mpich-3/bin:$PATH";
    let lab = Lab::new("mpich-3").nodes(2).fault("slurm").as_root();
    prints(lab, &format!("{start}\n{TOOLS}{script}"), &[PROGRESS, "2000 2000 2001", "user", PROGRESS, "user"]);
}
