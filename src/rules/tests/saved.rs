//! Snapshots saved from real lab runs: they must open in every release, and their wording is reviewed here.

use serde_json::Value;

use super::{load, review};
use crate::facts::{BuildOptions, Firewall, Mount, Observation, PathState, Role, Selinux, Snapshot};
use crate::job::{Assignment, Severity};
use crate::launch::Launch;
use crate::report::table;
use crate::rules::judge;
use crate::rules::report::Verdict;
use crate::tools::cure::{Target, find_settings};

fn commands(snapshot: &Snapshot) -> Vec<String> {
    judge(snapshot).report.findings[0].fixes.iter().map(|fix| fix.command.clone()).collect()
}

#[test]
fn every_saved_snapshot_opens_and_reads_as_reviewed() {
    let names: Vec<String> = (std::fs::read_dir("fixtures/snapshots").unwrap())
        .map(|entry| entry.unwrap().path().file_stem().unwrap().to_str().unwrap().to_owned())
        .collect();
    assert!(names.len() > 10);
    for name in names {
        let snapshot = load(&name);
        let rendered = |snapshot| table::render(&judge(snapshot).report, Some(100));
        review(&format!("saved__{name}"), &rendered(&snapshot));
        let saved_again = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&saved_again, snapshot.to_json().unwrap()).unwrap();
        let reopened = Snapshot::load(saved_again.path()).unwrap();
        assert_eq!(reopened.to_json().unwrap(), snapshot.to_json().unwrap());
        assert_eq!(rendered(&reopened), rendered(&snapshot));
    }
}

#[test]
fn the_readme_shows_real_output() {
    let output =
        anstream::adapter::strip_str(&table::render(&judge(&load("business-card-rehearsed.intel-2018")).report, None))
            .to_string();
    let findings = &output[output.find("error[").unwrap()..];
    assert!(std::fs::read_to_string("README.md").unwrap().contains(findings), "{output}");
}

#[test]
fn only_some_releases_of_mpich_resolve_a_name_to_tell_if_it_is_their_own() {
    let mut snapshot = load("head-renamed.mpich-4.1");
    let is_local = |release| {
        let launcher = snapshot.job.mpi.as_mut().unwrap().launcher.as_mut().unwrap();
        launcher.version.as_mut().unwrap().number = String::from(release);
        Launch::of(&snapshot.job).is_local("node1", snapshot.reached(0).unwrap())
    };
    assert_eq!(["3.2.1", "3.4.3", "4.2.3", "4.3.2"].map(is_local), [true, false, false, true]);
}

#[test]
fn an_absent_interface_stops_libfabric_only_from_2_5() {
    let mut snapshot = load("same-service-address.mpich-5");
    snapshot.nodes.iter_mut().for_each(|it| it.machine.as_mut().unwrap().interfaces.retain(|it| it.name != "usb0"));
    snapshot.job.settings.apply(&Assignment::set("MPIR_CVAR_CH4_NETMOD", "ofi"));
    snapshot.job.settings.apply(&Assignment::set("FI_SOCKETS_IFACE", "ib0"));
    let verdict = |release| {
        snapshot.launcher.netmod_release = Observation::Seen(release);
        judge(&snapshot).report.verdict
    };
    assert_eq!([[1, 20, 0], [2, 6, 0]].map(verdict), [Verdict::Ready, Verdict::Blocked]);
}

#[test]
fn docker0_is_excused_only_where_the_ranks_are_known_to_take_the_fabric() {
    let mut snapshot = load("docker-bridge.openmpi-4");
    assert_eq!(judge(&snapshot).report.verdict, Verdict::Blocked);
    for machine in snapshot.nodes.iter_mut().filter_map(|node| node.machine.as_mut()) {
        (machine.fabric, machine.locked_bytes.soft) = (vec!["mlx5_0".to_owned()], None);
    }
    snapshot.job.settings.apply(&Assignment::unset("OMPI_MCA_pml"));
    let components = vec!["pml:ob1".to_owned(), "pml:ucx".to_owned(), "btl:tcp".to_owned()];
    snapshot.launcher.build =
        Observation::Seen(BuildOptions { prefix_by_default: true, ipv6: false, components, unloadable: vec![] });
    // No message has been sent over this fabric, so at best it is unknown.
    for (ucx_has_rdma, verdict) in
        [(Some(false), Verdict::Blocked), (None, Verdict::Unknown), (Some(true), Verdict::Unknown)]
    {
        snapshot.nodes.iter_mut().for_each(|node| node.ucx_has_rdma = Observation::of(ucx_has_rdma, ""));
        assert_eq!(judge(&snapshot).report.verdict, verdict);
        let cure = find_settings(Target::Saved(&mut snapshot.clone())).unwrap();
        assert_eq!(cure.assignments.is_empty(), verdict != Verdict::Blocked);
    }
    snapshot.nodes[2].machine.as_mut().unwrap().locked_bytes.soft = Some(64 << 10);
    let finding = judge(&snapshot).report.findings.into_iter().find(|it| !it.inconclusive).unwrap();
    assert_eq!((finding.code.as_str(), finding.hosts), ("system.locked-memory", vec!["node3".to_owned()]));
}

