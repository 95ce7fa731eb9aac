//! The ranks' stacks, folded so that those who are in the same place are named together.

use std::cmp::Reverse;

use super::picture::{Picture, Placed};
use crate::agent::stacks::{NoStack, Stack};
use crate::base::text::count;
use crate::job::Severity;
use crate::rules::Code;
use crate::rules::finding::{Finding, Fix};
use crate::rules::grouping::group;

const PLACES_IN_SUMMARY: usize = 3;
const PLACES_IN_EVIDENCE: usize = 8;
const CALLERS_SHOWN: usize = 8;
/// The frames around `main`, and those through which the C library enters the kernel, are the same in every program.
const PLUMBING: [&str; 6] =
    ["_start", "__libc_start", "__syscall_cancel", "__internal_syscall_cancel", "__kernel_vsyscall", "<signal handler"];
const C_LIBRARY_PREFIXES: [&str; 4] = ["__GI___libc_", "__GI___", "__GI_", "__libc_"];

pub type Taken<'a> = (Placed<'a>, Result<Stack, NoStack>);

/// Where a rank is. What happens inside an MPI call differs from moment to moment, and is left out.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    call: Call,
    /// Innermost first.
    callers: Vec<String>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Call {
    Mpi(String),
    Other(String),
}

impl Place {
    fn of(stack: &Stack) -> Self {
        let native = stack.native.iter().filter(|name| !PLUMBING.iter().any(|it| name.starts_with(it)));
        let native = Vec::from_iter(native.map(|name| plain(name)));
        let python = stack.python.as_ref().and_then(|it| it.as_ref().ok());
        let outermost = native.iter().enumerate().rev().find_map(|(at, name)| Some((at, mpi_call(name)?)));
        if let Some((at, name)) = outermost {
            return Self { call: Call::Mpi(name), callers: python.map_or(&native[at + 1..], |it| it).to_vec() };
        }
        match python.unwrap_or(&native).split_first() {
            Some((name, callers)) => Self { call: Call::Other(name.clone()), callers: callers.to_vec() },
            None => Self { call: Call::Other("code that has no name".to_owned()), callers: Vec::new() },
        }
    }

    fn told_of(&self, picture: &Picture, members: &[Placed]) -> String {
        let (verb, name) = match (&self.call, members.len()) {
            (Call::Mpi(name), 1) => ("waits", name),
            (Call::Mpi(name), _) => ("wait", name),
            (Call::Other(name), 1) => ("is", name),
            (Call::Other(name), _) => ("are", name),
        };
        format!("{} {verb} in {name}", picture.who(members))
    }
}

/// `__GI___libc_read` is `read()`.
fn plain(name: &str) -> String {
    format!("{}()", C_LIBRARY_PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name))
}

/// The standard's name for `PMPI_Recv()`, or for Fortran's `mpi_recv_()`.
fn mpi_call(function: &str) -> Option<String> {
    let name = function.trim_end_matches("()");
    if let Some(rest) = name.strip_prefix("PMPI_").or(name.strip_prefix("MPI_")) {
        return Some(format!("MPI_{rest}"));
    }
    let rest = name.strip_prefix("pmpi_").or(name.strip_prefix("mpi_"))?.strip_suffix('_')?.trim_end_matches('_');
    let (first, rest) = rest.trim_end_matches("_f08").split_at_checked(1)?;
    Some(format!("MPI_{}{rest}", first.to_uppercase()))
}

pub fn findings(picture: &Picture, taken: &[Taken]) -> Vec<Finding> {
    let lacking = taken.iter().filter_map(|(placed, stack)| Some((stack.as_ref().err()?, *placed)));
    let lacking = group(lacking).into_iter().map(|(reason, members)| missing(picture, reason, &members));
    let no_rank = taken
        .is_empty()
        .then(|| Finding::new(Severity::Note, Code::HangNoStacks, "no rank is running, so there is no stack to take"));
    folded(picture, taken).into_iter().chain(lacking).chain(no_rank).collect()
}

