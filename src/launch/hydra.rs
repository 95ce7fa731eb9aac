//! What MPICH's launcher and Intel's descendants of it have in common.

use std::net::IpAddr;

use super::Failure;
use crate::facts::Machine;
use crate::job::variables::PORT_VARIABLES;
use crate::job::{Assignment, PortRange};
use crate::launch::search::{Search, SearchPath};
use crate::launch::{LauncherFile, Settings};

/// Those that ranks read too, under ch3.
pub const RANK_PORT_VARIABLES: &[&str] = PORT_VARIABLES.split_at(9).0;

/// Hydra sets this itself when it is given an interface, and otherwise names a host; ch3 refuses to have both.
pub fn second_address(settings: &Settings, own_pin: &str) -> Option<&'static str> {
    let name = "MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE";
    (settings.get(name).is_some() && settings.get(own_pin).is_none()).then_some(name)
}

pub fn pinned_to_loopback(settings: &Settings, pins: &[&'static str]) -> Option<Assignment> {
    pins.iter().find(|pin| settings.get(pin) == Some("lo")).map(|pin| Assignment::unset(pin))
}

pub fn port_range(settings: &Settings, variables: &[&str]) -> PortRange {
    settings.any(variables).and_then(|range| range.parse().ok()).unwrap_or(PortRange::ANY)
}

/// Hydra takes only `low:high`, and from `least` up.
pub fn unreadable_ports(settings: &Settings, variables: &[&'static str], least: u16) -> Option<Assignment> {
    let (name, value) = settings.first(variables)?;
    let ends =
        value.split_once(':').and_then(|(low, high)| low.trim().parse::<u16>().ok().zip(high.trim().parse().ok()));
    let meant = value.replace(',', ":").parse::<PortRange>().ok().filter(|range| range.size() > 1);
    let mended = meant.map_or(Assignment::unset(name), |range| set_ports(name, range));
    ends.is_none_or(|(low, high)| low < least || low > high).then_some(mended)
}

pub fn other_starter(settings: &Settings, launcher: &[&'static str]) -> Option<&'static str> {
    settings.first(launcher).filter(|(_, value)| !["ssh", "rsh", "fork"].contains(value)).map(|(name, _)| name)
}

pub fn set_ports(variable: &'static str, range: PortRange) -> Assignment {
    Assignment::set(variable, format!("{}:{}", range.low, range.high))
}

pub fn library(launcher: &LauncherFile) -> String {
    format!("{}/lib/libmpi.so.12", launcher.directory.trim_end_matches("/bin"))
}

pub fn address_on(machine: &Machine, interface: &str) -> Option<IpAddr> {
    Some(machine.interface(interface)?.ipv4().next()?.addr())
}

/// Ranks get the launcher's environment, unless told otherwise.
pub fn passes_on(settings: &Settings, name: &str) -> bool {
    let forwards = settings.get("HYDRA_ENV") != Some("none") || settings.forwarded.iter().any(|it| it == name);
    forwards && settings.is_given(name)
}

pub fn rank_search(settings: &Settings) -> Search {
    let search_path = |name| SearchPath {
        prepended: None,
        forwarded: settings.get(name).filter(|_| passes_on(settings, name)).map(str::to_owned),
    };
    Search { path: search_path("PATH"), library_path: search_path("LD_LIBRARY_PATH"), ..Search::default() }
}

pub fn ssh_command(settings: &Settings, launcher: &[&str], program: &[&str], arguments: &[&str]) -> Vec<String> {
    let program = settings.any(program).or(settings.any(launcher).filter(|it| *it == "rsh")).unwrap_or("ssh");
    [vec![program.to_owned()], settings.words(arguments)].concat()
}

pub fn flags(assignment: &Assignment) -> Option<Vec<String>> {
    let value = assignment.value.clone()?;
    match assignment.name {
        "HYDRA_IFACE" | "I_MPI_HYDRA_IFACE" => Some(vec!["-iface".to_owned(), value]),
        // The launcher reads these from its own environment.
        "MPIR_CVAR_CH3_PORT_RANGE" | "I_MPI_PORT_RANGE" | "I_MPI_HYDRA_BRANCH_COUNT" => None,
        name => Some(vec!["-genv".to_owned(), name.to_owned(), value]),
    }
}

pub fn symptom(failure: Failure) -> &'static str {
    match failure {
        Failure::Login => "mpirun hangs, or stops with \"Launch proxy failed\"",
        Failure::CallHome => "mpirun hangs or stops with \"unable to connect to server ... (check for firewalls!)\"",
        Failure::OwnName => "MPI_Init stops with \"gethostbyname failed\" while making the business card",
        Failure::RankConnection => "the job hangs or aborts in MPI_Init or at its first message",
    }
}
