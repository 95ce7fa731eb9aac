//! `clustercheck env`, judged by the real job.

use clustercheck::testing::Verdict;

use crate::cores::together;
use crate::lab::Lab;
use crate::preflight::{PREFLIGHT, alarms};

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_settings_make_the_job_run_and_clear_the_verdict() {
    let cases = [
        ("openmpi-4", "docker-bridge"),
        ("openmpi-4", "only-full-names-resolve"),
        ("openmpi-4", "mpi-path-interactive-only"),
        ("openmpi-4", "firewall-open-range"),
        ("mpich-3", "own-name-loopback"),
        ("intel-2018", "pinned-interface-absent"),
        ("mpich-4", "second-network-unplugged"),
        ("intel", "docker-bridge"),
        ("intel", "no-login-between-nodes"),
        ("openmpi-5", "tmp-full"),
        ("openmpi-5", "library-from-module"),
    ];
    together(cases, |(mpi, fault)| {
        let script = format!(
            "settings=$(clustercheck env hosts.txt --find-ports -- ./ring) && eval \"$settings\" && job >&2 && {PREFLIGHT}"
        );
        let outcome =
            Lab::new(mpi).nodes(if fault == "no-login-between-nodes" { 18 } else { 4 }).fault(fault).run(&script);
        assert_eq!(outcome.report().verdict, Verdict::Ready, "{fault} under {mpi}: {outcome:?}");
    });
}

/// There MPICH prefers the `sockets` provider, which reads none of `tcp`'s settings.
#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn mpich_over_libfabric_is_cured_too() {
    let script = |then: &str| {
        format!(
            "export MPIR_CVAR_CH4_NETMOD=ofi; settings=$(clustercheck env hosts.txt --find-ports -- ./ring) && {then}"
        )
    };
    let cured = script(&format!("eval \"$settings\" && job >&2 && {PREFLIGHT}"));
    for faults in [&["docker-bridge"][..], &["docker-bridge", "firewall-open-range"]] {
        let outcome = faults.iter().fold(Lab::new("mpich-4"), |lab, fault| lab.fault(fault)).run(&cured);
        assert_eq!(outcome.report().verdict, Verdict::Ready, "{faults:?}: {outcome:?}");
    }
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn intel_mpi_is_led_to_its_libfabric() {
    // As oneAPI has it, and conda's and PyPI's packages up to 2021.14.
    let apart =
        "everywhere 'cd $PREFIX/lib; mkdir -p libfabric/prov; mv libfabric.so* libfabric; mv *-fi.so libfabric/prov'";
    let script = r#"judge() { clustercheck hosts.txt --skip pingpong --format json -- ./ring | jq -j '.verdict, " ", .findings[0].code // "-", " "'; job 2>&1 | grep -ac 'ring ok'; }
        judge; eval "$(clustercheck env hosts.txt -- ./ring)"; judge"#;
    let outcome = Lab::new("intel").nodes(2).setup(apart).run(script);
    assert_eq!(outcome.stdout, "blocked mpi.not-set-up 0\nready - 1\n", "{outcome:?}");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_second_address_is_cured_only_by_another_network() {
    let script = "settings=$(clustercheck env hosts.txt) && eval \"$settings\" && job >&2 && echo runs; clustercheck hosts.txt | grep -c export";
    let lab = || Lab::new("openmpi-4").nodes(3).fault("alias-address");
    assert_eq!(lab().run(script).stdout, "0\n");
    let floating = Lab::new("openmpi-4").nodes(3).setup("on node3 'ip addr add 10.77.0.103/24 dev eth0 label eth0:1'");
    let report = floating.run(&format!("{PREFLIGHT}; ! LIMIT=3 job >&2 || echo the job runs")).report();
    assert_eq!((report.verdict, alarms(&report)), (Verdict::Blocked, vec!["iface.several-addresses node3".to_owned()]));
    assert_eq!(lab().fault("two-good-networks").run(script).stdout, "runs\n0\n");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_login_is_overruled_with_what_the_sites_file_says() {
    let setup = "everywhere 'echo btl = ^uct >>$PREFIX/etc/openmpi-mca-params.conf'
        on node2 'echo export OMPI_MCA_btl=self,vader >/etc/bash.bashrc'";
    let script = "settings=$(clustercheck env hosts.txt) && eval \"$settings\" && job >&2 && echo $OMPI_MCA_btl";
    assert_eq!(Lab::new("openmpi-4").nodes(2).setup(setup).run(script).stdout, "^uct\n");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn flags_and_csh_lines_cure_too() {
    let script = r#"flags=$(clustercheck env hosts.txt --flags) && job $flags >&2 &&
        tcsh -fc 'eval `clustercheck env hosts.txt --shell csh`; job' >&2 &&
        clustercheck --format json -- mpirun $flags --hostfile hosts.txt ./ring"#;
    assert_eq!(Lab::new("openmpi-5").fault("docker-bridge").run(script).report().verdict, Verdict::Ready);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn prints_nothing_where_nothing_is_needed_or_can_help() {
    for (mpi, fault, status, reason) in [
        ("openmpi-4", "healthy", 0, "needs no setting"),
        ("openmpi-4", "sshd-down", 2, "ssh.refused"),
        ("openmpi-4", "firewall-open-range", 2, "--find-ports"),
        ("intel-2018", "head-renamed", 2, "dns.self-unresolvable"),
    ] {
        let outcome = Lab::new(mpi).fault(fault).run("clustercheck env hosts.txt");
        assert_eq!((outcome.stdout.as_str(), outcome.status), ("", status), "{fault}");
        assert!(outcome.stderr.contains(reason), "{outcome:?}");
    }
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn nccl_is_pinned_where_there_are_gpus() {
    let gpu = "on node2 'mkdir -p /run/driver/nvidia/gpus; mount --bind /run/driver /proc/driver'";
    assert_eq!(
        Lab::new("mpich-3").setup(gpu).run("clustercheck env hosts.txt").stdout,
        "export NCCL_SOCKET_IFNAME==eth0\n"
    );
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn explain_confirms_the_cause_of_a_real_failure() {
    let script = "LIMIT=5 job 2>&1 | clustercheck explain - --hostfile hosts.txt --format json";
    let findings = Lab::new("mpich-4").fault("head-unknown-to-node").run(script).json()["findings"].clone();
    assert_eq!((&findings[0]["code"], &findings[0]["hosts"][0]), (&"dns.head-unresolvable".into(), &"node3".into()));
}
