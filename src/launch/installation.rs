//! Finding the MPI on this machine, and the settings in its files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::base::process::{
    which, {self},
};
use crate::base::text;
use crate::job::hosts::Scheduler;
use crate::job::variables::NETMOD;
use crate::job::{
    BuildOptions, Family, Flavor, Installation, LauncherFile, Origin, SchedulerSupport, Settings, Version,
};
use crate::launch::line::options::{LaunchLine, OptionKind, Syntax};
use crate::launch::{COMPONENT_LISTS, LAUNCHER_LISTS, release};

const QUERY_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_SETTINGS_BYTES: u64 = 1 << 20;

/// What a program that only prints facts has to say.
pub fn query(program: &Path, arguments: &[&str]) -> String {
    let output = process::run(Command::new(program).args(arguments), QUERY_TIMEOUT, 1 << 20);
    output.stdout + &output.stderr
}

/// The MPI that this launcher belongs to.
pub fn at(path: PathBuf) -> Option<Installation> {
    let directory = path.canonicalize().ok()?.parent()?.to_owned();
    let banner = query(&path, &["--version"]);
    let version = Version::parse(&banner);
    let build = match version.as_ref().map(|version| version.family) {
        Some(Family::Mpich) => mpich_build(&directory),
        _ => String::new(),
    };
    let device = build.find("ch3:").or(build.find("ch4:")).map(|start| &build[start..]);
    let title = match (&version, build.split_whitespace().collect::<Vec<_>>().as_slice()) {
        (_, [name, "Version:", number, ..] | [name, number, ..]) if name.starts_with("MVAPICH") => {
            format!("{name} {number}")
        }
        (Some(version), _) => version.to_string(),
        (None, _) => format!("an unrecognised {}", path.display()),
    };
    Some(Installation {
        title,
        flavor: version.as_ref().and_then(|version| version.flavor(device)),
        launcher: Some(LauncherFile {
            path: path.to_string_lossy().into_owned(),
            directory: directory.to_string_lossy().into_owned(),
            version,
        }),
    })
}

/// MPICH's or MVAPICH's own account of how it was built.
fn mpich_build(directory: &Path) -> String {
    let tool = ["mpiname", "mpichversion"].map(|name| directory.join(name)).into_iter().find(|it| it.exists());
    tool.map(|tool| query(&tool, if tool.ends_with("mpiname") { &["-a"] } else { &[] })).unwrap_or_default()
}

/// As in `ch4:ucx ofi`.
fn netmods(build: &str) -> Vec<String> {
    let listed = build.split_once("ch4:").and_then(|(_, rest)| rest.lines().next()).unwrap_or_default();
    listed.split([' ', ',']).take_while(|it| ["ucx", "ofi"].contains(it)).map(str::to_owned).collect()
}

/// `--mpi` overrules what was found; the launcher is kept only if it is of that family.
pub fn overrule(found: Option<Installation>, flavor: Flavor) -> Installation {
    match found {
        Some(found) if found.flavor == Some(flavor) => found,
        found => {
            let is_kin = |launcher: &LauncherFile| launcher.version.as_ref().is_none_or(|it| it.flavor(None).is_none());
            let launcher = found.and_then(|found| found.launcher).filter(is_kin);
            Installation { title: flavor.title().to_owned(), flavor: Some(flavor), launcher }
        }
    }
}

/// The launcher stops in its parser, so it starts nothing: it meets either an option that it lacks, or `--version`.
pub fn ask_about(launcher: &Path, option: &str) -> Option<OptionKind> {
    // A flag leaves this to be refused; an option that takes a value swallows it.
    let bait = "--clustercheck-asks";
    let said = query(launcher, &[option, bait, "--version", "--version"]);
    let complaints = ["unknown option", "unrecognized option", "unrecognized argument", "invalid option --"];
    let complaint = complaints.into_iter().find_map(|it| said.split_once(it)).map(|(_, rest)| rest);
    match complaint {
        Some(rest) if rest.contains(bait.trim_start_matches('-')) => Some(OptionKind::Flag),
        Some(_) => Some(OptionKind::Unknown),
        None => (!said.is_empty()).then_some(OptionKind::Valued),
    }
}

