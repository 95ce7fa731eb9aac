//! Cron, monitoring, and the recipes of `docs/recipes` as they are printed.

use crate::lab::{Lab, Outcome, in_repository};
use crate::yaml_checks::{DRIVER, install};

/// Puts the binary and the recipes where the recipes expect them, on every node.
fn site(mpi: &str) -> Lab {
    let recipes = in_repository("docs/recipes");
    Lab::new(mpi).setup(&format!(
        "tar -C '{}' -c . -C .. report.schema.json | on node1 'mkdir /home/recipes; tar -C /home/recipes -x
          mkdir /home/bin; cp /opt/local/bin/clustercheck /home/bin; ln -s $PREFIX/bin/* /home/bin'
        everywhere 'mount --bind /home/bin /usr/local/bin; cp -r /home/recipes /etc/clustercheck
          mv /etc/clustercheck/{{config,watch}}.yaml; echo 5.1 >/etc/driver-version; chmod 666 /etc/driver-version'",
        recipes.display()
    ))
}

fn parts(outcome: &Outcome) -> Vec<&str> {
    outcome.stdout.split("====\n").collect()
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_cron_line_prints_only_news() {
    let script = r#"line=$(sed -n 's/^\*[^ ]* \* \* \* \* //p' /etc/clustercheck/crontab)
        cron() { (cd; setsid -w env -i HOME="$HOME" LOGNAME=user "$(grep ^PATH /etc/clustercheck/crontab)" sh -c "$line" 2>&1); echo ====; }
        echo 'skip: pingpong' | cat /etc/clustercheck/watch.yaml - >~/watch.yaml; line=${line/\/etc\/clustercheck/$HOME}
        cron; ssh node3 'echo 4.9 >/etc/driver-version'; cron; ssh node3 'echo 4.8 >/etc/driver-version'; cron
        ssh node3 'echo 5.1 >/etc/driver-version'; cron; cron"#;
    let outcome = site("openmpi-4").run(&(install(DRIVER) + script));
    let [healthy, broken, still, mended, after, ""] = parts(&outcome)[..] else { panic!("{outcome:#?}") };
    assert_eq!([healthy, still, after], [""; 3]);
    assert!(broken.contains("new:\nerror[site.driver]") && broken.contains("node3: 4.9"), "{broken}");
    assert!(mended.contains("cleared: error[site.driver] on node3"), "{mended}");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_network_that_has_halved_everywhere_is_noticed() {
    let script = r#"check() { su user -c 'cd ~/job; /opt/local/bin/clustercheck hosts.txt --only pingpong -q --state state'; echo ====; }
        shape() { tc qdisc replace dev eth0 root tbf rate "$1" burst 64k latency 50ms; }
        shape 250mbit; check; check; shape 110mbit; check; check; shape 250mbit; check"#;
    // With no nominal speed to go by, only the earlier runs can show it.
    let outcome = Lab::new("openmpi-4")
        .alone()
        .nodes(2)
        .as_root()
        .setup("everywhere 'mount -t tmpfs none /sys/class'")
        .run(script);
    let [first, steady, slow, still, mended, ""] = parts(&outcome)[..] else { panic!("{outcome:#?}") };
    assert_eq!([first, steady, still], [""; 3]);
    assert!(slow.contains("warning[pingpong.slower-than-before]"), "{outcome:#?}");
    assert!(mended.contains("cleared: warning[pingpong.slower-than-before]"), "{outcome:#?}");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn hostile_output_passes_promtool_node_exporter_and_the_schema() {
    let check = r#"{id: site.odd, title: "<b>t</b>", severity: error, hosts: node3, run: 'cat /tmp/odd; exit 1'}"#;
    let script = r#"set -e; printf '<script>"x" \033[2J | a=1 ]]>\nmore\n' | ssh node3 'cat >/tmp/odd'; mkdir metrics
        clustercheck hosts.txt --save s.json --format prometheus --output metrics/c.prom || [[ $? == 2 ]]
        promtool check metrics <metrics/c.prom >&2; promtool test rules /etc/clustercheck/alerts-test.yml >&2
        for f in table json nagios junit html; do clustercheck report s.json --format $f >out.$f || [[ $? == 2 ]]; done
        for f in table json junit html; do grep -q "script.*a=1" out.$f; done
        if grep -l $'\033' out.* || grep -l '<script' out.html out.junit; then exit 1; fi
        /usr/bin/python3 -m jsonschema -i out.json /etc/clustercheck/report.schema.json
        /usr/bin/python3 -c 'import xml.dom.minidom as x; x.parse("out.junit")'
        prometheus-node-exporter --web.listen-address 127.0.0.1:9100 --collector.disable-defaults --collector.textfile \
          --collector.textfile.directory metrics 2>/dev/null &
        until busybox wget -qO- http://127.0.0.1:9100/metrics; do sleep 0.2; done; kill $!"#;
    let outcome = site("openmpi-4").run(&(install(check) + script));
    assert_eq!(outcome.status, 0, "{outcome:#?}");
    for line in [
        "node_textfile_scrape_error 0",
        "clustercheck_verdict{verdict=\"blocked\"} 1",
        "clustercheck_host_findings{host=\"node3\",severity=\"error\"} 1",
    ] {
        assert!(outcome.stdout.lines().any(|it| it == line), "{line}: {outcome:#?}");
    }
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_nagios_command_has_four_statuses() {
    let check = "{id: site.plugin, title: t, hosts: node2, nagios: 'exit $(cat /tmp/status)'}";
    let script = r#"for status in 0 1 2 3; do ssh node2 "echo $status >/tmp/status"
          said=$($(sed -n 's/ *command_line//p' /etc/clustercheck/nagios.cfg) --skip pingpong); echo "$? ${said%%:*}"; done"#;
    let outcome = site("openmpi-4").run(&(install(check) + script));
    let expected = "0 CLUSTERCHECK OK\n1 CLUSTERCHECK WARNING\n2 CLUSTERCHECK CRITICAL\n3 CLUSTERCHECK UNKNOWN\n";
    assert_eq!(outcome.stdout, expected, "{outcome:#?}");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn slurm_drains_on_an_error_and_never_on_unknown() {
    let setup = r#"everywhere 'mkdir /etc/clustercheck/checks; echo 0 >/srv/status
          echo "{id: site.plugin, title: t, nagios: exit \$(cat /srv/status)}" >/etc/clustercheck/checks/c.yaml
          printf "%s\n" HealthCheckProgram=/etc/clustercheck/slurm-health-check HealthCheckInterval=2 \
            Prolog=/etc/clustercheck/slurm-prolog >>/etc/slurm/slurm.conf'
        on node1 'scontrol reconfigure'"#;
    let script = r#"reason() { sinfo -hN -n node1 -o %E; }
        echo 3 >/srv/status; SLURMD_NODENAME=node1 /etc/clustercheck/slurm-health-check >&2; srun -w node1 true; echo "unknown: $? $(reason)"
        echo 2 >/srv/status; until [[ $(reason) != none ]]; do sleep 0.2; done; reason
        /etc/clustercheck/slurm-prolog >/dev/null; echo "prolog: $?"
        echo 0 >/srv/status; until [[ $(reason) == none ]]; do sleep 0.2; done
        su user -c 'PATH=/usr/local/bin:$PATH; sbatch -Q -W -N2 -o good /etc/clustercheck/job.sbatch ./ring; grep -o "ring ok" good
          sbatch -Q -W -N2 -o bad /etc/clustercheck/job.sbatch ./absent; echo "sbatch: $?"'"#;
    let outcome = site("mpich-4").nodes(2).fault("slurm").setup(setup).as_root().run(script);
    let expected =
        "unknown: 0 none\nclustercheck: exit status 2 (expected: t) [site.plugin]\nprolog: 1\nring ok\nsbatch: 2\n";
    assert_eq!(outcome.stdout, expected, "{outcome:#?}");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn since_shows_what_changed_and_nothing_else() {
    let script = r#"save() { clustercheck hosts.txt --save $1 -- ./ring >/dev/null; }
        save a; save b; clustercheck report b --since a --format json | jq -c .differences
        echo '[ $HOSTNAME = node1 -o $HOSTNAME = node2 ] || ulimit -n 12' >>~/.bashrc; UCX_TLS=tcp save c
        clustercheck report c --since b | tail -n +2"#;
    let outcome = Lab::new("mpich-4").run(script);
    let changes = [
        "UCX_TLS\n  before:  not set\n  now:     tcp",
        "errors and warnings\n  before:  none\n  now:     system.open-files node[3-4]",
        "its own UCX_TLS on node1\n  before:  not set\n  now:     tcp",
    ];
    let (start, end) =
        outcome.stdout.split_once("\n\nulimit -n on node[3-4]\n").unwrap_or_else(|| panic!("{outcome:#?}"));
    assert_eq!(start, format!("[]\n\n{}", changes.join("\n\n")));
    assert!(end.ends_with("  now:     12\n\nblocked; it was ready\n") && end.lines().count() == 4, "{end}");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn prometheus_scrapes_the_metrics_and_an_alert_fires_and_clears() {
    let check = "{id: site.a, title: t, hosts: node2, severity: error, run: 'test ! -e ~/broken'}";
    let script = r#"mkdir metrics; check() { clustercheck hosts.txt --only site --state state --format prometheus -o metrics/c.prom >/dev/null; }
        echo '{global: {scrape_interval: 500ms, evaluation_interval: 500ms}, rule_files: [/etc/clustercheck/alerts.yml],
          scrape_configs: [{job_name: node, static_configs: [{targets: ["127.0.0.1:9100"]}]}]}' >prometheus.yml
        prometheus-node-exporter --web.listen-address 127.0.0.1:9100 --collector.disable-defaults --collector.textfile \
          --collector.textfile.directory metrics >/dev/null 2>&1 &
        prometheus --config.file prometheus.yml --web.listen-address 127.0.0.1:9090 --storage.tsdb.path /tmp/data >/dev/null 2>&1 &
        query() { promtool query instant -o json http://127.0.0.1:9090 "$1"; }
        await() { until [[ $(query "$1" 2>/dev/null | jq length) == $2 ]]; do sleep 0.2; done; }
        firing='ALERTS{alertstate="firing"}'
        check; await 'clustercheck_verdict{verdict="ready"} == 1' 1; await "$firing" 0
        touch ~/broken; check; await "$firing" 2; query "$firing" | jq -c 'map(.metric | [.alertname, .host]) | sort'
        rm ~/broken; check; await "$firing" 0; echo cleared
        query clustercheck_times_this_week | jq -c '.[] | [.metric.code, .metric.host, .value[1]]'
        jq -r '.panels[].targets[].expr' /etc/clustercheck/dashboard.json | while read -r expression; do
          query "$expression" >/dev/null || echo "bad: $expression"; done
        kill $(jobs -p)"#;
    let outcome = site("mpich-4").nodes(2).run(&(install(check) + script));
    let expected =
        [r#"[["ClusterBlocked",null],["ClusterHostAtFault","node2"]]"#, "cleared", r#"["site.a","node2","1"]"#];
    assert_eq!(Vec::from_iter(outcome.stdout.lines()), expected, "{}", outcome.stderr);
}