#[test]
fn a_firewall_gets_its_own_narrowest_command_and_alone_is_no_alarm() {
    for (firewall, command) in [
        (
            Firewall::Firewalld,
            "zone=$({ firewall-cmd --get-zone-of-source=10.77.0.0/24 || firewall-cmd --get-zone-of-interface=eth0 || \
             firewall-cmd --get-default-zone; } 2>/dev/null | tail -n 1) && for lasting in '' --permanent; do \
             firewall-cmd $lasting --zone=\"$zone\" --add-rich-rule='rule family=ipv4 source address=10.77.0.0/24 port \
             port=1024-65535 protocol=tcp accept'; done",
        ),
        (Firewall::Ufw, "ufw prepend allow proto tcp from 10.77.0.0/24 to any port 1024:65535"),
        (
            Firewall::Iptables,
            "{ iptables -C INPUT -p tcp -s 10.77.0.0/24 --dport 1024:65535 -j ACCEPT 2>/dev/null || iptables -I INPUT \
             -p tcp -s 10.77.0.0/24 --dport 1024:65535 -j ACCEPT; }",
        ),
    ] {
        let [blocked, healthy] = ["firewall-drops.openmpi-4", "healthy.openmpi-4"].map(|name| {
            let mut snapshot = load(name);
            snapshot.nodes[2].machine.as_mut().unwrap().security.firewalls = vec![firewall];
            snapshot
        });
        assert_eq!(commands(&blocked).last().unwrap(), command);
        assert_eq!(judge(&healthy).report.verdict, Verdict::Ready);
    }
}

#[test]
fn pairs_that_waited_for_a_core_do_not_make_the_whole_network_slow() {
    let mut snapshot = load("slow-link.openmpi-5");
    snapshot.speeds.seen_mut().unwrap().retain(|speed| !speed.retest);
    snapshot.speeds.iter_mut().for_each(|speed| speed.queued[1] = if speed.involves(2) { 0.1 } else { 0.9 });
    assert_eq!(judge(&snapshot).report.verdict, Verdict::Ready);
}

#[test]
fn selinux_explains_a_refused_key() {
    let with_home_on = |kind: &str| {
        let mut snapshot = load("key-not-authorized.openmpi-4");
        let launch = &mut snapshot.nodes[0];
        launch.machine.as_mut().unwrap().security.selinux =
            Some(Selinux { enforcing: true, use_nfs_home_dirs: Some(false), ..Selinux::default() });
        for probe in launch.paths.iter_mut() {
            let (role, Some(entry)) = (probe.role, probe.entry_mut()) else { continue };
            entry.mount.iter_mut().for_each(|mount| mount.kind = kind.to_owned());
            entry.selinux_label = (role == Role::Ssh).then(|| "unconfined_u:object_r:default_t:s0".to_owned());
        }
        commands(&snapshot).remove(0)
    };
    assert_eq!(with_home_on("nfs4"), "setsebool -P use_nfs_home_dirs 1");
    assert_eq!(with_home_on("xfs"), "/sbin/restorecon -R /home/user/.ssh");
}

#[test]
fn what_the_lab_cannot_stage_is_judged_from_an_edited_snapshot() {
    let nfs = |server: &str| Mount {
        point: "/home".into(),
        kind: "nfs4".into(),
        source: format!("{server}:/home"),
        options: vec![],
    };
    let first_finding = |edit: &dyn Fn(&mut Snapshot)| {
        let mut snapshot = load("healthy.openmpi-4");
        edit(&mut snapshot);
        let finding = judge(&snapshot).report.findings.remove(0);
        (finding.code.to_string(), finding.severity, finding.hosts.join(","))
    };
    let expected = |code: &str, severity| (code.to_owned(), severity, "node3".to_owned());
    assert_eq!(first_finding(&|it| it.nodes[2].clock_skew = -400.0), expected("system.clock-skew", Severity::Warning));
    let stale = PathState::Stale { error: "Stale file handle".into(), mount: Some(nfs("filer").into()) };
    let all_stale = |it: &mut Snapshot| {
        it.nodes[2]
            .paths
            .iter_mut()
            .filter(|it| it.path.contains("job") || it.role == Role::Program)
            .for_each(|it| it.state = stale.clone())
    };
    assert_eq!(first_finding(&all_stale), expected("paths.stale", Severity::Error));
    let other_server = |it: &mut Snapshot| {
        for (id, node) in it.nodes.iter_mut().enumerate() {
            let entry = node.paths.seen_mut().unwrap()[0].entry_mut().unwrap();
            entry.mount = Some(nfs(if id == 2 { "old-filer" } else { "filer" }).into());
            let directory = entry.directory.as_mut().unwrap();
            (directory.has_token, directory.digest) = (Some(id != 2), Some((id == 2).to_string()));
        }
    };
    assert_eq!(first_finding(&other_server), expected("paths.not-shared", Severity::Warning));
}

/// Every key of a file that an earlier release wrote comes back with its value.
#[test]
fn nothing_in_a_saved_snapshot_is_lost() {
    fn holds(new: &Value, old: &Value) -> bool {
        match (new, old) {
            (Value::Object(new), Value::Object(old)) => {
                old.iter().all(|(key, old)| holds(new.get(key).unwrap_or(&Value::Null), old))
            }
            (Value::Array(new), Value::Array(old)) => {
                new.len() == old.len() && new.iter().zip(old).all(|(a, b)| holds(a, b))
            }
            _ => new == old,
        }
    }
    for entry in std::fs::read_dir("fixtures/snapshots").unwrap() {
        let path = entry.unwrap().path();
        let [new, old] = [Snapshot::load(&path).unwrap().to_json().unwrap(), std::fs::read(&path).unwrap()];
        let [new, mut old]: [Value; 2] = [new, old].map(|json| serde_json::from_slice(&json).unwrap());
        if old["format_version"] == 1 {
            old["areas"]["skip"].as_array_mut().unwrap().push("launch".into());
        }
        old["format_version"] = new["format_version"].clone();
        assert!(holds(&new, &old), "{path:?}");
    }
}
