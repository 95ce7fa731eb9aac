//! The values that each launcher takes for the options that place ranks.

use crate::job::{Family, Flavor, Refusal};
use crate::launch::line::options::LaunchLine;

/// The policies that a launcher has for an option. None where it takes any word.
pub fn policies(flavor: Flavor, option: &str) -> Option<Vec<&'static str>> {
    let (own, objects) = match (flavor, option) {
        (Flavor::OpenMpi4, "bind-to") => ("none socket board cpu-list cpulist", true),
        (Flavor::OpenMpi4, "map-by") => ("slot node socket seq ppr dist", true),
        (Flavor::OpenMpi4, "rank-by") => ("slot node socket board", true),
        (Flavor::OpenMpi5, "bind-to") => ("none package socket", true),
        (Flavor::OpenMpi5, "map-by") => ("slot node package socket seq ppr rankfile pe-list likwid", true),
        (Flavor::OpenMpi5, "rank-by") => ("slot node fill span", false),
        (_, "bind-to") if flavor.family() == Family::Mpich => ("none rr socket", true),
        (_, "rmk") if flavor.family() != Family::OpenMpi => ("user slurm ll lsf sge pbs cobalt", false),
        _ => return None,
    };
    let objects = "core hwthread numa l1cache l2cache l3cache".split(' ').filter(|_| objects);
    Some(own.split(' ').chain(objects).collect())
}

/// What may follow a policy.
fn modifiers(flavor: Flavor, option: &str) -> Option<&'static [&'static str]> {
    Some(match (flavor, option) {
        (Flavor::OpenMpi4, "map-by") => &["pe", "span", "oversubscribe", "nooversubscribe"],
        (Flavor::OpenMpi4, "bind-to") => &["if-supported", "overload-allowed", "oversubscribe-allowed", "ordered"],
        (Flavor::OpenMpi5, "map-by") => &[
            "pe",
            "span",
            "oversubscribe",
            "nooversubscribe",
            "nolocal",
            "hwtcpus",
            "corecpus",
            "inherit",
            "noinherit",
            "file",
            "ordered",
            "device",
        ],
        (Flavor::OpenMpi5, "bind-to") => &["if-supported", "overload-allowed", "no-overload", "limit", "report"],
        _ => return None,
    })
}

/// Version 4 takes any start of a name. Version 5 also takes more than the name, and reads it from hyphen to hyphen.
fn stands_for(flavor: Flavor, word: &str, name: &str) -> bool {
    let is_alike = |(word, name): (&str, &str)| name.starts_with(word) || word.starts_with(name);
    match flavor {
        Flavor::OpenMpi5 => {
            word.split('-').count() == name.split('-').count() && word.split('-').zip(name.split('-')).all(is_alike)
        }
        _ => name.starts_with(word),
    }
}

fn is_policy(flavor: Flavor, option: &str, word: &str) -> bool {
    let Some(policies) = policies(flavor, option) else { return true };
    let lower = word.to_lowercase();
    match (flavor, option) {
        (Flavor::OpenMpi4, "bind-to") | (_, "rmk") => policies.contains(&lower.as_str()),
        (Flavor::OpenMpi4 | Flavor::OpenMpi5, _) => policies.iter().any(|policy| stands_for(flavor, &lower, policy)),
        // Hydra takes every name that hwloc has, so only a plural or a capital is sure to be wrong.
        _ => policies.contains(&word) || !policies.contains(&lower.trim_end_matches('s')),
    }
}

fn unknown_policy(flavor: Flavor, option: &str, value: &str) -> Option<Refusal> {
    let word = value.split([':', ',']).next()?;
    // Modifiers may stand alone, and a rankfile has a check of its own.
    let is_modifier = word.is_empty() || (word.contains('=') && !word.to_lowercase().starts_with("pe-list"));
    let is_judged = !is_modifier && !word.eq_ignore_ascii_case("rankfile");
    (is_judged && !is_policy(flavor, option, word))
        .then(|| Refusal::UnknownPolicy { option: option.to_owned(), policy: word.to_owned() })
}

fn is_count(text: &str) -> bool {
    text.parse::<u32>().is_ok_and(|count| count > 0)
}

