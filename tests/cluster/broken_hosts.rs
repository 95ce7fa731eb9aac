//! The worst day of a cluster. Every run must end, report on the hosts that answered, and leave nothing behind.

use clustercheck::testing::{Report, Verdict};

use crate::cores::together;
use crate::lab::{Lab, Outcome};
use crate::preflight::{PREFLIGHT, SURVEY, alarms, detail};

/// Defines `leftovers`, which waits up to five seconds and then lists our processes and files on every node.
const LEFTOVERS: &str = r#"
    look='pgrep -u user -af "[c]lustercheck|[B]atchMode.*LogLevel" | grep -v leftovers; find /home /tmp /var/tmp /dev/shm -name ".clustercheck-*" -o -name "part.*" 2>/dev/null'
    leftovers() {
        for _ in {1..10}; do
            found=$(for n in ${1:-node1 node2 node3 node4}; do ssh -n $n ": leftovers; $look"; done)
            [[ $found ]] || return 0
            sleep 0.5
        done
        echo "left behind: $found" >&2; return 1
    }"#;

/// Runs the script, and fails if anything of ours is left on these nodes.
fn run_tidily(lab: Lab, script: &str, nodes: &str) -> Outcome {
    let outcome = lab.run(&format!("{LEFTOVERS}\n{script}\nstatus=$?; leftovers '{nodes}'; exit $status"));
    assert!(!outcome.stderr.contains("left behind"), "{outcome:?}");
    outcome
}

/// Installs `~/agent`, which is the real agent except on node3, where `sabotage` runs when `question` arrives.
fn saboteur(question: &str, sabotage: &str) -> String {
    format!(
        r#"cp "$(type -P clustercheck)" ~/real; cat >~/agent <<'END'
#!/bin/bash
[[ $HOSTNAME == node3 ]] || exec ~/real "$@"
exec 3> >(exec ~/real "$@"); agent=$!
while read -r line; do
    [[ $line != *'"{question}"'* ]] || {{ {sabotage}; }}
    printf '%s\n' "$line" >&3
done
kill -CONT $agent
END
        chmod +x ~/agent"#
    )
}

const WITH_SABOTEUR: &str = "clustercheck hosts.txt --agent ~/agent --format json -- ./ring";

