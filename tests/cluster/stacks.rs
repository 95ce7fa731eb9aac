//! `why --stacks` with the real eu-stack, gdb and py-spy.

use crate::lab::Lab;
use crate::why::says;

const STACKS: &str = r#"stacks() { clustercheck why --stacks --format json >why.json
        jq -r '.findings[1:][].summary' why.json; }
    "#;

fn without(node: &str, tool: &str) -> String {
    format!("on {node} 'mount --bind /dev/null /usr/bin/{tool}'")
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_odd_rank_of_a_deadlock_in_c_is_named_and_no_file_of_the_users_is_run() {
    let script = r#"echo 'shell touch ~/sprung' | tee .gdbinit ~/.gdbinit ~/.gdbearlyinit >steps-gdb.gdb
        mkdir bin; printf '#!/bin/sh\ntouch ~/sprung\n' | tee bin/gdb >bin/eu-stack; chmod +x bin/*; PATH=$PWD/bin:$PATH
        start 2 hunter2; sleep 1; stacks; jq -r '.findings[1] | .hosts[], .evidence[-1]' why.json
        grep -c hunter2 why.json; ls ~/sprung"#;
    let hidden = [without("node1", "eu-stack"), without("node2", "eu-stack"), without("node2", "gdb")];
    let expected = [
        "ranks 0,2 on node[1,3] wait in MPI_Barrier; rank 3 on node4 is in pause()",
        "no stack was taken of rank 1 on node2: there is no gdb, eu-stack or py-spy there",
        "node4",
        "rank 3 on node4 is in pause(), called from main()",
        "0",
    ];
    says(Lab::new("openmpi-4").setup(&hidden.join("\n")), &format!("{STACKS}{script}"), &expected);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_odd_rank_of_a_deadlock_in_python_is_named_with_its_line() {
    let script = r#"printf '%s\n' >dead.py 'from mpi4py import MPI' 'import time' \
            'def load(key): open("started", "w"); time.sleep(99)' 'MPI.COMM_WORLD.Barrier()' \
            'if MPI.COMM_WORLD.rank == 1: load("hunter2")' 'MPI.COMM_WORLD.Barrier()'
        $line -x LD_LIBRARY_PATH=/opt/mpi/$LAB_MPI/lib /opt/apps/venv/bin/python dead.py &>result </dev/null &
        until [[ -e started ]]; do sleep 0.1; done; sleep 1; stacks; jq -r '.findings[1].evidence[0]' why.json
        grep -c hunter2 why.json"#;
    let lab = Lab::new("openmpi-4").nodes(3).setup(r#"source "$HERE/../launches/helpers.sh"; on_every_path py-spy"#);
    let expected = [
        "ranks 0,2 on node[1,3] wait in MPI_Barrier; rank 1 on node2 is in load at dead.py:3",
        "ranks 0,2 on node[1,3] wait in MPI_Barrier, called from <module> at dead.py:6",
        "0",
    ];
    says(lab, &format!("{STACKS}{script}"), &expected);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_sound_job_has_the_right_result_after_ten_looks_and_one_that_is_killed() {
    let script = r#"touch hold; start 10; rank=$(pgrep -x steps)
        for _ in {1..10}; do stacks >&2; jq -r '.findings[1:][].code' why.json; done | uniq -c | xargs
        clustercheck why --stacks >&2 &
        while read -r tracer < <(awk '/^TracerPid/ { print $2 }' /proc/$rank/status) && ((tracer == 0)); do :; done
        kill -KILL $! $tracer && echo killed; rm hold; wait; grep total result"#;
    let lab = Lab::new("mpich-3").nodes(2).setup(&without("node1", "eu-stack"));
    says(lab, &format!("{STACKS}{script}"), &["10 hang.stacks", "killed", "total 20"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_host_that_forbids_ptrace_is_said_to() {
    // A container's filter of system calls does the same.
    let script = r#"gcc -o confined -x c - <<'END'
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(int count, char **words) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_ptrace, 0, 1),
      BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | 1), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules});
  return execvp(words[1], words + 1);
}
END
        start 20000; ./confined clustercheck why --stacks --format json | jq -r '.findings[-1] | .code, .summary'"#;
    says(
        Lab::new("mpich-3").nodes(2),
        script,
        &["hang.no-stacks", "no stack was taken of rank 0 on node1: ptrace is not allowed there"],
    );
}
