//! Declared checks, on real hosts.

use clustercheck::testing::{Report, Severity, Status, Verdict};

use crate::lab::Lab;

pub const DRIVER: &str = "\
id: site.driver
title: Every node has the same driver
hosts: node[1-4]          # default: all
run: cat /etc/driver-version
expect: { same_everywhere: true }
severity: error
fix: Reinstall the driver on the hosts that differ.
";

/// A script that saves `yaml` among the user's own checks.
pub fn install(yaml: &str) -> String {
    format!(
        "mkdir -p ~/.config/clustercheck/checks; cat >~/.config/clustercheck/checks/site.yaml <<'END'\n{yaml}\nEND\n"
    )
}

fn outline(report: &Report) -> Vec<String> {
    let alarms = report.findings.iter().filter(|it| it.code.as_str() != "system.busy-processes");
    alarms.map(|it| format!("{} {} {}", it.severity.name(), it.code, it.hosts.join(","))).collect()
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_odd_node_is_named_beside_checks_that_hang_and_flood() {
    let lab = Lab::new("openmpi-4")
        .setup("everywhere 'echo 5.1 >/etc/driver-version'; on node3 'echo 4.9 >/etc/driver-version'");
    let others = "---\n- {id: site.hang, title: t, hosts: node2, run: sleep 600, timeout: 1s}\n\
                  - {id: site.flood, title: t, hosts: node4, run: yes}";
    let script = "clustercheck hosts.txt --only site --save s.json >/dev/null; ssh node2 pgrep -fx \"'sleep 600'\"
        clustercheck report s.json --format json";
    let report = lab.run(&(install(&format!("{DRIVER}{others}")) + script)).report();
    assert_eq!(outline(&report), ["error site.driver node3", "warning site.flood node4", "warning site.hang node2"]);
    assert_eq!(report.findings[0].evidence, ["node3: 4.9", "node[1-2,4]: 5.1"]);
    assert_eq!(report.checks.last().map(|row| (&*row.id, row.status)), Some(("site", Status::Fail)));
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_dead_mount_costs_one_check_and_what_needs_it_is_not_run() {
    let checks = "- {id: site.job, title: t, mount: /home/user/job, hosts: node3, timeout: 1s}\n\
                  - {id: site.after, title: t, needs: site.job, run: 'false'}\n\
                  - {id: site.sshd, title: t, port: 22}\n\
                  - {id: site.cron, title: t, process: cron, hosts: node3}";
    let script = install(checks) + "clustercheck hosts.txt --only site --format json";
    let report = Lab::new("openmpi-4").fault("hung-mount").run(&script).report();
    assert_eq!(outline(&report), ["warning site.job node3", "warning site.cron node3"]);
    assert_eq!(report.verdict, Verdict::Degraded);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_real_nagios_plugin_runs_unchanged_with_few_descriptors() {
    let checks = "- {id: site.ssh, title: t, nagios: /usr/lib/nagios/plugins/check_tcp -H 127.0.0.1 -p 22}\n\
                  - {id: site.web, title: t, hosts: node2, nagios: /usr/lib/nagios/plugins/check_tcp -H 127.0.0.1 -p 80}\n\
                  - {id: site.warn, title: t, hosts: node3, nagios: /usr/lib/nagios/plugins/check_dummy 1 low}\n\
                  - {id: site.space, title: t, space: /tmp, expect: {at_least: 1%}}";
    let script =
        install(checks) + "sed -i '1i ulimit -n 20' ~/.bashrc; clustercheck hosts.txt --only site --format json";
    let report = Lab::new("mpich-4").run(&script).report();
    assert_eq!(outline(&report), ["error site.web node2", "warning site.warn node3"]);
    assert_eq!(report.findings[1].evidence, ["node3: exit status 1: WARNING: low"]);
}

/// The lab has one kernel and no devices, so their files are laid over /sys and /proc.
#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_shipped_checks_name_the_hosts_that_differ() {
    let setup = r#"everywhere 'mount -t tmpfs none /sys/class; mount -t tmpfs none /sys/module; mount -t tmpfs none /proc/driver
          for p in 1 2; do mkdir -p /sys/class/infiniband/mlx5_0/ports/$p/counters; done; cd /sys/class/infiniband/mlx5_0/ports
          echo "4: ACTIVE" >1/state; echo "1: DOWN" >2/state; echo "100 Gb/sec (4X EDR)" >1/rate
          mkdir -p /sys/module/nvidia /proc/driver/nvidia/gpus/{a,b} /sys/class/net/eth0/{device,statistics}
          echo 550.1 >/sys/module/nvidia/version; echo 10000 >/sys/class/net/eth0/speed'
        on node2 'echo "1: DOWN" >/sys/class/infiniband/mlx5_0/ports/1/state; rm /etc/os-release; echo PRETTY_NAME=Other >/etc/os-release
          echo 1000 >/sys/class/net/eth0/speed; echo 5000 >/sys/class/net/eth0/statistics/rx_crc_errors'
        on node3 'cd /sys/class/infiniband/mlx5_0/ports/1; echo "25 Gb/sec (1X EDR)" >rate; echo 65535 >counters/symbol_error
          rmdir /proc/driver/nvidia/gpus/b'
        on node4 'echo 535.2 >/sys/module/nvidia/version
          printf "MemTotal: 500000 kB\nMemAvailable: 1000 kB\n" >/srv/m; mount --bind /srv/m /proc/meminfo
          printf "model name\t: Old\nflags\t: sse4_2\n" >/srv/c; mount --bind /srv/c /proc/cpuinfo'"#;
    let report = Lab::new("mpich-3").setup(setup).run("clustercheck hosts.txt --only system --format json").report();
    let expected = [
        "warning system.infiniband-state node2",
        "note system.os node2",
        "note system.cpu-model node4",
        "note system.instruction-set node4",
        "note system.memory-size node4",
        "note system.memory-free node4",
        "note system.link-speed node2",
        "note system.link-errors node2",
        "note system.infiniband-rate node3",
        "note system.infiniband-errors node3",
        "note system.gpu-count node3",
        "note system.gpu-driver node4",
    ];
    assert_eq!(outline(&report), expected);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_busy_core_is_only_a_note() {
    let script = "yes >/dev/null & sleep 6; clustercheck hosts.txt --only system --format json; kill $!";
    let report = Lab::new("openmpi-4").run(script).report();
    assert_eq!(outline(&report), [""; 0]);
    assert!(report.findings.iter().all(|it| it.severity == Severity::Note && it.hosts == ["node1"]), "{report:#?}");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_sites_check_stops_a_job_only_if_it_says_so() {
    let setup = r#"on node1 'mkdir -p /etc/clustercheck/checks; cd /etc/clustercheck/checks
        echo "{id: site.gpus, title: Four GPUs, run: \"false\", severity: error}" >gpus.yaml
        echo "{id: vital.disk, title: A disk, run: \"false\", severity: error, stops_jobs: true}" >disk.yaml'"#;
    let script =
        "judge hosts.txt --only site; judge hosts.txt --only site --save saved -- ./ring; grep -c stops_jobs saved
        judge hosts.txt --only vital -- ./ring
        clustercheck run --skip vital -- mpirun -f hosts.txt -n 2 ./ring 2>/dev/null";
    let expected = ["blocked site.gpus", "degraded site.gpus", "0", "blocked vital.disk", "ring ok: 2 ranks"];
    crate::lab::prints(Lab::new("mpich-3").nodes(2).setup(setup), script, &expected);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_typo_in_the_sites_files_costs_a_users_job_only_a_warning() {
    let setup = "on node1 'mkdir -p /etc/clustercheck/checks; cd /etc/clustercheck; echo titel: t | tee config.yaml >checks/a.yaml'";
    let script = "for line in 'hosts.txt --skip pingpong -- ./ring' --local; do
          clustercheck $line >out; echo $? $(grep -c system.bad-check-file out); done";
    assert_eq!(Lab::new("mpich-4").nodes(2).setup(setup).run(script).stdout, "0 2\n3 2\n");
}
