//! Who printed a line, going by the tags that launchers and libraries put on it.

use std::sync::LazyLock;

use regex::Regex;

use super::pattern::fixed;

/// What `srun --label`, `--tag-output`, PALS, time stamps, `docker compose` and quoting put before each line.
static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"\d+:(?:\s|$)",
        r"[a-z]+\d\d[\w.-]*\x20\d+:(?:\s|$)",
        r"\[\d+\](?:\s|$)",
        r"\[(?:rank|default)\d+\]:",
        r"(?:\[[^\]]*\])+<std(?:err|out)>:",
        r"(?:[A-Z][a-z]{2} [A-Z][a-z]{2} +\d+ [\d:]+ \d{4})<std(?:err|out)>:",
        r"\[?\d{4}-\d\d-\d\d[T ][\d:.,+Z-]+\]?",
        r"[\w.-]+ +\|",
        r">",
    ];
    fixed(&format!(r"^(?:\s*(?:{}))+", forms.join("|")))
});

/// How Hydra, Open MPI, UCX, NCCL, Slurm, PSM3, Ray and pdsh tag a line with its host.
static HOST: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"@NAME\]",
        r"\[NAME:\d+(?: *:\w+)*\]",
        r"\[NAME\]\[\[",
        r"(?:^| )NAME:\d+:\d+ \[",
        r"slurmstepd-NAME:",
        r"^NAME:rank\d",
        r"pid=\d+, ip=NAME\)",
        r"^([a-z][a-z0-9.-]*\d|\d+(?:\.\d+){3}): ",
    ];
    fixed(&forms.join("|").replace("NAME", r"(\w[\w.-]*)"))
});

/// How PyTorch, `--tag-output`, PALS, `srun --label` and Hydra's `-l` tag a line with its rank. Under torchrun the
/// label of srun counts hosts, so PyTorch's tag comes first.
static RANK: LazyLock<Regex> = LazyLock::new(|| {
    fixed(r"^(?:.*?\[rank(\d+)\]:|.*?\[[\w@-]+,(\d+)\]<std|([a-z]+\d\d[\w.-]*) (\d+): |\s*(\d+): |\[(\d+)\] )")
});

#[derive(Clone, Debug, Default)]
pub struct Speaker {
    pub rank: Option<u32>,
    pub host: Option<String>,
}

impl Speaker {
    /// `said` is the line without its prefix, up to the end of the message. Lines of several hosts can run together,
    /// so the nearest tag counts.
    pub fn of(printed: &str, said: &str) -> Self {
        let tags =
            |found: regex::Captures| Vec::from_iter(found.iter().skip(1).flatten().map(|it| it.as_str().to_owned()));
        let mut in_prefix = RANK.captures(printed).map(tags).unwrap_or_default();
        let rank = in_prefix.pop().and_then(|rank| rank.parse().ok());
        let host = HOST.captures_iter(said).last().and_then(|found| tags(found).pop()).or(in_prefix.pop());
        Self { rank, host: host.filter(|name| !name.starts_with("python")) }
    }
}

pub fn without_prefix(line: &str) -> &str {
    // Most lines of a long log have none, and this test is much cheaper than the expression.
    let start = &line.as_bytes()[..line.len().min(80)];
    let may_have_one = memchr::memchr3(b':', b']', b'|', start).is_some() || start.trim_ascii().starts_with(b">");
    if may_have_one { PREFIX.find(line).map_or(line, |prefix| &line[prefix.end()..]) } else { line }
}
