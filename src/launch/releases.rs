//! Where one release behaves otherwise than its neighbours. `docs/releases.md` is generated from this file.

use std::ops::Range;

use self::Evidence::{Run, Source};
use super::Setup;
use crate::job::{Family, Release, Version};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quirk {
    GuardsUnsetVariables,
    UcxAvoidsTcp,
    IgnoresOldLauncherParameters,
    ComparesHostnamesAsText,
    RefusesAbsentCpu,
    CommentNeedsOwnLine,
    LoneRankNeedsSharedMemory,
    BundlesOldLibfabric,
    UsesSlowLanes,
    UsesBridges,
    KeepsSysfsOrder,
    RoceIgnoresRoutes,
    IgnoresRoutes,
    SkipsLinkLocal,
    PrefersFirstInterface,
    RequiresPinnedInterface,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Product {
    Mpi(Family),
    Ucx,
    Libfabric,
}

/// How the ends of a range of releases are known.
#[derive(Clone, Copy)]
enum Evidence {
    /// Releases on both sides of it were run, though not always the nearest.
    Run,
    Source,
}

#[cfg_attr(not(test), expect(dead_code, reason = "the evidence and the words are for the manual"))]
struct Row {
    quirk: Quirk,
    product: Product,
    releases: Range<Release>,
    evidence: Evidence,
    words: &'static str,
}

const FIRST: Release = [0; 3];
const LAST: Release = [u32::MAX; 3];
const OPEN_MPI: Product = Product::Mpi(Family::OpenMpi);
const MPICH: Product = Product::Mpi(Family::Mpich);
const INTEL: Product = Product::Mpi(Family::Intel);

const TABLE: &[Row] = &[
    Row {
        quirk: Quirk::GuardsUnsetVariables,
        product: OPEN_MPI,
        releases: [4, 0, 7]..[4, 1, 0],
        evidence: Source,
        words: "`set -u` in a start-up file does not break its logins.",
    },
    Row {
        quirk: Quirk::GuardsUnsetVariables,
        product: OPEN_MPI,
        releases: [4, 1, 2]..[5, 0, 0],
        evidence: Source,
        words: "`set -u` in a start-up file does not break its logins.",
    },
    Row {
        quirk: Quirk::UcxAvoidsTcp,
        product: OPEN_MPI,
        releases: [4, 0, 6]..[4, 1, 0],
        evidence: Source,
        words: "`pml ucx` runs over TCP only if `pml_ucx_tls` says so.",
    },
    Row {
        quirk: Quirk::UcxAvoidsTcp,
        product: OPEN_MPI,
        releases: [4, 1, 1]..LAST,
        evidence: Source,
        words: "`pml ucx` runs over TCP only if `pml_ucx_tls` says so.",
    },
    Row {
        quirk: Quirk::IgnoresOldLauncherParameters,
        product: OPEN_MPI,
        releases: [5, 0, 7]..LAST,
        evidence: Run,
        words: "Its launcher takes its own parameters (`plm`, `oob`, `rmaps`) only from `PRTE_MCA_` variables, PRRTE's \
            files and `--mca`. It ignores `orte_` names.",
    },
    Row {
        quirk: Quirk::ComparesHostnamesAsText,
        product: MPICH,
        releases: [3, 3, 0]..[4, 3, 2],
        evidence: Source,
        words: "It knows the launch host only by its exact hostname or an address, and logs in to any other name.",
    },
    Row {
        quirk: Quirk::RefusesAbsentCpu,
        product: MPICH,
        releases: [4, 2, 0]..LAST,
        evidence: Source,
        words: "It stops if `-bind-to user:` names a CPU that is absent.",
    },
    Row {
        quirk: Quirk::CommentNeedsOwnLine,
        product: MPICH,
        releases: [4, 3, 0]..LAST,
        evidence: Source,
        words: "A comment in a hostfile must have a line to itself.",
    },
    Row {
        quirk: Quirk::LoneRankNeedsSharedMemory,
        product: MPICH,
        releases: [5, 0, 0]..LAST,
        evidence: Run,
        words: "Even a rank that is alone on its host needs room in `/dev/shm`.",
    },
    Row {
        quirk: Quirk::BundlesOldLibfabric,
        product: INTEL,
        releases: [2019, 0, 0]..[2021, 10, 0],
        evidence: Run,
        words: "It brings a libfabric from before 1.16, and needs more open files.",
    },
    Row {
        quirk: Quirk::UsesSlowLanes,
        product: Product::Ucx,
        releases: FIRST..[1, 14, 0],
        evidence: Source,
        words: "It also uses devices that are far slower than its best.",
    },
    Row {
        quirk: Quirk::UsesBridges,
        product: Product::Ucx,
        releases: FIRST..[1, 16, 0],
        evidence: Source,
        words: "It uses bridges.",
    },
    Row {
        quirk: Quirk::KeepsSysfsOrder,
        product: Product::Ucx,
        releases: FIRST..[1, 16, 0],
        evidence: Source,
        words: "Among equal devices it takes the first in `/sys/class/net`, so equal hosts may choose differently.",
    },
    Row {
        quirk: Quirk::RoceIgnoresRoutes,
        product: Product::Ucx,
        releases: FIRST..[1, 19, 0],
        evidence: Source,
        words: "Over RoCE it reads no routes, and sends to any address of the same kind.",
    },
    Row {
        quirk: Quirk::IgnoresRoutes,
        product: Product::Ucx,
        releases: FIRST..[1, 20, 0],
        evidence: Source,
        words: "Over TCP it reads no routes, and may connect to an address that it cannot reach.",
    },
    Row {
        quirk: Quirk::SkipsLinkLocal,
        product: Product::Ucx,
        releases: [1, 21, 0]..LAST,
        evidence: Source,
        words: "It does not use 169.254.0.0/16.",
    },
    Row {
        quirk: Quirk::PrefersFirstInterface,
        product: Product::Libfabric,
        releases: FIRST..[1, 16, 0],
        evidence: Source,
        words: "Among equal interfaces it takes the first, and not the last.",
    },
    Row {
        quirk: Quirk::RequiresPinnedInterface,
        product: Product::Libfabric,
        releases: [2, 5, 0]..LAST,
        evidence: Source,
        words: "It fails on a host that lacks the interface named, and does not choose another.",
    },
];

impl Quirk {
    /// A release that is not known has no quirk.
    fn applies(self, mpi: Option<&Version>, netmod: Option<Release>) -> bool {
        TABLE.iter().filter(|row| row.quirk == self).any(|row| {
            let release = match row.product {
                Product::Mpi(family) => mpi.filter(|it| it.family == family).map(Version::release),
                // Each network asks only about its own library.
                Product::Ucx | Product::Libfabric => netmod,
            };
            release.is_some_and(|release| row.releases.contains(&release))
        })
    }

    pub fn is_in(self, version: &Version) -> bool {
        self.applies(Some(version), None)
    }
}

impl Setup<'_> {
    pub fn has(&self, quirk: Quirk) -> bool {
        quirk.applies(self.job.version(), self.facts.netmod_release.seen().copied())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALL: Range<Release> = FIRST..LAST;
    const OPEN_MPI_4: Range<Release> = [4, 0, 0]..[5, 0, 0];
    const OPEN_MPI_5: Range<Release> = [5, 0, 0]..LAST;

    /// The starters and networks know these by the MPI's flavour, or not at all, so no rule asks the table for them.
    const HABITS: &[(Product, Range<Release>, &str)] = &[
        (OPEN_MPI, ALL, "It does not pass your `PATH` on to the other hosts."),
        (OPEN_MPI, ALL, "In its files of settings, quotes, a comment or a Windows line end become part of the value."),
        (
            OPEN_MPI,
            ALL,
            "Under `sh`, `ksh` or fish, each login first runs `~/.profile`. fish cannot read that command.",
        ),
        (OPEN_MPI, ALL, "`--preload-binary` failed in our tests, and so did `--preload-files` from version 5."),
        (
            OPEN_MPI,
            ALL,
            "It rejects a hostfile with Windows line ends, quotes, `node1:4`, `user=`, `binding=` or a last comment \
            with no newline. It ignores the count in `node1 4` and in `192.0.2.1:4`.",
        ),
        (OPEN_MPI, OPEN_MPI_4, "It cuts a host's name at the first dot before it logs in."),
        (OPEN_MPI, OPEN_MPI_4, "Its ranks cannot use an interface that has two IPv4 addresses."),
        (OPEN_MPI, OPEN_MPI_4, "It refuses `mca_base_env_list` together with `-x`."),
        (
            OPEN_MPI,
            OPEN_MPI_5,
            "Its logins run shell code, so every host needs the same kind of login shell, and no `set -u`. Version 4 \
            does the same when it has a prefix.",
        ),
        (OPEN_MPI, OPEN_MPI_5, "Under `srun --export`, it needs `HOME` among the variables."),
        (OPEN_MPI, OPEN_MPI_5, "In 5.0.8, a parent with no `mpirun` spawned all its children on its own host."),
        (
            MPICH,
            ALL,
            "Over libfabric it takes the `sockets` provider unless `FI_PROVIDER` rules that out. It then reads \
            `FI_SOCKETS_IFACE`, and not `FI_TCP_IFACE` or a range of ports. That was seen from 4.1.2 to 5.0.2.",
        ),
        (
            MPICH,
            ALL,
            "With ch3 under `srun`, a rank takes its host's only IPv4 address, or else resolves its hostname.",
        ),
        (MPICH, ALL, "It rejects a hostfile with `slots=`, `node1 4`, quotes, `//` comments or an IPv6 address."),
        (MPICH, ALL, "It sometimes hangs in `MPI_Finalize`. Debian's 4.0.2 often did so over UCX and TCP."),
        (MPICH, ALL, "In 3.2.1, and in Intel MPI 2018.3, `MPI_Comm_spawn` hung if the parent had no `mpirun`."),
        (INTEL, ALL, "`-f` ignores the counts and repeats in a hostfile, and `-machinefile` obeys them."),
        (INTEL, ALL, "It rejects a hostfile with `slots=`, `node1 4`, `//` comments or an IPv6 address."),
        (INTEL, [2019, 0, 0]..LAST, "It rejects `binding=` in a hostfile."),
        (INTEL, [2019, 0, 0]..LAST, "It also knows the launch host by the first name of each of its addresses."),
        (INTEL, [2021, 10, 0]..LAST, "clustercheck assumes that its libfabric lies between 1.16 and 2.4."),
        (Product::Ucx, ALL, "MPICH's `mpivars` tells its release. Under Open MPI, clustercheck assumes 1.20."),
    ];

    const INTRODUCTION: &str = "\
# How MPI releases differ

<!-- Generated from src/launch/releases.rs by `UPDATE_DOCS=1 cargo test --lib releases`. -->

Read this page when a job runs under one MPI and fails under another. clustercheck uses these facts to explain a
failure. It treats MVAPICH as the MPICH that it comes from, and an Open MPI later than 5 as version 5.

| `--mpi` | tested with | daemons connect back to | ranks are reached at | nodes log in to nodes |
|---|---|---|---|---|
| `openmpi-4` | 4.0.1, 4.1.4, 4.1.6 | each address of their parent, in turn | every pair of interfaces, routed or not \
| above 64 remote hosts |
| `openmpi-5` | 5.0.8, 5.0.11 | any address of their parent | every pair of interfaces that has a route \
| above 64 remote hosts |
| `mpich-ch3` | 3.2.1, 4.0.3 | the launch host's listed name | the listed name, as that host resolves it | never |
| `mpich-ucx` | 4.3.2, 5.0.2, MVAPICH 4.1 | the same | every shared subnet but bridges | never |
| `mpich-ofi` | 4.1.2, 4.3.2 | the same | the fastest interface | never |
| `intel-2018` | 2018.3 | the launch host's canonical name | as `mpich-ch3`, but never loopback | from 128 hosts † |
| `intel` | 2021.6, 2021.17 | the launch host's hostname | as `mpich-ofi` | above 16 hosts |

No launcher accepts a hostfile with a range, a list with commas, `ifhn=` or a byte-order mark. All of them take `node1`
and `Node1` for two hosts. [The test cases](../fixtures/hostfiles/launchers.tsv) have every form that was tried.

A † marks a limit that we have read about, and have not tested by running a job.
";

    fn title(product: Product) -> &'static str {
        match product {
            Product::Mpi(family) => family.title(),
            Product::Ucx => "UCX",
            Product::Libfabric => "libfabric",
        }
    }

    fn span(releases: &Range<Release>) -> String {
        let number = |[major, minor, patch]: Release| match patch {
            0 => format!("{major}.{minor}"),
            _ => format!("{major}.{minor}.{patch}"),
        };
        match (releases.start, releases.end) {
            (FIRST, LAST) => "any".to_owned(),
            (FIRST, end) => format!("before {}", number(end)),
            (start, LAST) => format!("from {}", number(start)),
            (start, end) => format!("from {}, before {}", number(start), number(end)),
        }
    }

    fn section(product: Product) -> String {
        let habits = HABITS.iter().filter(|it| it.0 == product).map(|(_, releases, words)| (releases, "", *words));
        let mark = |row: &Row| if matches!(row.evidence, Source) { " †" } else { "" };
        let quirks = TABLE.iter().filter(|row| row.product == product).map(|row| (&row.releases, mark(row), row.words));
        let mut rows = Vec::from_iter(habits.chain(quirks));
        rows.sort_by_key(|(releases, ..)| releases.start);
        let rows = rows.into_iter().map(|(releases, mark, words)| format!("| {}{mark} | {words} |\n", span(releases)));
        format!("\n## {}\n\n| release | what to know |\n|---|---|\n{}", title(product), String::from_iter(rows))
    }

    #[test]
    fn the_page_is_current() {
        let sections = [OPEN_MPI, MPICH, INTEL, Product::Ucx, Product::Libfabric].map(section);
        let (path, page) = ("docs/releases.md", INTRODUCTION.to_owned() + &sections.concat());
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(path, &page).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap() == page, "run UPDATE_DOCS=1 cargo test --lib releases");
    }
}