/// Asks `ompi_info`, which is too slow to run unless the answer matters.
pub fn build_options(launcher: &LauncherFile) -> Option<BuildOptions> {
    let all_lists = || COMPONENT_LISTS.into_iter().chain(LAUNCHER_LISTS);
    let mut command = Command::new(Path::new(&launcher.directory).join("ompi_info"));
    for (_, variable) in all_lists() {
        command.env_remove(variable);
    }
    let output = process::run(command.env("OMPI_MCA_mca_base_component_show_load_errors", "1"), QUERY_TIMEOUT, 1 << 20);
    let listing = &output.stdout;
    let answer = |question: &str| listing.split_once(question).map(|(_, rest)| rest.trim_start().starts_with("yes"));
    // As in `MCA btl: tcp (MCA v2.1.0, …)`, and `unable to open mca_btl_openib: …`.
    let named = |text: &str, before: &dyn Fn(&str) -> String| -> Vec<String> {
        let of_framework = |(framework, _): (&str, &str)| {
            let marker = before(framework);
            let names = text.split(&marker).skip(1).filter_map(|rest| rest.split([' ', ':', '.']).next());
            names.map(|name| format!("{framework}:{name}")).collect::<Vec<_>>()
        };
        all_lists().flat_map(of_framework).collect()
    };
    Some(BuildOptions {
        prefix_by_default: answer("mpirun default --prefix:").unwrap_or(false),
        ipv6: answer("IPv6 support:")?,
        components: if output.succeeded() {
            named(listing, &|framework| format!("MCA {framework}: "))
        } else {
            Vec::new()
        },
        unloadable: named(&output.stderr, &|framework| format!("unable to open mca_{framework}_")),
    })
}

/// Of the UCX or libfabric that MPICH loads, as it starts. Their own tools are often not installed, or are another's.
pub fn netmod_release(launcher: &LauncherFile, netmod: &str) -> Option<[u32; 3]> {
    let mut command = Command::new(Path::new(&launcher.directory).join("mpivars"));
    command.envs([(NETMOD[0], netmod), ("FI_PROVIDER", "tcp"), ("MPIR_CVAR_DEBUG_SUMMARY", "1")]);
    command.envs([("UCX_TLS", "self"), ("UCX_LOG_LEVEL", "info"), ("UCX_LOG_FILE", "stdout")]);
    release_in(&process::run(&mut command, QUERY_TIMEOUT, 1 << 20).stdout)
}

fn release_in(said: &str) -> Option<[u32; 3]> {
    let after = |marker: &str| said.split_once(marker)?.1.split_whitespace().next();
    let libfabric = after(", current version:").and_then(|hex| u32::from_str_radix(hex, 16).ok());
    // UCX names its release only from 1.13 on.
    let ucx = after("UCX  INFO  Version").map(release).or(said.contains("UCX  INFO").then_some([1, 12, 0]));
    libfabric.map(|number| [number >> 16, number & 0xffff, 0]).or(ucx)
}

/// A file of `name = value` lines.
pub struct SettingsFile {
    pub path: String,
    /// What turns a name in it into that of the variable.
    pub prefix: &'static str,
}

impl SettingsFile {
    /// PRRTE's launcher reads its files once, and passes the values on.
    pub fn is_read_by_nodes(&self, flavor: Flavor) -> bool {
        self.prefix.is_empty() || (self.prefix == "OMPI_MCA_" && flavor.family() == Family::OpenMpi)
    }
}

fn prefix_of(mpi: Option<&Installation>) -> &str {
    mpi.and_then(|mpi| mpi.launcher.as_ref()?.directory.strip_suffix("/bin")).unwrap_or("/usr")
}

fn system_folder(prefix: &str, package: &str) -> String {
    if prefix == "/usr" { format!("/etc/{package}") } else { format!("{prefix}/etc") }
}

