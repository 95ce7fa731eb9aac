//! PyTorch, against the real `torchrun` and the real NCCL.

use crate::lab::{Lab, in_repository, prints};

const LINE: &str = "torchrun --nnodes 3 --rdzv-backend c10d --rdzv-endpoint node1:29500";
const NCCL: &str = r#"on node1 'echo export PYTHONPATH=/opt/apps/nccl >>/home/user/.bashrc'"#;

fn lab(case: &str) -> Lab {
    let case = in_repository(&format!("tests/launches/faults/torch-{case}.sh"));
    Lab::new("openmpi-4").nodes(3).setup(&format!("source {}", case.display()))
}

/// With two GPUs on each host, and a script that leaves the backend to PyTorch.
fn with_gpus(setup: &str) -> Lab {
    lab("healthy").setup(&format!("in_job any.py <<<'import torch'; for n in $(nodes); do gpus $n 2; done; {setup}"))
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_line_behind_pdsh_is_refused_and_a_script_may_rename_its_launcher() {
    let script = format!(
        r#"clustercheck hosts.txt -- pdsh -w ^hosts.txt 'cd job; {LINE} train.py' 2>&1 | grep -o 'hides how'; echo ${{PIPESTATUS[0]}}
        printf '#!/bin/bash\nexec -a job mpirun --hostfile hosts.txt -n 3 ./ring\n' >run.sh; chmod +x run.sh; judge -- ./run.sh"#
    );
    prints(lab("healthy"), &script, &["hides how", "3", "ready"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn an_option_with_no_value_is_one_finding_that_names_that_option() {
    let script = r#"errors() {
            clustercheck hosts.txt --format json -- torchrun "$@" train.py |
                jq -r '.findings[] | select(.severity == "error").summary'
        }
        errors --nnodes 3 --node-rank EACH --master_addr --master_port 29500
        errors --nnodes --rdzv-backend c10d --rdzv-endpoint node1:29500"#;
    prints(lab("healthy"), script, &["`--master_addr` has no value", "`--nnodes` has no value"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_settings_of_env_make_the_real_job_run() {
    for case in ["own-name-loopback", "interface-absent"] {
        let script = format!(
            "clustercheck env hosts.txt -- {LINE} train.py | tee -a ~/.bashrc
            LIMIT=100 JOB=\"pdsh -S -R ssh -w ^hosts.txt 'cd job; {LINE} train.py'\" real 100"
        );
        prints(lab(case), &script, &["export GLOO_SOCKET_IFNAME=eth0", "runs"]);
    }
    let script = format!("clustercheck env hosts.txt --flags -- {LINE} train.py");
    prints(lab("port-busy"), &script, &["--rdzv-endpoint=node1:29501"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_interface_is_the_one_that_the_real_nccl_takes() {
    let real = r#"real() { NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=ALL python -c 'import ctypes, glob
ctypes.CDLL(glob.glob("/opt/apps/nccl/nvidia/nccl/lib/libnccl.so.2")[0]).ncclGetUniqueId(ctypes.create_string_buffer(128))' |
            grep -oP 'Bootstrap ?: Using \K[^:]+' || echo none; }
        ours() { clustercheck --only torch --format json -- torchrun --standalone any.py |
            jq -r '.checks[] | select(.id == "torch").detail' | grep -oP 'NCCL on \K\S+' || echo none; }
        mkdir -p stub/torch/lib; touch stub/torch/{__init__.py,lib/libtorch_cuda.so}"#;
    // Each adds to the layout before it.
    let layouts = [
        ("", "", "eth0"),
        ("bridge docker0 172.17.0.1", "", "eth0"),
        ("", "docker", "docker0"),
        ("ip link set eth0 down", "", "docker0"),
        ("bridge br-7f 172.18.0.1", "", "br-7f"),
        ("ip link set eth0 up", "", "eth0"),
        ("bridge ib0 10.1.0.1; ip link set ib0-end down", "", "eth0"),
        ("bridge ibp5s0 10.2.0.1", "", "ibp5s0"),
        ("bridge eth01 10.3.0.1", "=eth01", "eth01"),
        ("", "ibp,eth", "eth0"),
        ("", "^lo,eth", "docker0"),
        ("", "^docker0", "lo"),
        ("", "=eth", "none"),
        ("", "bond0", "none"),
    ];
    let bridge = "bridge() { ip link add $1 up type veth peer $1-end; for i in $1-end; do ip link set $i addrgenmode none up; done
        ip addr add $2/24 dev $1; sleep 1.1; }";
    let ask = |(change, setting, _): &(&str, &str, &str)| {
        format!(
            "{change}\nexport NCCL_SOCKET_IFNAME='{setting}'; echo $(real) $(PYTHONPATH=stub ours) $(PYTHONPATH=/opt/apps/nccl ours)\n"
        )
    };
    let script =
        format!("PATH=/opt/apps/torch/bin:$PATH; {real}\n{bridge}\n{}", String::from_iter(layouts.iter().map(ask)));
    let outcome = with_gpus("").as_root().run(&script);
    // The real library, our model of it, and our question to it.
    let expected = String::from_iter(layouts.map(|(.., name)| format!("{name} {name} {name}\n")));
    assert_eq!(outcome.stdout, expected, "{}", outcome.stderr);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn what_nccl_needs_is_compared_across_the_hosts() {
    let script = format!(
        r#"check() {{ judge hosts.txt --skip pingpong -- $1 {LINE} $2 any.py; }}
        check '' '--nproc-per-node 2'; check '' '--nproc-per-node 4'; check CUDA_VISIBLE_DEVICES=0 '--nproc-per-node 2'
        check NCCL_SOCKET_IFNAME=ib0; NCCL_PROTO=Simple check
        echo NCCL_SOCKET_IFNAME=ib0 >~/.nccl.conf; check; clustercheck env hosts.txt -- {LINE} any.py"#
    );
    let expected = [
        "ready",
        "blocked torch.too-few-gpus",
        "blocked torch.too-few-gpus",
        "blocked iface.pinned-absent",
        "degraded torch.hosts-differ",
        "blocked iface.pinned-absent",
        "export NCCL_SOCKET_IFNAME==eth0",
    ];
    prints(with_gpus(NCCL), &script, &expected);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn other_launchers_give_their_hosts_and_stay_unknown_and_no_message_speaks_of_mpi() {
    let script = r#"mkdir bin; for name in deepspeed accelerate horovodrun; do printf '#!/opt/apps/torch/bin/python\n' >bin/$name; done
        chmod +x bin/*; sed -i 's/$/ slots=1/' hosts.txt
        judge --skip pingpong -- bin/deepspeed --hostfile hosts.txt --master_port 29501 train.py
        judge --skip pingpong -- bin/deepspeed --hostfile hosts.txt train.py
        judge hosts.txt --skip pingpong -- bin/accelerate launch --num_machines 3 --main_process_ip node1 train.py
        clustercheck --format json -- bin/horovodrun -np 3 -H node1:1,node2:1,node3:1 python train.py | jq -r '"\(.verdict) \(.hosts | length)"'
        judge -- torchrun --standalone train.py; judge -- torchrun --nnodes 2 --rdzv-backend c10d --rdzv-endpoint node1 train.py
        clustercheck hosts.txt -- torchrun --nnodes 3 --rdzv-backend c10d --rdzv-endpoint node1:29500 train.py | grep -ci mpi"#;
    let busy = "blocked torch.port-busy mpi.unknown-launch";
    prints(
        lab("port-busy"),
        script,
        &[
            "unknown mpi.unknown-launch",
            busy,
            "blocked torch.node-rank torch.port-busy",
            "unknown 3",
            "ready",
            "unknown torch.unchecked",
            "0",
        ],
    );
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn run_on_each_host_leaves_the_port_to_its_own_job() {
    let script = r#"cp $(type -P clustercheck) ~/clustercheck; printf 'node1\nnode2\n' >two.txt
        start() { timeout 100 ssh $1 "cd job; ~/clustercheck run --cure two.txt -- torchrun --nnodes 2 $2 train.py" &>$1.log; echo $?; }
        c10d='--rdzv-backend c10d --rdzv-endpoint node1:29500'
        start node1 "$c10d" & until ss -ltnp | grep -q ':29500 .*\(python\|torch\|pt_\)'; do sleep 0.1; done
        start node2 "$c10d"; wait; grep -h ^clustercheck: node?.log; rm node?.log
        start node2 '--master-addr node1 --node-rank 1' & until grep -qs ^clustercheck: node2.log; do sleep 0.1; done
        start node1 '--master-addr node1 --node-rank 0'; wait; grep -h ^clustercheck: node?.log"#;
    prints(lab("healthy"), script, &["0", "0", "clustercheck: ready", "clustercheck: ready"].repeat(2));
    let script = format!("timeout 60 clustercheck run hosts.txt -- {LINE} train.py 2>&1 | grep -o '^error[^:]*'");
    prints(lab("port-busy"), &script, &["error[torch.port-busy]"]);
}
