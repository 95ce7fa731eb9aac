//! Each kind of printed fix is typed twice, and then the real job runs. Those for ssh are in `logins.rs`,
//! and those that need systemd or SELinux in `tests/rack/fixes`.

use clustercheck::testing::Verdict;

use crate::lab::Lab;
use crate::preflight::{PREFLIGHT, alarms};

/// Three nodes, of which the faults pick the third.
fn lab(mpi: &str) -> Lab {
    Lab::new(mpi).nodes(3).with("typist")
}

/// `arguments` are those of `type_fix`. Afterwards the job must run, and the preflight find nothing.
#[track_caller]
fn cured(lab: Lab, arguments: &str) {
    cured_for(lab, arguments, "job");
}

#[track_caller]
fn cured_for(lab: Lab, arguments: &str, job: &str) {
    let script = format!(
        "touch ~/typed; . ~/typed >&2; ({job}) >&2 && clustercheck --skip pingpong --format json hosts.txt -- ./ring"
    );
    let outcome = lab.setup(&format!("type_fix {arguments}")).run(&script);
    assert_eq!(outcome.status, 0, "{arguments}: {outcome:?}");
    let report = outcome.report();
    assert_eq!((report.verdict, alarms(&report)), (Verdict::Ready, vec![]), "{arguments}: {}", outcome.stderr);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn fixes_for_names_work() {
    let unterminated = r#"on node3 'printf "127.0.0.1 localhost\n10.77.0.2 node2\n10.77.0.1 node1" >/etc/hosts'"#;
    let is_whole = "ssh node3 'getent hosts node1 && test $(grep -c node3 /etc/hosts) = 1' && job";
    cured_for(lab("intel-2018").setup(unterminated), "dns.self-unresolvable /etc/hosts", is_whole);
    cured(lab("intel-2018").fault("business-card"), "dns.self-unresolvable export");
    cured(lab("mpich-3").fault("stale-hosts-entry"), "dns.disagree sed");
    cured(lab("mpich-3").fault("hosts-file-unreadable"), "dns.head-unresolvable chmod");
    cured(lab("openmpi-4").fault("first-dns-server-dead"), "dns.slow resolv.conf");
    cured(lab("openmpi-4").fault("two-nodes-one-hostname"), "dns.same-name hostname");
    let unknown = "on node1 'sed -i /node3/d /etc/hosts'; FILL=s/ADDRESS/10.77.0.3/g";
    cured(lab("openmpi-4").setup(unknown), "dns.unresolvable /etc/hosts");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_host_called_localhost_is_renamed_and_localhost_is_left_alone() {
    let is_loopback = "getent ahostsv4 localhost | grep -q ^127 && job";
    for name in ["localhost", "localhost.localdomain"] {
        let renamed = format!(
            "on node1 'hostname {name}'; everywhere 'sed -i \"s/^127.0.0.1 .*/& localhost.localdomain/\" /etc/hosts'"
        );
        cured_for(lab("intel-2018").setup(&renamed), "dns.loopback /etc/hostname", is_loopback);
        let outcome = lab("intel").setup(&renamed).run(&format!("job >&2 && {PREFLIGHT}"));
        assert_eq!(outcome.report().verdict, Verdict::Ready, "{outcome:?}");
    }
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn fixes_for_files_work() {
    cured(lab("openmpi-4").fault("stale-program"), "paths.differs tar");
    cured(lab("mpich-3").fault("home-not-mounted"), "paths.missing tar");
    let linked = "as_user sh -c 'mkdir /srv/build; mv ring /srv/build; ln -s /srv/build built; ln -s built/ring ring'";
    cured_for(lab("openmpi-4").setup(linked), "paths.missing tar", "test -L ring && job");
    let own_copies = "on node3 'cp -a /home/user/job /srv/job; mount --bind /srv/job /home/user/job; rm /srv/job/ring'
        as_user sh -c 'mv ring /srv; ln -s /srv/ring ring'; on node2 'install $PREFIX/libexec/ring /srv'";
    let script = ". ~/typed && job";
    assert_eq!(lab("openmpi-4").setup(own_copies).setup("type_fix paths.missing tar").run(script).status, 0);
    cured(lab("openmpi-4").setup("as_user chmod -x ring"), "paths.denied chmod");
    cured(lab("openmpi-4").fault("uid-differs"), "paths.denied usermod");
    let from_windows = r#"as_user sh -c "mv ring real; printf '#!/bin/sh\r\nexec ./real\r\n' >ring; chmod +x ring""#;
    cured(lab("openmpi-4").setup(from_windows), "paths.missing sed");
    cured_for(
        lab("openmpi-4").fault("hostfile-crlf"),
        "hostfile.rejected --write-hostfile",
        "mv hosts.txt.fixed hosts.txt && job",
    );
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn fixes_for_mounts_work() {
    let exported = r#"everywhere 'mkdir /srv/data; ssh-keyscan node1 >/etc/ssh/ssh_known_hosts
            echo "IdentityFile /home/user/.ssh/id_ed25519" >/etc/ssh/ssh_config; echo user_allow_other >/etc/fuse.conf'
        on node1 'install -d -o user /srv/export'; as_user cp ring /srv/export
        everywhere 'echo "user@node1:/srv/export /srv/data fuse.sshfs allow_other" >>/etc/fstab; mount /srv/data' </dev/null
        as_user ln -sf /srv/data/ring ring"#;
    let check = "'hosts.txt --path /srv/data -- ./ring'";
    let stale = "on node3 'kill -9 $(pgrep -x \"sshfs|mount.*\"); while ls /srv/data; do sleep 0.1; done'";
    cured(lab("mpich-3").setup(exported).setup(stale), &format!("paths.stale mount {check}"));
    let unmounted = "on node3 'umount /srv/data; rmdir /srv/data'";
    cured(lab("mpich-3").setup(exported).setup(unmounted), &format!("paths.missing mount {check}"));
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_full_path_of_a_virtual_environments_python_stays_inside_it() {
    let script = r#"/usr/bin/python3 -m venv --without-pip ~/venv; PATH=~/venv/bin:$PATH; ln -s python3 ~/venv/bin/python-here
        echo 'import sys; print(sys.prefix)' >app.py
        path=$(clustercheck hosts.txt --format json -- python-here app.py | jq -r '.findings[0].fixes[].description' | sed -n 's/.*full path, //p')
        mpirun --hostfile hosts.txt --map-by node -n 2 "$path" app.py 2>/dev/null"#;
    assert_eq!(Lab::new("openmpi-4").nodes(2).run(script).stdout, "/home/user/venv\n".repeat(2));
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn fixes_for_networks_work() {
    cured(lab("openmpi-4").fault("firewall-drops"), "ports.dropped nft");
    cured(lab("mpich-3").fault("firewall-open-range"), "ports.rejected --find-ports");
    cured(lab("openmpi-4").fault("jumbo-frames-dropped"), "iface.large-packets-lost mtu");
    cured(lab("openmpi-4").setup("on node3 'ip link set lo down'"), "iface.no-loopback 'ip link'");
    let one_port = "on node3 'echo 40000 40000 >/proc/sys/net/ipv4/ip_local_port_range'";
    cured(lab("openmpi-4").setup(one_port), "ports.range-too-small sysctl");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn each_firewalls_own_fix_works() {
    let iptables = "on node3 'iptables -A INPUT -i eth0 -p tcp --syn ! --dport 22 -j DROP'";
    cured(lab("mpich-3").with("firewalls").setup(iptables), "ports.dropped iptables");
    cured(lab("mpich-3").with("firewalls").setup("start_ufw"), "ports.dropped ufw");
    cured(lab("mpich-3").with("firewalls").setup("start_firewalld"), "ports.rejected firewall-cmd");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_firewall_is_opened_only_as_far_as_mpi_is_held() {
    let held =
        "as_user sh -c 'echo export OMPI_MCA_btl_tcp_port_min_v4=20000 OMPI_MCA_btl_tcp_port_range_v4=200 >>~/.bashrc'";
    let typed =
        "type_fix ports.dropped nft; on node3 'nft list ruleset' | grep -o 'saddr.*' | sort -u | as_user tee opened";
    let outcome = lab("openmpi-4").fault("firewall-drops").setup(held).setup(typed).run("job >&2 && cat opened");
    assert_eq!(outcome.stdout, "saddr 10.77.0.0/24 tcp dport 20000-20199 accept\n", "{outcome:?}");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn fixes_for_the_system_work() {
    cured(lab("mpich-4").fault("shm-read-only"), "system.shm-unusable remount");
    cured(lab("mpich-4").setup("on node3 'mount -t tmpfs none /sys'"), "system.no-sysfs sysfs");
    cured(lab("openmpi-4").fault("tmp-full"), "system.tmp-unusable export");
    let limited = r#"on node3 'printf "user - nofile 20" >>/etc/security/limits.conf
        printf "%s required pam_permit.so\n" auth account >/etc/pam.d/sshd; echo session required pam_limits.so >>/etc/pam.d/sshd'
        sshd_set node3 'UsePAM yes'"#;
    cured(lab("openmpi-4").setup(limited), "system.open-files limits.conf");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_tcsh_user_is_shown_commands_that_tcsh_runs() {
    let script = r#"shown=$(SHELL=/bin/tcsh timeout 60 clustercheck hosts.txt -- ./ring | grep '^             [a-z]')
        printf '%s\n' "$shown" "$shown" 'job' >typed; tcsh -ef typed"#;
    for fault in ["docker-bridge", "home-not-mounted"] {
        let outcome = Lab::new("openmpi-4").nodes(3).fault(fault).run(script);
        assert_eq!(outcome.status, 0, "{fault}: {outcome:?}");
    }
    let by_default = "tcsh -fc 'eval `clustercheck env hosts.txt`; job'";
    assert_eq!(Lab::new("openmpi-4").nodes(3).fault("docker-bridge").run(by_default).status, 0);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn flags_need_no_eval() {
    let at_logins =
        r#"as_user sh -c "echo '[ -z \"\$SSH_CONNECTION\" ] || export OMPI_MCA_btl=self,vader' >>~/.bashrc""#;
    let outcome = lab("openmpi-4").setup(at_logins).run("job $(clustercheck env hosts.txt --flags -- ./ring)");
    assert_eq!(outcome.status, 0, "{outcome:?}");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn a_dead_node_beside_a_bad_network_is_cured_in_two_steps() {
    let script = r#"first=$(clustercheck env hosts.txt 2>&1 | tail -n 1); second=$(eval "$first" 2>&1 >/dev/null | tail -n 1)
        eval "$second" && mv good.txt hosts.txt && job"#;
    let outcome = Lab::new("openmpi-4").fault("docker-bridge").fault("sshd-down").run(script);
    assert!(outcome.stdout.ends_with("ring ok: 3 ranks\n"), "{outcome:?}");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn under_srun_a_full_tmp_gets_a_cure_that_works() {
    // On a busy machine a rank of Open MPI 4 at times crashes under Slurm's PMIx, so the job gets a second try.
    let script = r#"salloc -Q -N 3 bash -c 'line="srun --mpi=pmix ./ring"; export OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_orte_tmpdir_base=/var/tmp
        clustercheck -- $line >&2; echo $?; eval "$(clustercheck env -- $line)"
        said=$(timeout 20 $line) || said=$(timeout 30 $line); echo "$said"'"#;
    for mpi in ["openmpi-4", "openmpi-5"] {
        let outcome = Lab::new(mpi).nodes(3).fault("slurm").fault("tmp-full").run(script);
        assert_eq!(outcome.stdout, "2\nring ok: 3 ranks\n", "{mpi}: {outcome:?}");
    }
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn fixes_for_placement_work() {
    let from_windows =
        r"as_user sh -c 'printf \\357\\273\\277rank\ 0=node1\ slot=0\\r\\nrank\ 1=node2\ slot=0\\r\\n >ranks'";
    let typed = "type_fix placement.rankfile tr '-- mpirun --rankfile ranks ./ring'";
    let script = ". ~/typed && OMPI_MCA_mpi_yield_when_idle=1 mpirun --rankfile ranks.fixed ./ring";
    assert_eq!(lab("openmpi-4").setup(from_windows).setup(typed).run(script).stdout, "ring ok: 2 ranks\n");

    let script = r#"salloc -Q -N 2 --ntasks-per-node 2 bash -c 'line="mpirun -ppn 1 -n 2"
        fix=$(clustercheck --format json -- $line ./ring | jq -r ".findings[] | select(.code == \"placement.counts-ignored\").fixes[0].command")
        eval "$fix; $fix"; $line sh -c "hostname; sleep 0.5" | sort'"#;
    assert_eq!(lab("intel-2018").fault("slurm").run(script).stdout, "node1\nnode2\n");

    let script = r#"fix=$(salloc -Q -N 2 --ntasks-per-node 1 clustercheck --format json -- mpirun -n 4 ./ring | jq -r '.findings[0].fixes[0].command')
        for _ in 1 2; do OMPI_MCA_mpi_yield_when_idle=1 $fix -Q mpirun -n 4 ./ring; done"#;
    assert_eq!(lab("openmpi-4").fault("slurm").run(script).stdout, "ring ok: 4 ranks\n".repeat(2));
}