/// What to write in place of the part after the policy.
fn mend_modifiers(flavor: Flavor, option: &str, value: &str) -> Option<String> {
    let (known, value) = (modifiers(flavor, option)?, value.to_lowercase());
    let is_object = |word: &str| !word.contains(',') && is_policy(flavor, option, word);
    let (rest, is_after_pattern) = match value.splitn(4, ':').collect::<Vec<_>>()[..] {
        ["ppr", count, object, ref rest @ ..] if is_count(count) && is_object(object) => (*rest.first()?, true),
        ["ppr", ..] => return Some("write a count and an object, as in ppr:2:node".to_owned()),
        ["dist" | "rankfile", ..] => return None,
        _ => (value.split_once(':')?.1, false),
    };
    let (mut words, between) = match flavor {
        Flavor::OpenMpi5 => (rest.split(':'), ':'),
        // Here version 4 passes over what follows another colon.
        _ if is_after_pattern || option == "bind-to" => (rest.split(':').next()?.split(','), ','),
        _ => (rest.split(','), ','),
    };
    let is_known = |word: &str| match word.split_once('=') {
        Some(("pe", count)) => flavor == Flavor::OpenMpi4 || is_count(count),
        setting => known.iter().any(|name| stands_for(flavor, setting.map_or(word, |it| it.0), name)),
    };
    (!words.all(is_known)).then(|| format!("after the policy, join any of these with `{between}`: {}", known.join(" ")))
}

fn mend_number(flavor: Flavor, option: &str, value: &str) -> Option<String> {
    let is_readable = match (flavor, option) {
        (Flavor::OpenMpi4, "N" | "npernode" | "npersocket" | "timeout") => value.parse::<i32>().is_ok(),
        (Flavor::OpenMpi5, "N" | "npernode" | "npersocket") => is_count(value),
        // Hydra reads as far as the digits go.
        (_, "ppn" | "perhost") => value.split(|c: char| !c.is_ascii_digit()).next().is_some_and(is_count),
        _ => true,
    };
    (!is_readable).then(|| "write a whole number above 0, with no unit".to_owned())
}

/// From the smallest up, as version 5 orders them.
fn level(object: &str) -> Option<usize> {
    let object = if object == "socket" { "package" } else { object };
    ["hwthread", "core", "l1cache", "l2cache", "l3cache", "numa", "package"].iter().position(|it| *it == object)
}

/// The option that Open MPI refuses beside this mapping.
fn clash(line: &LaunchLine, flavor: Flavor, mapping: &str) -> Option<String> {
    let (is_5, parts) = (flavor == Flavor::OpenMpi5, Vec::from_iter(mapping.split([':', ','])));
    // Version 5 turns each of these into a mapping of its own.
    let count = ["N", "npernode", "pernode", "npersocket"].into_iter().find(|&it| line.has(&[it]));
    if let Some(option) = count.filter(|_| is_5 && !parts[0].is_empty()) {
        return Some(format!("-{option}"));
    }
    let binding = line.value(&["bind-to"])?.split(':').next()?.to_lowercase();
    let object = if parts[0] == "ppr" { parts.get(2)? } else { parts[0] };
    let clashes = match parts.iter().any(|part| part.starts_with("pe=")) {
        true => level(&binding) > level("core") || (is_5 && binding == "none"),
        false => is_5 && level(object).is_some_and(|mapped| level(&binding) > Some(mapped)),
    };
    clashes.then(|| format!("--bind-to {binding}"))
}

fn combination(line: &LaunchLine, flavor: Flavor) -> Option<Refusal> {
    let mapping = line.value(&["map-by"]).filter(|_| flavor.family() == Family::OpenMpi && line.programs == 1)?;
    Some(Refusal::Conflict([clash(line, flavor, &mapping.to_lowercase())?, format!("--map-by {mapping}")]))
}

pub fn refusal(line: &LaunchLine, flavor: Flavor) -> Option<Refusal> {
    let alone = line.options.iter().find_map(|(option, values)| {
        let value = values.first()?;
        unknown_policy(flavor, option, value).or_else(|| {
            let advice = mend_number(flavor, option, value).or_else(|| mend_modifiers(flavor, option, value))?;
            Some(Refusal::BadValue { option: option.clone(), value: value.clone(), advice })
        })
    });
    alone.or_else(|| combination(line, flavor))
}
