//! `ready` and `blocked` are said only of what was seen.

use clustercheck::testing::{Status, Verdict};

use crate::fabric::INFINIBAND;
use crate::lab::{Lab, prints};
use crate::preflight::{PREFLIGHT, alarms};

#[track_caller]
#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_launch_that_is_not_understood_is_unknown() {
    let script = r#"printf '#!/bin/sh\ntouch ran\nmpirun --hostfile hosts.txt ./ring\n' >run.sh; chmod +x run.sh
        for name in mpirun.sh horovodrun colossalai; do cp run.sh $name; done; cp /bin/true mpiexec
        judge -- ./run.sh; judge --only dns -- bash run.sh; judge -- ./mpirun.sh; judge -- sbatch run.sh
        judge -- ./horovodrun -np 2 a.py; judge hosts.txt -- ./colossalai run a.py; judge -- aprun -n 2 -N 1 ./ring
        judge -- ./mpiexec -n 2 --ppn 1 ./ring
        judge -- ./ring; judge --local -- ./run.sh; judge hosts.txt --skip pingpong -- ./run.sh; ls ran"#;
    // A script is read, whatever it is called.
    let (followed, batch) = (["ready"; 3].as_slice(), "unknown script.not-followed");
    let expected = [followed, &[batch], &["ready"; 2], &["unknown mpi.unknown-launch"; 2], followed].concat();
    prints(Lab::new("openmpi-4").nodes(2), script, &expected);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn an_rdma_port_that_this_build_would_not_use_excuses_nothing() {
    let lab = |mpi, fault| Lab::new(mpi).nodes(3).fault(fault).setup(INFINIBAND);
    let script = "judge hosts.txt --skip system,pingpong -- ./ring; real 4";
    prints(
        lab("openmpi-4", "docker-bridge").with("debian-openmpi"),
        script,
        &["blocked iface.shared-address", "fails"],
    );
    prints(lab("intel", "docker-bridge"), script, &["blocked iface.shared-address fabric.device-unusable", "fails"]);
    prints(
        lab("mpich-4", "second-network-unplugged"),
        script,
        &["blocked iface.broken-network fabric.device-unusable", "fails"],
    );
    prints(lab("intel-2018", "firewall-drops"), script, &["blocked ports.dropped fabric.device-unusable", "fails"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_failure_that_was_seen_is_reported_by_an_area_that_is_shown() {
    let script = "for areas in 'only ports' 'skip iface' 'only iface'; do judge hosts.txt --$areas; done
        clustercheck hosts.txt --skip iface,ports,pingpong | tail -n 1 | grep -o '^ready.*pingpong'
        clustercheck hosts.txt --skip iface,ports,pingpong --format nagios | grep -o 'left out.* |'";
    let expected = [
        "blocked ports.unreachable",
        "blocked ports.unreachable",
        "blocked iface.broken-network",
        "ready: nothing wrong found; left out: iface, ports, pingpong",
        "left out: iface, ports, pingpong |",
    ];
    prints(Lab::new("openmpi-4").nodes(3).fault("second-network-unplugged"), script, &expected);
    prints(
        Lab::new("openmpi-4").nodes(3).fault("firewall-drops"),
        "judge hosts.txt --only iface",
        &["unknown iface.unchecked"],
    );
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_snapshot_vouches_only_for_what_was_dialled() {
    let script = "export MPIR_CVAR_CH3_PORT_RANGE=20000-20199
        clustercheck hosts.txt --save saved --ports 30000 >&2; jq '.job.ports = []' saved >other
        for file in saved other; do clustercheck env --snapshot $file --format json | jq -r '.verdict + \" \" + .findings[0].code'; done
        clustercheck hosts.txt --only ssh --save part >&2; clustercheck env --snapshot part; echo $?";
    prints(Lab::new("mpich-3").nodes(2), script, &["ready ", "unknown ports.unchecked", "3"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_firewall_that_was_not_read_is_not_ok() {
    let report = Lab::new("mpich-3").nodes(3).fault("firewall-drops").run(PREFLIGHT).report();
    assert_eq!(report.checks.iter().find(|check| check.id == "security").unwrap().status, Status::Skipped);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn copies_of_a_directory_are_called_the_same_only_as_far_as_they_were_compared() {
    let setup = "everywhere 'install -d -o user /srv/data; mkdir /srv/fixed; cd /srv/fixed; touch node$N-{1..2001}'";
    let script = r#"says() { clustercheck hosts.txt --only paths --path ${1:-/srv/data} --format json | jq -r '.findings[0] | .severity + (.summary | split(",")[1])'; }
        here() { (cd /srv/data; eval "$1"); }; there() { ssh node2 "cd /srv/data; $1"; }; both() { here "$1"; there "$1"; }
        both 'mkdir in; echo 1 >in/dt; head -c 2M /dev/zero >mesh; touch f{1..2001}'; says
        there 'echo 2 >in/dt'; says
        both 'echo 1 >in/dt'; there 'yes | head -c 2M >mesh'; says
        both 'rm mesh; for i in {1..17}; do head -c 1M /dev/zero >block$i; done'; there 'echo 2 >in/dt'; says
        both 'echo 1 >in/dt; rm block*; truncate -s 2G huge'; says
        both 'find . -exec touch -d 2020-01-01 {} +'; says
        says /srv/fixed"#;
    let different = "warning with other contents";
    let expected = [
        "note with the same files",
        different,
        different,
        different,
        "warning with files that have other times",
        "note with files of the same names",
        different,
    ];
    prints(Lab::new("mpich-3").nodes(2).setup(setup), script, &expected);
}

fn setting_on_node3(line: &str) -> String {
    format!("on node3 'echo {line} >>$PREFIX/etc/openmpi-mca-params.conf'")
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_nodes_own_file_of_settings_is_judged_and_overruled() {
    let cured = r#"judge hosts.txt --skip pingpong; real 4; eval "$(clustercheck env hosts.txt)"; real"#;
    for (mpi, line) in [
        ("openmpi-4", "btl_tcp_if_include = ib0"),
        ("openmpi-4", "oob_tcp_if_include = ib0"),
        ("openmpi-5", "btl = self,sm"),
    ] {
        prints(
            Lab::new(mpi).nodes(3).setup(&setting_on_node3(line)),
            cured,
            &["blocked iface.node-setting", "fails", "runs"],
        );
    }
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_nodes_own_file_of_settings_is_blocked_only_where_it_stops_the_job() {
    let lab = || Lab::new("openmpi-4").nodes(3);
    let script = "judge hosts.txt --skip pingpong; real 6";
    prints(lab().setup(&setting_on_node3("btl_tcp_if_include = eth0")), script, &["ready", "runs"]);
    prints(
        lab().setup(&setting_on_node3("btl_tcp_port_min_v4 = 5000")),
        script,
        &["unknown iface.node-setting", "runs"],
    );
    let other_network = lab().fault("second-network-unplugged").setup(&setting_on_node3("btl_tcp_if_include = eth1"));
    let pinned_elsewhere =
        "for n in node1 node2; do on $n 'echo btl_tcp_if_include = eth0 >>$PREFIX/etc/openmpi-mca-params.conf'; done";
    prints(other_network.setup(pinned_elsewhere), script, &["blocked iface.broken-network", "fails"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_build_without_pbs_support_needs_its_logins() {
    let in_pbs = "export PBS_JOBID=1.node1 PBS_ENVIRONMENT=PBS_BATCH PBS_NODEFILE=$PWD/hosts.txt";
    for mpi in ["openmpi-4", "mpich-4", "openmpi-5"] {
        let lab = Lab::new(mpi).beside_others().nodes(3).setup("sshd_set node3 'DenyUsers user'");
        prints(lab, &format!("{in_pbs}; clustercheck >&2; echo $?; real 4"), &["2", "fails"]);
    }
    let script = format!(
        "{in_pbs}; judge --skip pingpong -- mpirun -n 2 ./ring; mpirun -n 2 hostname | sort -u
        fix=$(clustercheck --format json -- mpirun -n 2 ./ring | jq -r '.findings[0].fixes[0].command'); eval \"$fix; $fix\" >&2
        mv job-hosts.txt hosts.txt; real"
    );
    prints(Lab::new("openmpi-4").nodes(2), &script, &["degraded mpi.ignores-allocation", "node1", "runs"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn other_builds_get_the_verdict_of_their_own_launch() {
    let script = "judge hosts.txt --skip pingpong -- ./ring; real 5";
    let old_intel = Lab::new("intel-2021.6").nodes(3).with("intel-variables");
    prints(old_intel.fault("few-open-files"), script, &["blocked system.open-files", "fails"]);
    let debian = || Lab::new("openmpi-4").nodes(3).with("debian-openmpi");
    let cured = format!("{script}; eval \"$(clustercheck env hosts.txt)\"; {script}");
    let displays = "on node3 'nft \"add table inet f; add chain inet f i { type filter hook input priority 0; }; add rule inet f i tcp dport 6000-6063 drop\"'";
    prints(debian().setup(displays), &cured, &["blocked ports.loopback-blocked", "fails", "ready", "runs"]);
    let another_release = "on node3 'umount $PREFIX'";
    prints(debian().setup(another_release), script, &["blocked mpi.version-differs", "fails"]);
    let sockets = "MPIR_CVAR_CH4_NETMOD=ofi judge hosts.txt --skip pingpong";
    prints(Lab::new("mpich-4").fault("one-pair-blocked"), sockets, &["unknown ports.dropped"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_wrong_path_to_libfabrics_providers_is_blocked() {
    let script = r#"export FI_PROVIDER_PATH=/absent; judge hosts.txt --skip pingpong; real 5; eval "$(clustercheck env hosts.txt)"; real
        export FI_PROVIDER_PATH=$I_MPI_ROOT/lib; judge hosts.txt --skip pingpong; real"#;
    prints(Lab::new("intel").nodes(2), script, &["blocked mpi.not-set-up", "fails", "runs", "ready", "runs"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn every_program_of_a_line_is_held_against_the_launcher() {
    let script = "judge --skip pingpong -- mpirun -H node1,node2 -n 1 ./ring : -n 1 /opt/mpi/mpich-3/libexec/ring";
    prints(Lab::new("openmpi-4").nodes(2), script, &["blocked mpi.wrong-library"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_missing_mpi_hides_no_other_missing_library() {
    let report = Lab::new("openmpi-4").fault("library-missing").fault("mpi-missing").run(PREFLIGHT).report();
    assert_eq!(report.verdict, Verdict::Blocked);
    assert_eq!(alarms(&report), ["paths.library-missing node3", "mpi.daemon-missing node3"]);
    assert!(report.findings[0].summary.contains("needs libsolver.so,"), "{}", report.findings[0].summary);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_password_in_the_ssh_command_is_in_no_output() {
    let script = r#"printf '#!/bin/sh\nshift 2; exec "$@"\n' >with-password; chmod +x with-password
        export OMPI_MCA_plm_rsh_agent="$PWD/with-password -p hunter2 ssh"
        clustercheck hosts.txt --save saved --format json >report; jq -r '.hosts[].reached' report; cat saved report | grep -c hunter2"#;
    prints(Lab::new("openmpi-4").nodes(3).fault("sshd-down"), script, &["true", "true", "false", "0"]);
}