/// Later files outrank earlier ones.
pub fn settings_files(mpi: Option<&Installation>, home: &str) -> [SettingsFile; 6] {
    let system = |package: &str| system_folder(prefix_of(mpi), package);
    [
        (format!("{}/openmpi-mca-params.conf", system("openmpi")), "OMPI_MCA_"),
        (format!("{}/prte-mca-params.conf", system("prte")), "PRTE_MCA_"),
        (format!("{home}/.openmpi/mca-params.conf"), "OMPI_MCA_"),
        (format!("{home}/.prte/mca-params.conf"), "PRTE_MCA_"),
        (format!("{}/ucx/ucx.conf", system("")), ""),
        (format!("{home}/ucx.conf"), ""),
    ]
    .map(|(path, prefix)| SettingsFile { path, prefix })
}

/// Asks the launcher. Every one is taken to know Slurm, and Intel's to know them all.
pub fn scheduler_support(launcher: &LauncherFile, scheduler: Scheduler) -> Option<SchedulerSupport> {
    let version = launcher.version.as_ref()?;
    let (starts, reads) = match (version.family, scheduler) {
        (Family::Intel, _) | (_, Scheduler::Slurm) => return None,
        (Family::Mpich, _) => {
            let banner = query(Path::new(&launcher.path), &["--version"]);
            let name = match scheduler {
                Scheduler::Pbs => "pbs",
                Scheduler::Lsf => "lsf",
                _ => "sge",
            };
            let lists = |title: &str| Some(banner.split_once(title)?.1.lines().next()?.split(' ').any(|it| it == name));
            (lists("Launchers available:")?, lists("Resource management kernels available:")?)
        }
        (Family::OpenMpi, _) => {
            let tool = if version.series().0 < 5 { "ompi_info" } else { "prte_info" };
            let listing = query(&Path::new(&launcher.directory).join(tool), &[]);
            listing.contains("MCA plm: ").then_some(())?;
            let has = |component: &str| listing.contains(&format!("MCA {component} "));
            match scheduler {
                Scheduler::Pbs => (has("plm: tm"), has("ras: tm") || has("ras: pbs")),
                Scheduler::Lsf => (has("plm: lsf"), has("ras: lsf")),
                // Its ssh component turns to `qrsh` by itself.
                _ => (has("ras: gridengine"), has("ras: gridengine")),
            }
        }
    };
    Some(match (starts, reads) {
        (true, _) => SchedulerSupport::Full,
        (false, true) => SchedulerSupport::HostsOnly,
        (false, false) => SchedulerSupport::None,
    })
}

/// What the environment and the files of this MPI say.
pub fn settings(mpi: Option<&Installation>, environment: &BTreeMap<String, String>) -> Settings {
    let mut settings = Settings::default();
    let (launcher, prefix) = (mpi.and_then(|mpi| mpi.launcher.as_ref()), prefix_of(mpi));
    let home = environment.get("HOME").map_or("", String::as_str);
    let read = |path: &str| text::read(Path::new(path), MAX_SETTINGS_BYTES).ok();
    for file in settings_files(mpi, home) {
        settings.read_assignments(&read(&file.path).unwrap_or_default(), file.prefix, &file.path);
    }
    let ucx_info = which(&format!("{prefix}/bin/ucx_info")).or_else(|| which("ucx_info"));
    settings.ucx_info = ucx_info.map(|path| path.to_string_lossy().into_owned());
    let own = [format!("{home}/.mpiexec.hydra.conf"), format!("{}/mpiexec.hydra.conf", system_folder(prefix, ""))];
    let hydra = environment.get("HYDRA_CONFIG_FILE").into_iter().chain(&own).find_map(|path| Some((path, read(path)?)));
    if let Some((path, Ok(line))) = hydra.map(|(path, text)| {
        (path, LaunchLine::parse(&shlex::split(&text).unwrap_or_default(), Syntax::Hydra, &|_| None))
    }) {
        // Hydra takes the file's words for options, which outrank the environment.
        line.apply_to(&mut settings, Syntax::Hydra, &Origin::OptionsFile(path.clone()));
    }
    for (name, value) in environment {
        settings.set(name, value, Origin::Environment);
    }
    let has_other_libfabric = environment.keys().any(|name| name.starts_with("I_MPI_OFI_LIBRARY"));
    match (mpi.and_then(|mpi| mpi.flavor), launcher) {
        (Some(Flavor::OpenMpi4 | Flavor::OpenMpi5), _) => settings.login_shell = login_shell(),
        (Some(Flavor::Intel), Some(launcher)) if !has_other_libfabric => {
            settings.provider_lister = fi_info(prefix);
            let ships_old_libfabric = launcher.version.as_ref().is_some_and(|it| it.series() < (2021, 10));
            settings.netmod_release = ships_old_libfabric.then_some([1, 13, 0]);
            settings.libfabric_folder = libfabric_folder(prefix).filter(|_| !sets_itself_up(launcher, environment));
        }
        (Some(Flavor::MpichUcx | Flavor::MpichOfi), Some(LauncherFile { directory, .. })) => {
            settings.netmods = netmods(&mpich_build(Path::new(directory)));
            settings.provider_lister = Some(format!("{directory}/mpivars")).filter(|path| which(path).is_some());
        }
        _ => {}
    }
    settings
}

