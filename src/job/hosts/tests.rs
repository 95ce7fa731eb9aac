use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const DIALECTS: [Dialect; 5] = [Dialect::OpenMpi, Dialect::Hydra, Dialect::Hydra43, Dialect::Intel2018, Dialect::Intel];

fn fixture(name: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/hostfiles").join(name)
}

fn parse(text: &str) -> HostList {
    HostList::parse("hosts", text.as_bytes()).unwrap()
}

fn refusal(text: &str) -> String {
    format!("{:#}", HostList::parse("hosts", text.as_bytes()).unwrap_err())
}

/// `a*4 b`, where `b` has no count.
fn summary(list: &HostList) -> String {
    assert_eq!(list.unreadable, []);
    let word = |host: &Host| host.slots.map_or(host.name.clone(), |slots| format!("{}*{slots}", host.name));
    list.hosts.iter().map(word).collect::<Vec<_>>().join(" ")
}

fn underlined(span: &Span) -> String {
    span.text.chars().skip(span.column).take(span.length).collect()
}

#[test]
fn a_list_that_was_piped_in_is_given_again_by_its_names() {
    let given = |path| HostList::parse(path, b"n1\nn2\n").unwrap().given_to("clustercheck");
    assert_eq!(given(super::STDIN), "clustercheck -H 'n[1-2]'");
    assert_eq!(given("my hosts"), "clustercheck 'my hosts'");
}

#[test]
fn every_form_gives_the_same_hosts() {
    for name in ["open-mpi.txt", "hydra.txt", "one-line-per-slot.txt", "notepad.txt", "range.txt"] {
        assert_eq!(summary(&HostList::read(&fixture(name)).unwrap()), "node1*4 node2*4", "{name}");
    }
    let utf16: Vec<u8> = "\u{feff}a:4\r\nb\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(summary(&HostList::parse("hosts", &utf16).unwrap()), "a*4 b");
}

#[test]
fn the_reader_is_generous() {
    for (text, hosts) in [
        ("a\rb\r", "a b"),
        ("a:2, b,\n", "a*2 b"),
        ("a b", "a b"),
        ("a 4 b 2", "a*4 b*2"),
        ("\"a\",4\nb : 2\nc: 3", "a*4 b*2 c*3"),
        ("Node1\nnode1 slots=2\nNODE1", "Node1*4"),
        ("a slots =2\nb count= 3\nc max-slots=5\nd:*", "a*2 b*3 c*5 d"),
        ("10.0.0.1:2\n10.0.0.2 node2", "10.0.0.1*2 10.0.0.2"),
        ("fd00::1\n[fd00::2]:4\nme@fd00::3 slots=2\nfe80::1%eth0\n::1", "fd00::1 fd00::2*4 fd00::3*2 fe80::1%eth0 ::1"),
        ("/* x\ny */ a // b\nc /* d */\n# e", "a c"),
        ("a:2 binding=map=0,3 ifhn=a-ib", "a*2"),
        ("n[08-10,1]-ib:2", "n08-ib*2 n09-ib*2 n10-ib*2 n1-ib*2"),
        ("34bb0519eaaa\na.example.org.", "34bb0519eaaa a.example.org."),
    ] {
        assert_eq!(summary(&parse(text)), hosts, "{text:?}");
    }
}

#[test]
fn users_ports_and_lines_are_kept() {
    let hosts = parse("\nme@a port=2222 slots=2 max_slots=3\nb user=you").hosts;
    let user = Some("me".to_owned());
    let expected = Host { name: "a".into(), user, port: Some(2222), slots: Some(2), max_slots: Some(3), line: Some(2) };
    assert_eq!((&hosts[0], hosts[1].user.as_deref()), (&expected, Some("you")));
}

#[test]
fn all_bad_lines_are_underlined_and_the_good_ones_kept() {
    let list = HostList::read(&fixture("unreadable.txt")).unwrap();
    let marked: Vec<_> = list.unreadable.iter().map(underlined).collect();
    assert_eq!(marked, ["`", "-oProxyCommand=x", "four", "cores", "10.0.0.300", "rank"]);
    assert_eq!(fold(list.hosts.iter().map(|host| &host.name)), "node[1,5]");
}

#[test]
fn options_and_shell_syntax_are_never_hosts_or_users() {
    for text in ["-x", "a;b", "$(id)", "-oX@a", "a user=-x", "a;b@c", "a@-x", "a@b@c", "fe80::1%$x", "\"-x\"", "^a"] {
        let list = parse(text);
        assert_eq!((list.hosts.len(), list.unreadable.len()), (0, 1), "{text}");
        assert!(HostList::from_argument(text).is_err(), "{text}");
    }
}

