//! The preflight against real sshd, sockets and launchers.

use clustercheck::testing::{Report, Severity, Verdict};

use crate::cores::together;
use crate::lab::{Lab, MPIS};

pub const PREFLIGHT: &str = "clustercheck hosts.txt --format json -- ./ring";
/// For a cluster that tries clustercheck itself, and on which no real launcher would work.
pub const SURVEY: &str = "clustercheck hosts.txt --skip launch --format json -- ./ring";

/// Each error and warning, as "code host,host".
pub fn alarms(report: &Report) -> Vec<String> {
    let alarms = report.findings.iter().filter(|finding| finding.severity != Severity::Note);
    alarms.map(|finding| format!("{} {}", finding.code, finding.hosts.join(",")).trim().to_owned()).collect()
}

pub fn detail<'a>(report: &'a Report, area: &str) -> &'a str {
    &report.checks.iter().find(|check| check.id == area).unwrap().detail
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_healthy_cluster_is_ready_under_every_mpi() {
    for mpi in MPIS {
        let outcome = Lab::new(mpi).beside_others().run(PREFLIGHT);
        let report = outcome.report();
        assert_eq!((report.verdict, outcome.status, alarms(&report)), (Verdict::Ready, 0, vec![]), "{mpi}");
        assert_eq!(detail(&report, "ports"), "all 12 connections between hosts work");
    }
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn each_fault_gets_one_alarm_that_names_its_culprit() {
    let cases = [
        ("intel-2018", "business-card", "dns.self-unresolvable node3"),
        ("intel-2018", "own-name-on-localhost-line", "dns.loopback node1"),
        ("mpich-4", "stale-hosts-entry", "dns.disagree node3"),
        ("mpich-4", "hostfile-localhost", "hostfile.localhost localhost"),
        ("mpich-3", "pinned-interface-absent", "iface.pinned-absent node3"),
        ("intel", "head-name-on-outside-interface", "iface.unreachable-address node1"),
        ("openmpi-4", "first-dns-server-dead", "dns.slow node3"),
        ("openmpi-4", "misspelt-host", "dns.unresolvable nod3"),
        ("openmpi-4", "node-off", "ssh.no-route node3"),
        ("openmpi-4", "sshd-down", "ssh.refused node3"),
        ("openmpi-4", "sshd-frozen", "ssh.timeout node2"),
        ("openmpi-4", "host-key-unknown", "ssh.host-key-unknown node3"),
        ("openmpi-4", "host-key-changed", "ssh.host-key-changed node3"),
        ("openmpi-4", "key-not-authorized", "ssh.password-wanted node3"),
        ("openmpi-4", "account-disabled", "ssh.account-refused node2"),
        ("openmpi-4", "startup-file-waits", "ssh.startup-hangs node4"),
        ("openmpi-4", "home-not-mounted", "paths.missing node3"),
        ("openmpi-4", "uid-differs", "paths.denied node3"),
        ("openmpi-4", "hung-mount", "paths.hung node3"),
        ("openmpi-4", "stale-program", "paths.differs node3"),
        ("openmpi-4", "library-missing", "paths.library-missing node3"),
        ("openmpi-4.0", "mpi-version-differs", "mpi.version-differs node3"),
        ("openmpi-5", "mpi-missing", "mpi.daemon-missing node3"),
        ("openmpi-5", "program-built-for-other-mpi", "mpi.wrong-library"),
        ("openmpi-5", "second-network-unplugged", "iface.broken-network node3"),
        ("openmpi-4", "jumbo-frames-dropped", "iface.large-packets-lost node3"),
        ("openmpi-4", "tunnel-between-two", "iface.large-packets-lost node2,node4"),
        ("openmpi-4", "source-rewritten", "iface.translated-address node4"),
        ("openmpi-5", "own-name-only-ipv6", "iface.no-common-network node2"),
        ("intel", "fabric-demanded", "iface.fabric-unusable node1,node2,node3,node4"),
        ("openmpi-4", "firewall-drops", "ports.dropped node3"),
        ("openmpi-4", "egress-blocked", "ports.dropped node2"),
        ("openmpi-4", "one-pair-blocked", "ports.dropped node2,node3"),
        ("openmpi-4", "few-open-files", "system.open-files node3"),
        ("openmpi-4", "slow-link", "pingpong.slow-host node3"),
        ("openmpi-4", "lossy-link", "pingpong.lossy node3"),
    ];
    together(cases, |(mpi, fault, alarm)| {
        let lab = if alarm.starts_with("pingpong") { Lab::new(mpi).alone() } else { Lab::new(mpi).beside_others() };
        assert_eq!(alarms(&lab.fault(fault).run(PREFLIGHT).report()), [alarm], "{fault} under {mpi}");
    });
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_launch_line_is_blocked_exactly_when_it_fails() {
    for (mpi, lines) in [
        (
            "openmpi-4",
            &[
                "--hostfile hosts.txt -H node2,node9 -np 2 ./ring",
                "--hostfile more.txt -H node1,node2 -np 2 ./ring",
                "-np 1 -H node1 ./ring : -np 1 -H node2 ./absent",
                "--hostfile hosts.txt --mca btl tcp ./ring",
                "--hostfile hosts.txt --mca btl self,vader -np 2 ./ring",
                "--hostfile hosts.txt --mca btl self,vader --map-by node -np 2 ./ring",
                "-f hosts.txt -ppn 1 ./ring",
            ][..],
        ),
        ("mpich-4", &["-f more.txt -n 2 ./ring", "-f more.txt -n 3 ./ring", "--oversubscribe -n 2 ./ring"]),
    ] {
        let compare = |line: &&str| {
            format!(
                "clustercheck -- mpirun {line} &>/dev/null; ours=$?; timeout 20 mpirun {line} &>/dev/null </dev/null; echo $((!ours == !$?)) '{line}'\n"
            )
        };
        let script = format!(
            "sed -i 's/$/{}/' hosts.txt; printf 'node1\\nnode2\\nnode9\\n' >more.txt\n",
            if mpi == "mpich-4" { "" } else { " slots=2" }
        );
        let outcome = Lab::new(mpi).nodes(2).run(&(script + &lines.iter().map(compare).collect::<String>()));
        assert_eq!(outcome.stdout, lines.iter().map(|line| format!("1 {line}\n")).collect::<String>());
    }
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn harmless_set_ups_are_quiet() {
    for fault in
        ["chatty-shell", "tcsh-login-shell", "tmp-noexec", "ssh-config-port", "two-good-networks", "routed-racks"]
    {
        let report = Lab::new("openmpi-4").fault(fault).run(PREFLIGHT).report();
        assert_eq!((report.verdict, alarms(&report)), (Verdict::Ready, vec![]), "{fault}");
    }
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_stranger_on_the_address_is_told_from_a_firewall() {
    let redirect = r#"on node3 'nft "add table ip n; add chain ip n p { type nat hook prerouting priority -100; };
        add rule ip n p tcp dport 1024-65535 redirect to 22"'"#;
    assert_eq!(alarms(&Lab::new("mpich-3").setup(redirect).run(PREFLIGHT).report()), ["ports.wrong-answerer node3"]);
}

/// Types each printed fix, as the user or as root on the hosts that it names, and then runs the real job.
#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_printed_fixes_make_the_job_run() {
    for (mpi, fault, which) in [
        ("intel-2018", "business-card", 0),
        ("mpich-4", "hosts-file-unreadable", -1),
        ("intel-2018", "business-card", -1),
        ("intel-2018", "own-name-on-localhost-line", -1),
        ("mpich-4", "stale-hosts-entry", -1),
        ("openmpi-4", "firewall-rejects-on-head", -1),
        ("openmpi-4", "home-world-writable", 0),
        ("openmpi-4", "home-not-mounted", 0),
    ] {
        let type_fix = format!(
            r#"fix=$(as_user {PREFLIGHT} | jq -c '.findings[0].fixes[{which}]' || true)
            command=$(jq -r .command <<<"$fix")
            if jq -e .needs_root <<<"$fix"; then for n in $(jq -r '.hosts[]' <<<"$fix"); do on "$n" "$command"; done
            else on node1 'cat >/home/user/fix' <<<"$command"; fi"#
        );
        let outcome = Lab::new(mpi).fault(fault).setup(&type_fix).run("[ ! -e ~/fix ] || . ~/fix; job");
        assert_eq!(outcome.status, 0, "fix {which} of {fault}: {outcome:?}");
    }
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_written_hostfile_starts_the_job_without_the_bad_host() {
    let script = "sed -i 's/$/ slots=2/' hosts.txt; clustercheck hosts.txt --write-hostfile good >/dev/null
        mv good hosts.txt; cat hosts.txt; job";
    let outcome = Lab::new("openmpi-4").fault("sshd-down").run(script);
    assert!(outcome.stdout.starts_with("node1 slots=2\nnode2 slots=2\nnode4 slots=2\n"), "{outcome:?}");
    assert_eq!(outcome.status, 0);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_saved_snapshot_gives_the_same_report_and_holds_no_secret() {
    let script = "export API_TOKEN=hunter2 OMPI_MCA_orte_precondition_transports=hunter2
        clustercheck --format json --save saved -- mpirun --hostfile hosts.txt -x KEY=hunter2 ./ring --password hunter2 >live
        clustercheck report saved --format json | cmp - live && ! grep -c hunter2 saved";
    let outcome = Lab::new("openmpi-4").fault("docker-bridge").run(script);
    assert_eq!(outcome.status, 0, "{outcome:?}");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_sample_states_its_coverage_and_still_finds_a_bad_host() {
    let script = "clustercheck hosts.txt --sample-above 8 --format json";
    // Open MPI's daemons call home on other ports than its ranks use.
    let report = Lab::new("openmpi-4").nodes(16).run(script).report();
    assert_eq!(report.verdict, Verdict::Ready, "{report:?}");
    assert!(detail(&report, "ports").contains("a sample of 240") && report.connectivity.tested < 120, "{report:?}");
    assert_eq!(
        alarms(&Lab::new("mpich-3").nodes(16).fault("firewall-drops").run(script).report()),
        ["ports.dropped node3"]
    );
    assert_eq!(
        alarms(&Lab::new("mpich-3").alone().nodes(16).fault("slow-link").run(script).report()),
        ["pingpong.slow-host node3"]
    );
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn leaving_out_ssh_does_not_pass_a_host_that_is_down() {
    let report =
        Lab::new("openmpi-4").fault("sshd-down").run("clustercheck hosts.txt --only paths --format json").report();
    assert_eq!(report.verdict, Verdict::Unknown);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn with_no_mpi_what_breaks_only_some_is_a_warning_that_names_them() {
    let script = "tool=$(type -P clustercheck); PATH=/usr/bin:/bin $tool hosts.txt --format json";
    let hide_system_mpi =
        "on node1 'for f in /usr/bin/mpirun /usr/bin/mpiexec; do [ ! -e $f ] || mount --bind /dev/null $f; done'";
    let report = Lab::new("openmpi-4").setup(hide_system_mpi).fault("business-card").run(script).report();
    assert_eq!((report.verdict, alarms(&report)), (Verdict::Degraded, vec!["dns.self-unresolvable node3".to_owned()]));
    assert!(report.findings[0].effect.contains("MPICH with ch3 and Intel MPI before 2019"));
    assert_eq!(
        Lab::new("openmpi-4").setup(hide_system_mpi).fault("firewall-drops").run(script).report().verdict,
        Verdict::Blocked
    );
}