fn assert_only_node3_is_lost(report: &Report, case: &str) {
    assert_eq!((report.verdict, alarms(report)), (Verdict::Unknown, vec!["ssh.agent-lost node3".to_owned()]), "{case}");
    assert_eq!(detail(report, "ports"), "all 6 connections between hosts work; not checked on node3", "{case}");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn an_agent_that_freezes_or_is_killed_in_any_phase() {
    let cases = ["Describe", "Resolve", "Inspect", "Listen", "Dial", "PingPong"];
    together(cases, |question| {
        for sabotage in ["kill -STOP $agent", "kill -KILL $agent"] {
            let script = format!("{}\n{WITH_SABOTEUR}", saboteur(question, sabotage));
            let outcome = run_tidily(Lab::new("mpich-3"), &script, "");
            assert_only_node3_is_lost(&outcome.report(), &format!("{sabotage} at {question}"));
        }
    });
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_node_that_drops_off_the_network_in_mid_run() {
    let unplug = "(until [[ -e $STATE/home/user/now ]]; do sleep 0.02; done; ip link set 3-eth0 down) &>/dev/null &";
    for question in ["Describe", "Dial"] {
        let script = format!("{}\n{WITH_SABOTEUR}", saboteur(question, "touch ~/now; sleep 1"));
        let outcome = run_tidily(Lab::new("mpich-3").setup(unplug), &script, "node1 node2 node4");
        assert_only_node3_is_lost(&outcome.report(), question);
    }
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn an_agent_that_talks_nonsense_or_never_stops() {
    for sabotage in [
        "echo '@clustercheck@ - = {\"x\": 1}'",
        "head -c 1M /dev/urandom; exit",
        "cat /dev/zero; exit",
        "yes \"@clustercheck@ - + $(printf %0900d 0)\"; exit",
    ] {
        let outcome =
            run_tidily(Lab::new("mpich-3"), &format!("{}\n{WITH_SABOTEUR}", saboteur("Listen", sabotage)), "");
        assert_only_node3_is_lost(&outcome.report(), sabotage);
    }
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn ctrl_c_and_kill_9_leave_nothing() {
    for signal in ["INT", "KILL"] {
        // The hung mount holds the run at the point where the tokens are out and a probe is stuck.
        let script = format!(
            "set -m; clustercheck hosts.txt -- ./ring & until ls ~/job/.clustercheck-* &>/dev/null; do sleep 0.02; done
            sleep 0.5; kill -{signal} -- -$!; wait"
        );
        run_tidily(Lab::new("openmpi-4").fault("hung-mount"), &script, "node1 node2 node4");
        let script = format!(
            "set -m; clustercheck hosts.txt >/dev/null &
            until compgen -G ~/'.cache/clustercheck/*' >/dev/null; do :; done; kill -{signal} -- -$!; wait
            for wait in 0.1 0.2 0.4 0.8 1.6; do clustercheck hosts.txt >/dev/null & sleep $wait; kill -{signal} -- -$!; wait; done"
        );
        run_tidily(Lab::new("openmpi-4").fault("firewall-drops"), &script, "");
        run_tidily(
            Lab::new("openmpi-4").fault("slurm").fault("slow-link"),
            &format!("salloc -Q -N 4 timeout -s {signal} 1 clustercheck bench"),
            "",
        );
    }
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_deadline_ends_a_run_with_what_is_known() {
    let script = "clustercheck hosts.txt --login-timeout 1h --timeout 5 --format json";
    let report = run_tidily(Lab::new("mpich-3").fault("startup-file-waits"), script, "node1 node2 node3").report();
    assert_eq!(report.verdict, Verdict::Unknown);
    assert!(alarms(&report).contains(&"ssh.startup-hangs node4".to_owned()), "{report:?}");
    assert_eq!(report.hosts.iter().map(|host| host.reached).collect::<Vec<_>>(), [true, true, true, false]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn half_the_hosts_are_down() {
    let lab = Lab::new("openmpi-4").nodes(8).setup("for n in 2 4 6 8; do on node$n 'ip link set eth0 down'; done");
    let report = run_tidily(lab, PREFLIGHT, "node1 node3 node5 node7").report();
    assert_eq!(alarms(&report), ["ssh.no-route node2,node4,node6,node8"]);
    assert_eq!(detail(&report, "ports"), "all 12 connections between hosts work; not checked on node[2,4,6,8]");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn every_login_takes_twelve_seconds() {
    let slow = r#"on node1 "echo '[ -z \"\$SSH_CONNECTION\" ] || sleep 12' >>/home/user/.bashrc""#;
    assert_eq!(Lab::new("openmpi-4").setup(slow).run(PREFLIGHT).report().verdict, Verdict::Ready);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn home_and_tmp_are_full_or_read_only() {
    let full_home =
        "everywhere 'mkdir -p /home/user/.cache; mount -t tmpfs -o size=64k,uid=2000 tmpfs /home/user/.cache'";
    let read_only_home = "everywhere 'mount -o remount,bind,ro /home'";
    let bad_tmp = "on node2 'mount -o remount,noexec /tmp'; on node3 'mount -o remount,ro /tmp'; on node4 'mount -o remount,size=64k /tmp'";
    for home in [full_home, read_only_home] {
        let report = run_tidily(Lab::new("mpich-3").setup(home).setup(bad_tmp), PREFLIGHT, "").report();
        assert!(report.hosts.iter().all(|host| host.reached), "{home}: {report:?}");
        assert_ne!(report.verdict, Verdict::Blocked);
    }
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_node_with_nowhere_to_run_the_agent_is_unknown_until_one_is_installed() {
    let lab = || Lab::new("mpich-3").fault("tmp-noexec").setup("on node3 'mount -o remount,bind,noexec /home'");
    let report = lab().run("clustercheck hosts.txt --format json").report();
    assert_eq!((report.verdict, alarms(&report)), (Verdict::Unknown, vec!["ssh.agent-cannot-run node3".to_owned()]));
    let install = "for n in node2 node3 node4; do on node1 'cat /opt/local/bin/clustercheck' | on $n 'install -m 755 /dev/stdin /opt/local/cc'; done";
    assert_eq!(
        lab().setup(install).run("clustercheck hosts.txt --agent /opt/local/cc --format json").report().verdict,
        Verdict::Ready
    );
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_binary_for_another_processor_is_unknown() {
    // Byte 18 of an ELF file names its processor; 183 is AArch64.
    let script = r"cp /bin/true ~/arm; printf '\267' | dd of=~/arm bs=1 seek=18 conv=notrunc status=none
        clustercheck hosts.txt --agent ~/arm --format json";
    let report = Lab::new("mpich-3").run(script).report();
    assert_eq!(
        (report.verdict, alarms(&report)),
        (Verdict::Unknown, vec!["ssh.agent-cannot-run node2,node3,node4".to_owned()])
    );
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn two_users_and_two_runs_of_each_start_at_once_on_a_cold_cache() {
    let second_user = r#"everywhere 'echo other:x:2001:2001::/home/other:/bin/bash >>/etc/passwd; echo "other:*:19000::::::" >>/etc/shadow'
        on node1 'cp -a /home/user /home/other; chown -R 2001 /home/other; chmod 555 /home/user /home/other'"#;
    let script = r#"for u in user user other other; do
            setpriv --reuid $u --regid 2000 --clear-groups env HOME=/home/$u USER=$u clustercheck hosts.txt --skip pingpong --format json | jq -r .verdict &
        done; wait"#;
    let outcome = Lab::new("openmpi-4").setup(second_user).as_root().run(script);
    assert_eq!(outcome.stdout, "ready\n".repeat(4), "{outcome:?}");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_damaged_or_foreign_cache_is_never_run() {
    let script = r#"verdict() { clustercheck hosts.txt --format json | jq -r .verdict; }
        verdict; agent=$(echo ~/.cache/clustercheck/agent-*); size=$(stat -c %s $agent)
        until truncate -s 100000 $agent 2>/dev/null; do sleep 0.1; done; verdict
        rm $agent; printf '#!/bin/sh\ntouch ~/ran\nexit\n' >$agent; chmod +x $agent; truncate -s $size $agent; verdict
        ls ~/ran"#;
    assert_eq!(Lab::new("mpich-3").run(script).stdout, "ready\n".repeat(3));
    let foreign = "everywhere 'install -d -o 2001 -m 777 /home/user/.cache/clustercheck /tmp/clustercheck-2000'";
    let script = "clustercheck hosts.txt --format json | jq -r .verdict; ssh node2 'ls ~/.cache/clustercheck/* /tmp/clustercheck-2000/*'";
    assert_eq!(Lab::new("mpich-3").setup(foreign).run(script).stdout, "ready\n");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_stranger_at_a_probe_port_learns_nothing_and_disturbs_nothing() {
    // node3 pauses before it dials, which keeps every host's port open.
    let script = format!(
        r#"{}
        {WITH_SABOTEUR} >report & until [[ -e ~/now ]]; do sleep 0.02; done
        exec 5<>/dev/tcp/node2/1024 6<>/dev/tcp/node2/1024; printf 'GET / HTTP/1.0\r\nHost: node2\r\n\r\n' >&6
        head -c 1M /dev/urandom 2>/dev/null >/dev/tcp/node2/1024
        echo "the stranger got $(cat <&6 2>/dev/null | wc -c) bytes" >&2; wait $!; cat report"#,
        saboteur("Dial", "touch ~/now; sleep 2")
    );
    let outcome = run_tidily(Lab::new("openmpi-4"), &script, "");
    assert!(outcome.stderr.contains("the stranger got 0 bytes"), "{outcome:?}");
    assert_eq!(outcome.report().verdict, Verdict::Ready);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_node_has_only_busybox() {
    let busybox = r#"on node3 'mkdir /run/bin; cp /bin/busybox /run/bin; for a in $(busybox --list); do ln -s busybox /run/bin/$a 2>/dev/null || :; done
        sed -i "/^user:/s,/bin/bash,/bin/sh," /etc/passwd; mount -t tmpfs -o uid=2000 tmpfs /srv
        mkdir -p /home/user/.cache; mount --bind /srv /home/user/.cache; chown 2000 /srv; mount --bind /run/bin /usr/bin'"#;
    let report = Lab::new("openmpi-5").beside_others().setup(busybox).run(SURVEY).report();
    assert_eq!(
        (report.verdict, detail(&report, "ports")),
        (Verdict::Ready, "all 12 connections between hosts work"),
        "{report:?}"
    );
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_node_has_glibc_2_17() {
    // node3's logins land in a tree with that C library and its getent, and busybox for the rest.
    let old_system = r#"on node3 'old=$(echo /opt/glibc-2.17/*/sysroot); mkdir /run/old; cd /run/old; mkdir -p usr/bin; ln -s usr/bin bin
        for d in etc home opt proc sys dev tmp; do mkdir $d; mount --rbind /$d $d; done
        mkdir lib64; mount --bind $old/lib64 lib64; cp $old/usr/bin/getent /bin/busybox usr/bin/
        for a in $(busybox --list); do ln -s busybox usr/bin/$a 2>/dev/null || :; done
        sed -i "/^user:/s,/bin/bash,/bin/sh," /etc/passwd'
        sshd_set node3 'ChrootDirectory /run/old'"#;
    let script = "ssh node3 /lib64/libc.so.6 | head -1 >&2; cp /bin/true ~/dynamic
        clustercheck hosts.txt --agent ~/dynamic >&2; clustercheck hosts.txt --only dns,ssh,paths,mpi,iface,ports --format json";
    let outcome = Lab::new("mpich-3").setup(old_system).run(script);
    assert!(outcome.stderr.contains("version 2.17") && outcome.stderr.contains("linked dynamically"), "{outcome:?}");
    let report = outcome.report();
    assert_eq!((report.verdict, detail(&report, "dns")), (Verdict::Ready, "16 lookups on 4 hosts"), "{report:?}");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_cluster_has_only_ipv6() {
    let ipv6 = r#"everywhere 'ip addr flush dev eth0; ip addr add fd00::$N/64 dev eth0 nodad; sed -i "s/^10.77.0./fd00::/" /etc/hosts'"#;
    let outcome = Lab::new("mpich-4").setup(ipv6).run(&format!("{PREFLIGHT}; LIMIT=5 job >&2"));
    let report = outcome.report();
    assert!(report.hosts.iter().all(|host| host.reached));
    assert_eq!(
        (alarms(&report), outcome.status),
        (vec!["iface.no-common-network node1,node2,node3,node4".to_owned()], 1)
    );
    assert_eq!(detail(&report, "ports"), "all 12 connections between hosts work");
    // This build of Open MPI does speak IPv6.
    let outcome = Lab::new("openmpi-5").setup(ipv6).run(&format!("{PREFLIGHT} && job >&2"));
    assert_eq!((outcome.report().verdict, outcome.status), (Verdict::Ready, 0));
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_hosts_are_behind_a_jump_host_that_sheds_logins() {
    let jump = r#"sshd_set node2 'MaxStartups 4'
        on node1 'printf "Host node* !node2\n  ProxyJump node2\n" >/home/user/.ssh/config; chown user /home/user/.ssh/config'"#;
    let report = run_tidily(Lab::new("mpich-3").nodes(12).setup(jump), SURVEY, "").report();
    assert_eq!((report.verdict, alarms(&report)), (Verdict::Ready, vec![]));
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_launch_host_is_not_listed() {
    let script = format!("sed -i /node1/d hosts.txt; {PREFLIGHT}");
    let report = Lab::new("mpich-4").run(&script).report();
    assert_eq!((report.verdict, report.hosts.len()), (Verdict::Ready, 3));
    assert_eq!(
        alarms(&Lab::new("mpich-4").fault("firewall-rejects-on-head").run(&script).report()),
        ["ports.rejected node1"]
    );
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn this_process_may_open_few_files() {
    let lab = || Lab::new("intel-2018").nodes(16);
    assert_eq!(
        lab().run(&format!("ulimit -n 48; {PREFLIGHT}")).report().hosts.iter().filter(|host| host.reached).count(),
        16
    );
    let report = lab().run(&format!("ulimit -n 24; {PREFLIGHT}")).report();
    assert!(report.verdict == Verdict::Unknown && alarms(&report)[0].starts_with("ssh.not-tried"), "{report:?}");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_full_disk_keeps_the_old_file_and_no_part_of_the_new() {
    let full = "on node1 'mount -t tmpfs -o size=4k,mode=1777 tmpfs /srv; echo old >/srv/out; chown user /srv/out'";
    let script = "for flag in --output --save --write-hostfile; do clustercheck hosts.txt $flag /srv/out >/dev/null; echo $?; done; cat /srv/out
        state() { clustercheck hosts.txt --state /srv/state \"$@\" >/dev/null; echo $?; }
        state; rm /srv/out; state; cp /srv/state kept; state --path /absent; cmp kept /srv/state; ls -A /srv";
    assert_eq!(Lab::new("mpich-3").setup(full).run(script).stdout, "3\n3\n3\nold\n3\n0\n2\nstate\nstate.lock\n");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn this_process_may_write_only_small_files() {
    let script = format!("ulimit -f 1; clustercheck hosts.txt --save big >&2; echo $? >&2; ls big* >&2; {SURVEY}");
    let outcome = run_tidily(Lab::new("mpich-3"), &script, "");
    assert_eq!(outcome.report().verdict, Verdict::Ready);
    let with_rehearsal = Lab::new("mpich-3").run(&format!("ulimit -f 1; {PREFLIGHT}")).report();
    assert_eq!(alarms(&with_rehearsal), ["launch.unchecked"]);
    assert!(outcome.stderr.contains("File too large (os error 27)\n3\nls: cannot access"), "{outcome:?}");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn stdout_closes_early() {
    let outcome = run_tidily(
        Lab::new("mpich-3").fault("sshd-down"),
        "clustercheck hosts.txt | true; (exit ${PIPESTATUS[0]})",
        "node1 node2",
    );
    assert_eq!((outcome.status, outcome.stderr.as_str()), (2, ""));
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_hostile_path_stays_a_path_here_and_in_the_fix() {
    let script = r#"dir='/srv/a b'\''"$(touch ~/ran)'; mkdir -p "$dir"; echo data >"$dir/in"; cp "$(type -P clustercheck)" "$dir"
        fix=$("$dir/clustercheck" hosts.txt --path "$dir/in" --format json | jq -r '.findings[0].fixes[0].command')
        eval "$fix"; [[ ! -e ~/ran ]] && "$dir/clustercheck" hosts.txt --path "$dir/in" --format json"#;
    assert_eq!(Lab::new("mpich-3").run(script).report().verdict, Verdict::Ready);
}