#[test]
fn an_empty_list_and_the_limits_are_refused() {
    assert_eq!(refusal("# none\n\n"), "hosts names no host; write one on each line");
    let too_many = "hosts:1: `node[1-999999999]`: the range names more than the limit of 100000 hosts";
    assert_eq!(refusal("node[1-999999999]"), too_many);
    assert!(refusal("a[1-9999]b[1-9999]c[1-9999]d[1-9999]e[1-9999]").contains("limit of 100000 hosts"));
    assert!(refusal("a[1-60000]\nb[1-60000]").contains("limit of 100000 hosts"));
    assert!(refusal(&"a".repeat(2 << 20)).contains("limit of 1 MiB"));
    assert!(refusal(&"!\n".repeat(2000)).contains("is no hostfile"));
}

#[test]
fn the_argument_is_a_list_or_a_plain_error() {
    assert_eq!(summary(&HostList::from_argument("a:2, n[1-2],a").unwrap()), "a*3 n1 n2");
    for (list, cause) in
        [("", "names no host"), ("a:10.0.0.2:2", "separate hosts with commas"), ("a:x", "`x` in `a:x`")]
    {
        let error = format!("{:#}", HostList::from_argument(list).unwrap_err());
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn hosts_lead_back_to_their_place() {
    let list = parse("# x\nme@a:2, b\nn[1-3]\na");
    let spans = list.spans_of(&list.hosts.iter().collect::<Vec<_>>());
    assert_eq!(spans.iter().map(underlined).collect::<Vec<_>>(), ["a", "b", "n[1-3]"]);
    assert_eq!(list.spans_of(&[&list.hosts[1]]).pop().map(|span| (span.line, span.column)), Some((2, 8)));
}

#[test]
fn counts_show_the_dialect() {
    let dialects = ["a\nb slots=2", "a:2", "a\na"].map(|text| parse(text).dialect());
    assert_eq!(dialects, [Some(Dialect::OpenMpi), Some(Dialect::Hydra), None]);
}

/// The multi-host tests hold the same table against the real launchers.
#[test]
fn objections_follow_the_table_of_launchers() {
    for row in std::fs::read_to_string(fixture("launchers.tsv")).unwrap().lines().skip(1) {
        let cells: Vec<_> = row.split('\t').collect();
        let list = parse(&serde_json::from_str::<String>(cells[1]).unwrap());
        assert_eq!((list.hosts.len(), list.unreadable.len()), (2, 0), "{row}");
        let outcomes = DIALECTS.map(|dialect| match list.objections(dialect).iter().map(|each| each.fatal).max() {
            None => "reads",
            Some(false) => "misreads",
            Some(true) => "rejects",
        });
        assert_eq!(outcomes, cells[2..], "{}", cells[0]);
    }
}

#[test]
fn an_objection_marks_the_smallest_piece_and_says_what_to_write() {
    let told = |text: &str, dialect| -> Vec<String> {
        let objections = parse(text).objections(dialect);
        objections.iter().map(|each| format!("{} | {}", underlined(&each.span), each.span.label)).collect()
    };
    assert_eq!(told("a:4\n", Dialect::OpenMpi), [":4 | Open MPI takes this for part of the name; write `slots=4`"]);
    assert_eq!(told("a slots=4\n", Dialect::Intel), ["slots=4 | Intel MPI rejects this; write `a:4`"]);
    assert_eq!(told("a\r\nb\r\nc\r\n", Dialect::OpenMpi).len(), 1);
    assert_eq!(told("n[1,3]\n", Dialect::Hydra).len(), 1);
}

#[test]
fn merged_repeats_are_written_as_open_mpi_accepts_them() {
    let list = parse("a slots=2 max_slots=2\na slots=2 port=22\n");
    assert_eq!(write(&list.hosts, Dialect::OpenMpi), "a slots=4 max_slots=4 port=22\n");
}

fn allocation(variables: &[(&str, &str)]) -> anyhow::Result<String> {
    let environment = variables.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
    let list = HostList::from_allocation(&environment)?;
    Ok(list.map(|list| format!("{:?} {}", list.source, summary(&list))).unwrap_or_default())
}

#[test]
fn slurm_allocations() {
    let nodes = ("SLURM_JOB_NODELIST", "n[1-3]");
    let read = |variables: &[_]| allocation(variables).unwrap();
    assert_eq!(read(&[("SLURM_JOB_NODELIST", "")]), "");
    assert_eq!(read(&[nodes]), "Allocation(Slurm) n1 n2 n3");
    assert_eq!(read(&[nodes, ("SLURM_TASKS_PER_NODE", "2(x2),1")]), "Allocation(Slurm) n1*2 n2*2 n3*1");
    let step = [nodes, ("SLURM_TASKS_PER_NODE", "1"), ("SLURM_JOB_CPUS_PER_NODE", "8(x3)")];
    assert_eq!(read(&step), "Allocation(Slurm) n1*8 n2*8 n3*8");
    let groups = [
        ("SLURM_JOB_NODELIST", "n1"),
        ("SLURM_JOB_NODELIST_HET_GROUP_0", "n1"),
        ("SLURM_TASKS_PER_NODE_HET_GROUP_0", "1"),
        ("SLURM_JOB_NODELIST_HET_GROUP_1", "n[2-3]"),
        ("SLURM_TASKS_PER_NODE_HET_GROUP_1", "3(x2)"),
    ];
    assert_eq!(read(&groups), "Allocation(Slurm) n1*1 n2*3 n3*3");
    assert!(allocation(&[nodes, ("SLURM_TASKS_PER_NODE", "1(x999999)")]).is_err());
    assert!(allocation(&[("SLURM_JOB_NODELIST", "-oX")]).is_err());
}

#[test]
fn other_allocations() {
    let slots = fixture("one-line-per-slot.txt");
    assert_eq!(allocation(&[("PBS_NODEFILE", slots.to_str().unwrap())]).unwrap(), "Allocation(Pbs) node1*4 node2*4");
    assert_eq!(allocation(&[("LSB_MCPU_HOSTS", "a 4 b 2 ")]).unwrap(), "Allocation(Lsf) a*4 b*2");
    assert_eq!(allocation(&[("LSB_HOSTS", "a a b")]).unwrap(), "Allocation(Lsf) a*2 b*1");
    let queues = fixture("grid-engine.txt");
    assert_eq!(allocation(&[("PE_HOSTFILE", queues.to_str().unwrap())]).unwrap(), "Allocation(Sge) node1*4 node2*4");
    assert!(allocation(&[("LSB_MCPU_HOSTS", "a 4 b")]).is_err());
}

#[test]
fn ranges_expand_and_fold() {
    assert_eq!(expand("r[1-2]n[8-010], x").unwrap(), ["r1n8", "r1n9", "r1n10", "r2n8", "r2n9", "r2n10", "x"]);
    for bad in ["n[3-1]", "n[1", "n1]", "n[]", "n[a]"] {
        assert!(expand(bad).is_err(), "{bad}");
    }
    for folded in
        ["login,node[01-03,07]", "n[8-11]", "n[098-100]", "n[1,01]", "n[1-2]-ib0.dc1.org", "10.0.0.2,10.0.0.10"]
    {
        assert_eq!(fold(expand(folded).unwrap().iter().rev()), folded);
    }
}

fn host() -> impl Strategy<Value = Host> {
    let name = prop_oneof!["[a-c]{1,2}[0-9]{1,3}(\\.org)?", "10\\.0\\.0\\.[1-9]", "fd00::[1-9]"];
    (name, proptest::option::of("[a-z]{1,5}"), proptest::option::of(0..64u32)).prop_map(|(name, user, slots)| Host {
        user,
        slots,
        ..Host::named(name)
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn folding_loses_nothing(names in proptest::collection::btree_set("(n|r[12]n)?0?[0-9]{0,2}(-ib0|x|\\.a1)", 0..80)) {
        prop_assert_eq!(expand(&fold(&names)).unwrap().into_iter().collect::<BTreeSet<_>>(), names);
    }

    #[test]
    fn a_written_list_reads_back_the_same(mut hosts in proptest::collection::vec(host(), 1..20)) {
        let mut names = BTreeSet::new();
        hosts.retain(|host| names.insert(host.name.clone()));
        for dialect in DIALECTS {
            let list = parse(&write(&hosts, dialect));
            let read: Vec<_> = list.hosts.iter().map(|host| Host { line: None, ..host.clone() }).collect();
            prop_assert_eq!(&read, &hosts);
            prop_assert!(list.objections(dialect).iter().all(|each| each.span.label.contains("IPv6")));
        }
    }

    #[test]
    fn any_text_gives_safe_names_and_spans_inside_their_lines(
        text in "(a|1|é|slots|user|binding|::|/\\*|\\*/|\u{a0}|[-:@=,;#/%.\"\\[\\] \t\r\n]){0,400}"
    ) {
        let Ok(list) = HostList::parse("hosts", text.as_bytes()) else { return Ok(()) };
        for word in list.hosts.iter().flat_map(|host| host.user.iter().chain([&host.name])) {
            prop_assert!(!word.starts_with('-') && crate::base::text::quote(word) == **word);
        }
        let objections = DIALECTS.into_iter().flat_map(|dialect| list.objections(dialect)).map(|each| each.span);
        let of_hosts = list.spans_of(&list.hosts.iter().collect::<Vec<_>>());
        for span in objections.chain(of_hosts).chain(list.unreadable.clone()) {
            prop_assert!(span.column + span.length <= span.text.chars().count());
        }
    }
}
