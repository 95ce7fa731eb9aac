//! Unattended runs: the report survives trouble with our own files and limits.

use crate::lab::{Lab, Outcome};

/// For a script that runs as root. `check` is the user's clustercheck, and `on` is for faults in mid-test.
const TOOLS: &str = r#"
    user() { su user -c "cd ~/job; PATH=${WITH_PATH:-$PATH}; $*"; }
    check() { user clustercheck "$@"; echo "exit $?"; echo ====; }
    on() { user ssh "$1" "'$2'"; }
"#;

fn parts(outcome: &Outcome) -> Vec<&str> {
    outcome.stdout.split("====\n").collect()
}

fn as_root(lab: Lab, script: &str) -> Outcome {
    lab.as_root().run(&format!("{TOOLS}{script}"))
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_sites_file_does_not_excuse_a_job_on_the_dead_node() {
    let script = r#"mkdir /etc/clustercheck; cd /etc/clustercheck
        printf 'accept: [{code: ssh.refused, hosts: node3, reason: repair}]\nskip: ssh\nstate: /tmp/state\nquiet: true\n' >config.yaml
        check hosts.txt -- ./ring; check -H node1,node3; check -- mpirun --hostfile hosts.txt -n 4 ./ring
        echo 'hosts: node[1-4]' >>config.yaml; check -- ./ring; ls /tmp/state
        sed -i /^skip/d config.yaml; check --skip pingpong; check --local"#;
    let outcome = as_root(Lab::new("openmpi-4").fault("sshd-down"), script);
    let [jobs @ .., watch, local, ""] = &parts(&outcome)[..] else { panic!("{outcome:#?}") };
    assert!(jobs.len() == 4 && jobs.iter().all(|it| it.contains("error[ssh.refused]") && it.ends_with("exit 2\n")));
    assert!(*watch == "exit 0\n" && local.ends_with("exit 0\n"), "{outcome:#?}");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_dead_node_does_not_clear_when_it_leaves_the_configuration() {
    let script = r#"watch() { echo "$1" >/srv/watch.yaml; check --config /srv/watch.yaml --skip pingpong -q --state state; }
        watch 'hosts: node[1-4]'; watch ''; watch 'timeout: 1m'; watch 'hosts: node[1-4]'
        watch 'hosts: node[1-2,4]'; watch 'hosts: node[1-2,4]'"#;
    let outcome = as_root(Lab::new("mpich-3").fault("sshd-down"), script);
    let [first, "exit 3\n", "exit 3\n", "exit 2\n", removed, "exit 0\n", ""] = parts(&outcome)[..] else {
        panic!("{outcome:#?}")
    };
    assert!(first.contains("new:\nerror[ssh.refused]") && !outcome.stdout.contains("cleared"), "{outcome:#?}");
    assert!(removed.contains("no longer checked: error[ssh.refused] on node3"), "{removed}");
    assert!(["names no hosts", "state watches node[2-4]"].iter().all(|it| outcome.stderr.contains(it)), "{outcome:#?}");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn an_alarm_clears_only_when_it_is_looked_for_again() {
    let script = r#"watch() { check hosts.txt --skip pingpong -q --state state --path /srv/data -- ./ring; }
        on node2 'touch /srv/data'; touch /srv/data; on node3 'touch /srv/data'
        echo 'export OMPI_MCA_btl_tcp_if_include=eth9' >/srv/pin
        pinned() { (. /srv/pin; watch); }
        pinned; WITH_PATH=/opt/local/bin:/usr/bin:/bin pinned
        ip route add unreachable 10.77.0.4; pinned
        ip route del unreachable 10.77.0.4; on node4 'touch /srv/data'; watch"#;
    let outcome = as_root(Lab::new("openmpi-4").setup("everywhere 'chmod 1777 /srv'"), script);
    let [first, without_mpi, unreached, mended, ""] = parts(&outcome)[..] else { panic!("{outcome:#?}") };
    for code in ["error[iface.pinned-absent]", "error[paths.missing]"] {
        assert!(first.contains(&format!("new:\n{code}")), "{outcome:#?}");
        assert!(mended.contains(&format!("cleared: {code}")), "{outcome:#?}");
    }
    assert!(without_mpi.contains("no MPI found") && unreached.contains("new:\n"), "{outcome:#?}");
    assert!(!without_mpi.contains("cleared") && !unreached.contains("cleared: error"), "{outcome:#?}");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn trouble_with_our_own_files_does_not_hide_the_dead_node() {
    let script = r#"mount -t tmpfs -o size=4k,mode=1777 tmpfs /srv; cat /dev/zero >/srv/fill
        check hosts.txt -q --state /srv/state --format prometheus --output /srv/metrics
        check hosts.txt --state /srv/state --format nagios
        user 'clustercheck hosts.txt --state whole >/dev/null; head -c 60 whole | tee kept >damaged'
        check hosts.txt -q --state damaged; cmp ~user/job/{kept,damaged} && echo intact
        user 'clustercheck hosts.txt -q --state state >/dev/null &
            until grep -q " $! " /proc/locks; do :; done; kill -STOP $!; echo $! >pid
            clustercheck hosts.txt -q --state state; echo "exit $?"; kill -KILL $!'
        echo ====; cat ~user/job/pid"#;
    let outcome = as_root(Lab::new("mpich-3").fault("sshd-down"), script);
    let [full, nagios, damaged, stuck, pid] = parts(&outcome)[..] else { panic!("{outcome:#?}") };
    for said in [full, nagios, damaged, stuck] {
        assert!(said.contains("error[ssh.refused]") && said.contains("warning[system.state-unusable]"), "{said}");
        assert!(said.ends_with("exit 2\n"), "{said}");
    }
    assert!(full.contains("warning[system.output-failed]") && nagios.starts_with("CLUSTERCHECK CRITICAL"));
    assert!(stuck.contains(&format!("(process {})", pid.trim())), "{stuck}");
    assert!(damaged.contains("damaged is damaged") && outcome.stdout.contains("intact\n"), "{outcome:#?}");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn under_a_tight_limit_it_works_or_names_the_limit() {
    let limits = ["-u 2", "-u 8", "-u 14", "-u 24", "-s 64", "-s 256", "-v 60000", "-v 500000", "-n 8", "-n 12"];
    let run = |limit| format!("(ulimit {limit}; exec {PREFLIGHT}) 2>&1; echo \"exit $?\"; echo ====\n");
    const PREFLIGHT: &str = "clustercheck hosts.txt --timeout 20 --skip pingpong -- ./ring";
    let outcome = Lab::new("openmpi-4").run(&limits.map(run).concat());
    assert_eq!(parts(&outcome).len(), limits.len() + 1, "{outcome:#?}");
    for (limit, said) in limits.iter().zip(parts(&outcome)) {
        let must_work = ["-s 256", "-v 500000"].contains(limit);
        let is_named = said.contains(&format!("ulimit {}", &limit[..2]));
        let has_failed = said.ends_with("exit 3\n") || said.ends_with("exit 2\n");
        assert!(said.ends_with("exit 0\n") || (is_named && has_failed && !must_work), "{limit}: {said}");
        assert!(!said.contains("cut short by a limit") || said.contains("[system.check-limited]"), "{limit}: {said}");
        let blames_others = |line: &str| line.starts_with("error[") && !line.starts_with("error[system.");
        assert!(!said.lines().any(blames_others) && !said.contains("panicked"), "{limit}: {said}");
    }
}
