//! RDMA as far as the lab can show it, with ports that are only files. `tests/rack` sends real messages.

use crate::lab::{Lab, prints};

/// An active InfiniBand port on every node, laid out as the kernel would.
pub const INFINIBAND: &str = r#"everywhere 'mkdir /run/class; for c in /sys/class/*; do mkdir /run/class/${c##*/}; done
    for i in /sys/class/net/*; do ln -s $(readlink -f $i) /run/class/net/; done
    port=/run/class/infiniband/mlx5_0/ports/1; mkdir -p $port; echo "4: ACTIVE" >$port/state; echo "5: LinkUp" >$port/phys_state
    echo "100 Gb/sec (4X EDR)" >$port/rate; mount --bind /run/class /sys/class'"#;

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_port_without_libibverbs_and_a_library_that_hangs_are_named_and_leave_nothing() {
    let script = r#"judge hosts.txt --only fabric --mpi mpich-ucx
        for host in node2 node3; do ssh $host 'pgrep -f clustercheck[-]verbs; ls -A /tmp /dev/shm' | grep clustercheck; done"#;
    let hidden = "on node2 'mount --bind /dev/null $(readlink -f /usr/lib/*/libibverbs.so.1)'";
    let stuck = "on node3 'mkfifo /run/stuck; mount --bind /run/stuck $(readlink -f /usr/lib/*/libibverbs.so.1)'";
    let lab = Lab::new("openmpi-4").nodes(3).setup(INFINIBAND).setup(hidden).setup(stuck).limit(60);
    let outcome = lab.run(&format!(
        "judge() {{ clustercheck --format json \"$@\" | jq -r '.findings[] | .code + \" \" + .hosts[0]'; }}\n{script}"
    ));
    assert_eq!(
        outcome.stdout, "fabric.unchecked node3\nfabric.no-library node2\nfabric.device-unusable node1\n",
        "{outcome:?}"
    );
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_fabric_that_cannot_be_exercised_is_unknown_and_ethernet_is_not_blamed() {
    // A real MPI crashes on a port that is only files, so this is about the prediction.
    let efa = INFINIBAND.replace("mlx5_0", "efa_0");
    let lab = Lab::new("intel-2018").nodes(3).setup(&efa).fault("docker-bridge");
    let script = "judge hosts.txt --skip pingpong,system,launch -- ./ring; I_MPI_FABRICS=shm:tcp judge hosts.txt --skip pingpong,launch -- ./ring";
    prints(lab, script, &["unknown iface.fabric-not-exercised", "ready"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_helper_runs_under_a_far_older_c_library() {
    let script = r#"old=$(dirname /opt/glibc-2.17/*/sysroot/lib64/libc.so.6)
        printf 'void _exit(int); void _start(void) { _exit(0); }' >true.c
        gcc -nostdlib -o true true.c $old/libc.so.6 -Wl,--dynamic-linker=$old/ld-linux-x86-64.so.2,--disable-new-dtags,-rpath,$old
        mount --bind true /usr/bin/true
        su user -c "$(type -P clustercheck) hosts.txt --only fabric --mpi mpich-ucx --format json" | jq -r '.findings[0].evidence[0]'"#;
    let outcome = Lab::new("openmpi-4").nodes(2).setup(INFINIBAND).as_root().run(script);
    // It is the helper that reports this, of today's libibverbs.
    assert!(outcome.stdout.contains("version `GLIBC_2."), "{outcome:?}");
}
