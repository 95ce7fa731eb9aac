//! Our logins: what they must not disturb, and the ssh set-ups that they meet.

use crate::cores::together;
use crate::lab::{Lab, MPIS};

/// `check` prints the verdict with each error and warning, and `real` says whether the real job runs.
const FUNCTIONS: &str = r#"
    check() {
        clustercheck "${@:-hosts.txt}" --format json -- ./ring >~/report
        jq -r '[.verdict, (.findings[] | select(.severity != "note") | .code, (.hosts | join(",")))] | join(" ")' ~/report
    }
    real() { if LIMIT=${1:-20} job >&2; then echo runs; else echo fails; fi; }
    config() { printf '%s\n' "$@" >~/.ssh/config; }
    on_login() { echo "[ -z \"\$SSH_CONNECTION\" ] || $1" >>~/.bashrc; }
    connections() { grep -c '^Connection from' ~/sshd.log; : >~/sshd.log; }
"#;

/// `fix` types the first N printed commands in tcsh, and again in sh. The user answers ssh's questions.
const FIX: &str = r#"
    printf '#!/bin/sh\ncase $1 in *yes/no*) echo yes ;; *password*) echo lab ;; *id_ed25519*) echo phrase ;; *) echo ;; esac\n' >~/answer
    chmod +x ~/answer
    fix() {
        jq -r "[.findings[0].fixes[] | select(.command != \"\")][:${1:-1}][].command" ~/report >~/typed
        for shell in 'tcsh -f' 'sh -e'; do
            SSH_ASKPASS=~/answer SSH_ASKPASS_REQUIRE=force $shell ~/typed >&2 || echo "failed in $shell: $(<~/typed)"
        done
    }
"#;

fn lab(nodes: usize) -> Lab {
    Lab::new("mpich-3").nodes(nodes).limit(90)
}

/// A set-up after which `connections` counts those to this node.
fn logged(node: &str, options: &str) -> String {
    format!(
        "sshd_stop {node}; on {node} 'install -o user /dev/null /home/user/sshd.log
        /usr/sbin/sshd -E /home/user/sshd.log -o LogLevel=VERBOSE {options}'"
    )
}

