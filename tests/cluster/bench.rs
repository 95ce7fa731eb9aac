//! `clustercheck bench` on links that are really slow.

use crate::lab::Lab;

const SHAPED: &str = "root tbf rate 100mbit burst 32k latency 50ms";

fn findings(lab: Lab) -> Vec<String> {
    let json = lab.alone().nodes(8).run("clustercheck bench hosts.txt --all-pairs --sizes 1,256K --format json").json();
    assert_eq!(json["pairs"].as_array().unwrap().len(), 28);
    json["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| format!("{} {}", finding["code"], finding["hosts"]))
        .collect()
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn tells_a_slow_host_from_a_slow_direction_and_a_slow_link() {
    assert_eq!(findings(Lab::new("mpich-3").fault("slow-link")), [r#""pingpong.slow-host" ["node3"]"#]);
    let outbound = format!("on node5 'tc qdisc add dev eth0 {SHAPED}'");
    assert_eq!(findings(Lab::new("mpich-3").setup(&outbound)), [r#""pingpong.slow-direction" ["node5"]"#]);
    // node2 and node7 reach each other over a slow cable of their own.
    let cable = format!(
        r#"plug node2 eth1 10.77.0.2/32 cable; plug node7 eth1 10.77.0.7/32 cable
        on node2 'ip route add 10.77.0.7 dev eth1; tc qdisc add dev eth1 {SHAPED}'
        on node7 'ip route add 10.77.0.2 dev eth1; tc qdisc add dev eth1 {SHAPED}'"#
    );
    assert_eq!(findings(Lab::new("mpich-3").setup(&cable)), [r#""pingpong.slow-link" ["node2","node7"]"#]);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn measures_the_network_that_is_named_and_never_overstates_it() {
    let lab = Lab::new("mpich-3")
        .nodes(2)
        .fault("two-good-networks")
        .setup(&format!("everywhere 'tc qdisc add dev eth1 {SHAPED}'"));
    let csv = lab.run("clustercheck bench hosts.txt --network eth1 --sizes 1M --format csv").stdout;
    let row: Vec<&str> = csv.lines().nth(1).unwrap().split(',').collect();
    assert_eq!(row[..3], ["node1", "node2", "1048576"]);
    assert!(row[5].parse::<f64>().unwrap() <= 12.5, "{csv}");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn names_a_host_that_it_could_not_measure() {
    let lab = Lab::new("mpich-3").nodes(3).fault("two-good-networks").setup("on node3 'ip link del eth1'");
    let json = lab.run("clustercheck bench hosts.txt --network eth1 --sizes 1 --format json").json();
    let last = json["findings"].as_array().unwrap().last().unwrap();
    assert_eq!((&last["code"], &last["hosts"][0]), (&"pingpong.unmeasured".into(), &"node3".into()), "{json:#}");
}
