//! `--via builtin-ssh`, on a launch host that has no ssh client.

use clustercheck::testing::{Report, Verdict};

use crate::lab::Lab;

fn without_a_client(lab: Lab, before: &str) -> Report {
    let check = "PATH=${PATH%%:/usr/bin*}; ! type -P ssh && clustercheck hosts.txt --via builtin-ssh --skip pingpong --format json";
    lab.with_features().run(&format!("{before}\n{check}")).report()
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn it_logs_in_with_a_key_file_or_an_agent_and_hashed_names() {
    // With a second type of key, a server may offer first the one that is not known.
    let second_key =
        "on node2 'ssh-keygen -q -t ecdsa -N \"\" -f /etc/ssh/second'; sshd_set node2 'HostKey /etc/ssh/second'";
    for before in [
        "ssh-keygen -H &>/dev/null",
        "eval \"$(ssh-agent)\" >/dev/null; ssh-add -q; rm ~/.ssh/id_ed25519",
        "mv ~/.ssh/id_ed25519 ~/key; export CLUSTERCHECK_IDENTITY=~/key",
    ] {
        let report = without_a_client(Lab::new("mpich-4").setup(second_key), before);
        assert_eq!(report.verdict, Verdict::Ready, "{before}: {:#?}", report.findings);
        assert!(report.checks.iter().any(|row| row.detail.contains("mpirun's own login path was not tested")));
    }
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn it_refuses_changed_unknown_and_revoked_keys() {
    let before = "sed -i '/^node2/d; /^node4/{p; s/^/@revoked /}' ~/.ssh/known_hosts";
    let report = without_a_client(Lab::new("mpich-4").fault("host-key-changed"), before);
    let mut found: Vec<String> =
        report.findings.iter().map(|it| format!("{} {}", it.code, it.hosts.join(","))).collect();
    found.sort();
    assert_eq!(found, ["ssh.host-key-changed node3,node4", "ssh.host-key-unknown node2"]);
}
