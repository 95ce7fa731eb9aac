//! One node is set up unlike the others, with the real job as the judge.

use clustercheck::testing::Verdict;

use crate::lab::Lab;
use crate::preflight::{PREFLIGHT, alarms};

const DROP_LOOPBACK: &str = r#"nft "add table inet f; add chain inet f i { type filter hook input priority 0; policy drop; };
    add rule inet f i iifname eth0 accept""#;

/// A line that every login to node2 runs.
fn at_login(line: &str) -> String {
    format!("on node2 \"echo '{line}' >/etc/bash.bashrc\"")
}

fn as_root(line: &str) -> String {
    format!("on node2 '{line}'")
}

fn assert_stops_the_job(mpi: &str, setup: &str, code: &str) {
    let lab = Lab::new(mpi).beside_others().nodes(2).setup(setup);
    let report = lab.run(&format!("{PREFLIGHT}; ! LIMIT=3 job >&2 || echo the job runs")).report();
    assert_eq!((report.verdict, alarms(&report)), (Verdict::Blocked, vec![format!("{code} node2")]), "{setup}");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn what_its_logins_run() {
    for (mpi, line, code) in [
        ("openmpi-4", "ulimit -f 100", "system.tight-limit"),
        ("openmpi-4", "umask 177", "system.tight-limit"),
        ("mpich-4", "ulimit -f 1000", "system.tight-limit"),
        ("intel-2018", "ulimit -s 512", "system.tight-limit"),
        ("openmpi-5", "ulimit -v 80000", "system.tight-limit"),
        ("openmpi-4", "export LD_LIBRARY_PATH=/opt/mpi/openmpi-4.0/lib", "mpi.version-differs"),
        ("openmpi-5", "set -u", "ssh.startup-fails"),
        ("mpich-3", "exec tcsh", "ssh.startup-fails"),
    ] {
        assert_stops_the_job(mpi, &at_login(line), code);
    }
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn its_files_and_kernel() {
    for (mpi, line, code) in [
        ("openmpi-4", "install -d -m 700 /tmp/ompi.node2.2000", "system.tmp-unusable"),
        ("openmpi-4", "rm $PREFIX/lib/openmpi/mca_btl_tcp.so", "mpi.build-differs"),
        ("openmpi-4", "ip link set lo down", "iface.no-loopback"),
        ("openmpi-4", DROP_LOOPBACK, "ports.loopback-blocked"),
        ("openmpi-4", r#"sysctl -qw net.ipv4.ip_local_port_range="40000 40002""#, "ports.range-too-small"),
        ("intel", "chmod 700 $PREFIX/bin/hydra_pmi_proxy", "mpi.build-differs"),
        ("mpich-3", ": >$PREFIX/lib/libmpi.so.12", "paths.library-missing"),
        ("mpich-4", "mount -t tmpfs none /sys", "system.no-sysfs"),
    ] {
        assert_stops_the_job(mpi, &as_root(line), code);
    }
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn what_libfabrics_sockets_provider_needs_of_it() {
    let over_libfabric = "on node1 'echo export MPIR_CVAR_CH4_NETMOD=ofi >>/home/user/.bashrc'";
    for (setup, code) in
        [(at_login("ulimit -n 20"), "system.open-files"), (as_root(DROP_LOOPBACK), "ports.loopback-blocked")]
    {
        assert_stops_the_job("mpich-4", &format!("{over_libfabric}; {setup}"), code);
    }
}

/// Called by its full path, Open MPI has each login run shell code of its own.
#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn its_login_shell() {
    let script = r#"line="$(type -P mpirun) -H node1,node2 ./ring"
        judge() {
            clustercheck --skip pingpong --format json -- $line | jq -j '.verdict, " ", .findings[0].code // "-", " "'
            timeout -k 1 20 $line 2>&1 | grep -ac 'ring ok'
        }
        judge; eval "$(clustercheck env -- $line)"; judge"#;
    let tcsh_on = |node: &str| format!("on {node} 'usermod -s /bin/tcsh user'");
    let (blocked, ready) = ("blocked ssh.startup-fails 0\n", "ready - 1\n");
    for (mpi, setup, expected) in [
        ("openmpi-4", tcsh_on("node1"), [blocked, ready]),
        ("openmpi-4", tcsh_on("node2"), [blocked, ready]),
        ("openmpi-4", format!("{}; {}", tcsh_on("node1"), tcsh_on("node2")), [ready, ready]),
        ("openmpi-4", at_login("set -u"), [ready, ready]),
        ("openmpi-4.0", at_login("set -u"), [blocked, blocked]),
    ] {
        let outcome = Lab::new(mpi).nodes(2).setup(&setup).run(script);
        assert_eq!(outcome.stdout, expected.concat(), "{mpi}, {setup}: {outcome:?}");
    }
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn open_mpi_has_an_account_with_sh_run_its_profile() {
    let lab = Lab::new("openmpi-4").beside_others().nodes(2).setup("everywhere 'usermod -s /bin/sh user'");
    let script = r#"judge() { clustercheck hosts.txt --only mpi --format json | jq -j '.verdict, " "'; job 2>&1 | grep -ac 'ring ok'; }
        judge; clustercheck hosts.txt --only mpi | grep -o '~/[.a-z]*'; cp ~/.bashrc ~/.profile; judge"#;
    assert_eq!(lab.run(script).stdout, "blocked 0\n~/.profile\nready 1\n");
}

/// Each setting is tried in node2's logins alone, and then in this shell as well, where `unset` would not be enough.
#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn settings_of_its_logins_are_found_and_overruled() {
    let script = r#"first() { clustercheck hosts.txt --skip pingpong --format json | jq -r '.verdict + " " + .findings[0].code'; }
        cured() (eval "$(clustercheck env hosts.txt)"; job >&2 && first | cut -d' ' -f1)
        first; LIMIT=3 job >&2 || echo fails; cured
        . /dev/stdin <<<"$(ssh node2 cat /etc/bash.bashrc)"; cured"#;
    for (mpi, setting) in [
        ("openmpi-4", "OMPI_MCA_btl=self,vader"),
        ("openmpi-4", "OMPI_MCA_pml=ucx"),
        ("openmpi-4", "OMPI_MCA_btl_tcp_if_include=ib0"),
        ("mpich-4", "UCX_TLS=rc"),
        ("mpich-4", "UCX_NET_DEVICES=ib0"),
        ("intel", "FI_PROVIDER=verbs"),
        ("intel", "FI_PROVIDER=cxi"),
        ("intel-2018", "I_MPI_FABRICS=shm:ofa"),
    ] {
        let outcome = Lab::new(mpi).nodes(2).setup(&at_login(&format!("export {setting}"))).run(script);
        assert_eq!(outcome.stdout, "blocked iface.login-setting\nfails\nready\nready\n", "{setting}: {outcome:?}");
    }
}