fn folded(picture: &Picture, taken: &[Taken]) -> Option<Finding> {
    let stacks = || taken.iter().filter_map(|(placed, stack)| Some((stack.as_ref().ok()?, *placed)));
    let mut places = Vec::from_iter(group(stacks().map(|(stack, placed)| (Place::of(stack), placed))));
    // Among groups of one size, one that is outside MPI is the likelier to hold up the others.
    places.sort_by_key(|(place, members)| (Reverse(members.len()), matches!(place.call, Call::Other(_))));
    let (_, odd) = places.last()?;
    let odd_hosts = if places.len() > 1 { picture.hosts(odd.iter().map(|(node, _)| *node)) } else { Vec::new() };

    let told = |(place, members): &(Place, Vec<Placed>)| place.told_of(picture, members);
    let with_callers = |it: &(Place, Vec<Placed>)| {
        let callers = it.0.callers.iter().take(CALLERS_SHOWN).map(|name| format!(", called from {name}"));
        format!("{}{}", told(it), String::from_iter(callers))
    };
    let mut finding = Finding::new(Severity::Note, Code::HangStacks, ends(&places, PLACES_IN_SUMMARY, told).join("; "))
        .on(odd_hosts)
        .seen_all(ends(&places, PLACES_IN_EVIDENCE, with_callers))
        .effect("this is one moment. If a second look shows the same, the ranks that differ may hold up the rest");
    let without_lines =
        group(stacks().filter_map(|(stack, placed)| Some((stack.python.as_ref()?.as_ref().err()?, placed))));
    for (reason, members) in without_lines {
        let who = picture.who(&members);
        finding = match reason {
            NoStack::NoDebugger => finding
                .seen(format!("py-spy is not on the job's PATH, so Python's own lines are not shown for {who}"))
                .fix(Fix::run("install it in the job's environment", "pip install py-spy")),
            _ => finding.seen(format!("Python's own lines are not shown for {who}: {}", described(reason))),
        };
    }
    Some(finding)
}

/// The largest group and the smallest ones, which are the odd ranks.
fn ends<T>(places: &[T], most: usize, tell: impl Fn(&T) -> String) -> Vec<String> {
    let mut lines = Vec::from_iter(places.iter().map(tell));
    if lines.len() > most {
        let between = lines.len() - most;
        lines.splice(1..=between, [format!("others are in {}", count(between, "more place"))]);
    }
    lines
}

fn described(reason: &NoStack) -> String {
    match reason {
        NoStack::NotAllowed { .. } => "ptrace is not allowed there".to_owned(),
        NoStack::NoDebugger => "there is no gdb, eu-stack or py-spy there".to_owned(),
        NoStack::Held => "a signal, another debugger or a file system holds the process".to_owned(),
        NoStack::Ended => "the process has ended".to_owned(),
        NoStack::OutOfTime => "the debugger took too long".to_owned(),
        NoStack::Failed(said) => said.clone(),
    }
}

fn missing(picture: &Picture, reason: &NoStack, members: &[Placed]) -> Finding {
    let summary = format!("no stack was taken of {}: {}", picture.who(members), described(reason));
    let hosts = picture.hosts(members.iter().map(|(node, _)| *node));
    let finding = Finding::new(Severity::Warning, Code::HangNoStacks, summary)
        .on(hosts.clone())
        .effect("it is not known where these ranks are; the job itself is not harmed");
    if *reason == NoStack::NoDebugger && picture.snapshot.job.rank.is_python {
        return finding.fix(Fix::run("install py-spy in the job's environment, and ask again", "pip install py-spy"));
    }
    let fix = match reason {
        NoStack::NotAllowed { scope: Some(1 | 2) } => Fix::run(
            "let each user look into their own processes, until the next boot",
            "sysctl kernel.yama.ptrace_scope=0",
        ),
        NoStack::NotAllowed { .. } => Fix::advice("allow ptrace in the host's, or the container's, security policy"),
        NoStack::NoDebugger => Fix::advice("install the package elfutils, or gdb"),
        _ => return finding,
    };
    let own = (*reason == NoStack::NoDebugger)
        .then(|| Fix::advice("or load a module that has gdb in the job's script, and start the job again"));
    finding.fix(fix.as_root().on(hosts)).fixes(own)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(native: &str, python: Option<&str>) -> String {
        let names = |list: &str| Vec::from_iter(list.split(',').map(str::to_owned));
        let place = Place::of(&Stack { native: names(native), python: python.map(|it| Ok(names(it))) });
        format!("{:?} {}", place.call, place.callers.join(" "))
    }

    #[test]
    fn a_place_is_the_programs_own_call_of_mpi_or_else_the_innermost_function() {
        assert_eq!(place("poll,PMPI_Wait,PMPI_Allreduce,main,_start", None), r#"Mpi("MPI_Allreduce") main()"#);
        assert_eq!(place("PMPI_Recv,pmpi_recv__,MAIN__", None), r#"Mpi("MPI_Recv") MAIN__()"#);
        assert_eq!(place("__syscall_cancel,__GI___libc_read,mpi_setup", None), r#"Other("read()") mpi_setup()"#);
        assert_eq!(place("PMPI_Bcast,PyEval", Some("f at a.py:2")), r#"Mpi("MPI_Bcast") f at a.py:2"#);
        assert_eq!(place("futex,PyEval", Some("g at a.py:5,f at a.py:2")), r#"Other("g at a.py:5") f at a.py:2"#);
    }

    #[test]
    fn the_smallest_groups_are_never_cut() {
        assert_eq!(ends(&[9, 4, 3, 2, 1], 3, i32::to_string), ["9", "others are in 2 more places", "2", "1"]);
    }
}