/// Not `$SHELL`, which the user may have changed since logging in.
fn login_shell() -> Option<String> {
    let uid = rustix::process::getuid().as_raw().to_string();
    let account = process::run(process::system_tool("getent").args(["passwd", &uid]), Duration::from_secs(2), 4096);
    Some(account.stdout.lines().next()?.split(':').nth(6)?.to_owned())
}

/// Wherever Intel has kept it. The one in `bin` is a script that may run another.
fn fi_info(prefix: &str) -> Option<String> {
    let paths = ["opt/mpi/libfabric/bin", "libfabric/bin", "bin/libfabric"].map(|it| format!("{prefix}/{it}/fi_info"));
    paths.into_iter().find(|path| which(path).is_some())
}

fn libfabric_folder(prefix: &str) -> Option<String> {
    let folders = ["opt/mpi/libfabric/lib", "libfabric/lib", "lib/libfabric"].map(|it| format!("{prefix}/{it}"));
    folders.into_iter().find(|folder| Path::new(folder).join("prov").is_dir())
}

/// Intel's `mpirun` is a script, which reads the installation's variables if it finds that nobody has.
fn sets_itself_up(launcher: &LauncherFile, environment: &BTreeMap<String, String>) -> bool {
    let scripts = ["mpivars.sh", "../env/vars.sh", "../setvars.sh"];
    launcher.path.ends_with("mpirun")
        && environment.get("I_MPI_ROOT").is_none_or(String::is_empty)
        && scripts.iter().any(|script| Path::new(&launcher.directory).join(script).is_file())
}

/// For a Python interpreter, the extension through which mpi4py loads MPI. The user's script is not run.
pub fn mpi4py_extension(python: &str, family: Option<Family>) -> Option<String> {
    python.rsplit('/').next()?.starts_with("python").then_some(())?;
    let script = "import sys; sys.path.pop(0); import importlib.util as u; print(u.find_spec('mpi4py').submodule_search_locations[0])";
    let package = query(&which(python)?, &["-c", script]);
    let files = std::fs::read_dir(package.lines().next()?)
        .ok()?
        .flatten()
        .map(|entry| entry.path().to_string_lossy().into_owned());
    let is_extension =
        |path: &String| path.rsplit('/').next().is_some_and(|it| it.starts_with("MPI.") && it.ends_with(".so"));
    // A wheel holds one extension for each ABI, and picks at run time.
    let abi = if family == Some(Family::OpenMpi) { "/MPI.openmpi." } else { "/MPI.mpich." };
    files.filter(is_extension).max_by_key(|path| path.contains(abi))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_mpich_says_of_its_netmods() {
        assert_eq!(netmods("MPICH Device:  ch4:ucx ofi\nMPICH configure: --with-device=ch4:ucx,ofi"), ["ucx", "ofi"]);
        assert_eq!(netmods("MPICH Device:  ch3:nemesis"), [""; 0]);
        for (said, expected) in [
            ("Required minimum FI_VERSION: 0, current version: 10012\n", Some([1, 18, 0])),
            ("ucp_context.c:1849 UCX  INFO  Version 1.13.1 (loaded from /lib/libucp.so.0)", Some([1, 13, 1])),
            ("parser.c:1914 UCX  INFO  UCX_* env variable: UCX_LOG_LEVEL=info", Some([1, 12, 0])),
            ("", None),
        ] {
            assert_eq!(release_in(said), expected);
        }
    }
}