#[track_caller]
fn expect(lab: Lab, script: &str, lines: &[&str]) {
    let outcome = lab.run(&format!("{FUNCTIONS}{FIX}{script}"));
    assert_eq!(Vec::from_iter(outcome.stdout.lines()), lines, "\n{}{}", outcome.stdout, outcome.stderr);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn no_login_becomes_a_master_forwards_a_port_or_runs_a_local_command() {
    // Each login notes the masters and forwarded ports that its own ssh has by then. node4 is a jump host, and
    // with a radix of 1, node2 logs in to node3.
    let script = r#"
        config 'ControlMaster auto' 'ControlPath ~/.ssh/cm-%C' 'ControlPersist 60' 'PermitLocalCommand yes' \
            'LocalCommand touch ~/local-command' 'RemoteForward 8888 localhost:22' 'Host node2' 'ProxyJump node4'
        on_login '{ echo login; ls ~/.ssh | grep cm-; ss -Hltn sport 8888; } >>~/seen'
        sed -i /node4/d hosts.txt
        OMPI_MCA_routed_radix=1 OMPI_MCA_plm_rsh_agent='ssh -M' check hosts.txt --skip launch
        uniq -c ~/seen | xargs; ls ~ ~/.ssh | grep -c 'cm-\|local-command'"#;
    expect(Lab::new("openmpi-4"), script, &["ready", "3 login", "0"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_rehearsal_leaves_no_master_and_runs_no_local_command() {
    let script = r#"
        config 'ControlMaster auto' 'ControlPath ~/.ssh/cm-%C' 'ControlPersist 60'; check
        config 'PermitLocalCommand yes' 'LocalCommand touch ~/local-command'; check
        ls ~ ~/.ssh | grep -c 'cm-\|local-command'"#;
    together(MPIS, |mpi| expect(Lab::new(mpi).nodes(3), script, &["ready", "ready", "0"]));
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_master_that_exists_is_used_and_survives() {
    // Without the key, only the masters let anyone in. The newer ssh has the jump host in its `%C`.
    let script = r#"
        config 'ControlMaster auto' 'ControlPath ~/.ssh/cm-%C' 'Host node3' 'ProxyJump node2'
        for PATH in $PATH /opt/openssh/bin:$PATH; do
            ssh -fN node2 >&2; check; ssh -fN node3 >&2
            mv ~/.ssh/id_ed25519 ~/key; check; mv ~/key ~/.ssh/id_ed25519
            for node in node3 node2; do ssh -O exit $node && echo alive; done
            while ls ~/.ssh | grep -q cm-; do sleep 0.05; done
        done"#;
    expect(lab(3), script, &["ready", "ready", "alive", "alive"].repeat(2));
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_jump_host_that_refuses_gets_one_login_and_the_blame() {
    let script = r#"
        for proxy in 'ProxyJump node2' 'ProxyCommand ssh -q -W %h:%p node2'; do
            config 'Host c*' 'HostName node3' "$proxy"; check -H 'c[01-40]'; connections
        done
        echo 'ssh -o BatchMode=yes -W "$1" node2' >~/proxy
        config 'Host c*' 'HostName node3' 'ProxyCommand sh ~/proxy %h:%p'; check -H 'c[01-40]'; connections
        grep -c 'node2: Permission denied' ~/report"#;
    let refusing = logged("node2", "-o AuthorizedKeysFile=/none");
    let (named, hidden) = ("blocked ssh.jump-host node2", "blocked ssh.jump-host node1");
    expect(lab(3).setup(&refusing), script, &[named, "1", named, "1", hidden, "1", "1"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_blame_falls_on_the_right_one_of_a_chain() {
    let script = r#"
        printf 'node1\nnode4\n' >hosts.txt
        config 'Host node4' 'ProxyJump node2,node3'; check
        config 'Host node4' 'ProxyJump node3,node2'; check
        config 'Host node4' 'ProxyJump node5'; check
        config 'Host node4' 'ProxyJump node2'; check
        echo node3 >>hosts.txt; config 'Host node3 node4' 'ProxyJump node2'; check"#;
    let [down, closed] = ["blocked ssh.jump-host node3", "blocked ssh.jump-host node5"];
    let lab = lab(5).fault("sshd-down").setup("sshd_set node5 'AllowTcpForwarding no'");
    expect(lab, script, &[down, down, closed, "ready", "blocked ssh.refused node3"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_sound_jump_host_is_not_flooded() {
    // The nodes refuse the key, so each login is short. sshd would drop a tenth that came at once.
    let script = r#"
        config 'Host c*' 'HostName node3' 'ProxyJump node2'; check -H 'c[01-24]' | cut -d ' ' -f 1,2
        grep -c MaxStartups ~/sshd.log; connections"#;
    let lab = lab(3).fault("key-not-authorized").setup(&logged("node2", "-o MaxStartups=9"));
    expect(lab, script, &["blocked ssh.password-wanted", "0", "24"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn freeipas_proxy_is_no_jump_host() {
    // Like the real one, this stand-in connects straight to the host.
    let script = r#"
        printf '#!/bin/sh\nexec busybox nc $3 $2\n' >~/sss_ssh_knownhostsproxy; chmod +x ~/sss_ssh_knownhostsproxy
        config 'ProxyCommand ~/sss_ssh_knownhostsproxy -p %p %h'; check"#;
    expect(lab(4).fault("key-not-authorized"), script, &["blocked ssh.password-wanted node3"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_penalty_is_named_on_a_node_and_on_a_jump_host() {
    let new_sshd = "sshd_stop node2; on node2 'mount -t tmpfs -o mode=755 tmpfs /var; mkdir /var/empty
        /opt/openssh/bin/sshd -f /etc/ssh/sshd_config \
        -o \"PerSourcePenalties authfail:60 min:1\"'";
    let script = r#"
        check; sshpass -p wrong ssh -o PubkeyAuthentication=no -o NumberOfPasswordPrompts=1 node2 true
        while ssh node2 true; do sleep 0.1; done; check
        sed -i /node2/d hosts.txt; config 'Host node3' 'ProxyJump node2'; check; grep -c PerSourcePenalties ~/report"#;
    expect(
        lab(3).setup(new_sshd),
        script,
        &["ready", "blocked ssh.penalised node2", "blocked ssh.jump-host node2", "1"],
    );
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn options_get_the_verdict_of_the_real_launch() {
    let script = r#"
        config 'StdinNull yes'; check; real
        config 'LocalForward 8888 localhost:22'; check; real
        config 'ExitOnForwardFailure yes' 'Host node2' 'LocalForward 8888 localhost:22'; check; real
        config 'ExitOnForwardFailure yes' 'LocalForward 8888 localhost:22'; check; real 2"#;
    let mut lines = ["ready", "runs"].repeat(3);
    lines.extend(["blocked ssh.option-stops-job node1", "fails"]);
    expect(lab(3), script, &lines);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_start_up_file_that_takes_the_input_is_found() {
    let script = r#"
        cp ~/.bashrc ~/plain
        on_login 'exec bash'; check; cp ~/plain ~/.bashrc
        on_login 'cat >/dev/null'; check
        sed -i 's,cat >,cat </dev/null >,' ~/.bashrc; fix 2>&1; real 2>/dev/null"#;
    let (fails, reads) = ("blocked ssh.startup-fails node2,node3", "unknown ssh.startup-reads-input node2,node3");
    expect(lab(3), script, &[fails, reads, "ok", "ok", "runs"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn sshpass_logs_in_and_its_password_stays_out_of_the_logins() {
    let script = r#"
        export OMPI_MCA_plm_rsh_agent='sshpass -p lab ssh'; check; real
        OMPI_MCA_plm_rsh_agent='sshpass -p hunter2 ssh -vvv' check hosts.txt --save ~/saved
        gzip -dcf ~/saved | jq -c '.nodes[].login' >~/logins; grep -c 'Permission denied' ~/logins; grep -c hunter2 ~/logins"#;
    let lab = Lab::new("openmpi-4").nodes(3).fault("key-not-authorized");
    expect(lab, script, &["ready", "runs", "blocked ssh.password-wanted node3", "1", "0"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn each_fix_of_the_users_own_files_works_twice() {
    let cases = [
        ("sed -i /^node[23],/d ~/.ssh/known_hosts", "ssh.host-key-unknown node2,node3", 1),
        ("sed -i '/^node2/d; /^node1/s/node1,[^ ]*/node2/' ~/.ssh/known_hosts", "ssh.host-key-changed node2", 2),
        ("chmod 644 ~/.ssh/id_ed25519", "ssh.password-wanted node2,node3", 1),
        ("chmod 777 ~", "ssh.password-wanted node2,node3", 1),
        (": >~/.ssh/authorized_keys", "ssh.password-wanted node2,node3", 1),
        ("rm ~/.ssh/id_*", "ssh.password-wanted node2,node3", 2),
        ("config; chmod 666 ~/.ssh/config", "ssh.bad-configuration node1", 1),
        ("config 'ControlMaster auto' 'ControlPath ~/sockets/%h'", "ssh.option-stops-job node1", 1),
        ("config 'Host node3' 'ProxyJump node2'; ssh-keygen -R node2 >&2", "ssh.jump-host node2", 1),
    ];
    let script: String = cases.iter().map(|(fault, _, fixes)| format!("{fault}; check; fix {fixes}; real\n")).collect();
    let lines = Vec::from_iter(cases.iter().flat_map(|(_, alarm, _)| [format!("blocked {alarm}"), "runs".to_owned()]));
    expect(lab(3), &script, &Vec::from_iter(lines.iter().map(String::as_str)));
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_fixes_for_many_hosts_and_for_a_passphrase_work_twice() {
    let script = r#"
        : >~/.ssh/known_hosts; check; fix; real
        ssh-keygen -qp -N phrase -f ~/.ssh/id_ed25519 >&2; check
        line=$(jq -r '.findings[0].fixes[-1].command' ~/report); export SSH_ASKPASS=~/answer
        SSH_ASKPASS_REQUIRE=force eval "$line && $line" >&2; real"#;
    let [unknown, locked] =
        ["host-key-unknown", "password-wanted"].map(|it| format!("blocked ssh.{it} node2,node3,node4,node5"));
    expect(lab(5), script, &[&unknown, "runs", &locked, "runs"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_fix_of_the_sites_files_needs_root_and_works_twice() {
    let setup = format!(
        r#"cat >$STATE/home/functions <<'END'{FUNCTIONS}END
        user() {{ as_user bash -c ". /home/functions; $1" >>$STATE/home/seen; }}
        mend() {{
            user "check; jq '.findings[0].fixes[0].needs_root' ~/report"
            for _ in 1 2; do as_root sh -ec "$(jq -r '.findings[0].fixes[0].command' $STATE/home/user/report)"; done
        }}
        on node1 'install -m 644 /home/user/.ssh/known_hosts /etc/ssh/ssh_known_hosts; : >/home/user/.ssh/known_hosts'
        mend; user 'ssh -o StrictHostKeyChecking=accept-new node3 true; real'
        on node1 'echo "Include /etc/ssh/site" >/etc/ssh/ssh_config; install -m 666 /dev/null /etc/ssh/site'
        mend; user real"#
    );
    let lines =
        ["blocked ssh.host-key-changed node3", "true", "runs", "blocked ssh.bad-configuration node1", "true", "runs"];
    expect(lab(3).fault("host-key-changed").setup(&setup), "cat /home/seen", &lines);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_fix_for_a_login_shell_works_twice() {
    let setup = r#"on node3 'sed -i "/^user:/s,/bin/bash,/usr/bin/tcsh," /etc/passwd'"#;
    let script = r#"
        printf 'node1\nnode3\n' >hosts.txt; line=("$(type -P mpirun)" --hostfile hosts.txt --map-by node -n 2 ./ring)
        clustercheck --format json -- "${line[@]}" >~/report; jq -r '.findings[0].code' ~/report
        fix=$(jq -r '.findings[0].fixes[] | select(.hosts == ["node3"]).command' ~/report)
        for _ in 1 2; do echo lab | ssh node3 "$fix" >&2 || echo failed; done; "${line[@]}" </dev/null"#;
    expect(Lab::new("openmpi-4").nodes(3).setup(setup), script, &["ssh.startup-fails", "ring ok: 2 ranks"]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_fix_that_leaves_a_dead_host_out_works_twice() {
    let script = r#"
        check; line=$(jq -r '.findings[0].fixes[-1].command' ~/report); echo "$line"
        for _ in 1 2; do sh -c "$line" >&2; xargs <good.txt; done; cp good.txt hosts.txt; real"#;
    let lab = lab(3).setup("on node1 'ip route add unreachable 10.77.0.3'");
    let line = "clustercheck hosts.txt --write-hostfile good.txt";
    expect(lab, script, &["blocked ssh.no-route node3", line, "node1 node2", "node1 node2", "runs"]);
}
