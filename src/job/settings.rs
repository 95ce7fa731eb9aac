//! What the user has told MPI, wherever they said it, under the names of the environment variables.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::job::variables::is_modelled;
use crate::job::{PortRange, torch};

/// The endings of the settings that hold a command, or its arguments. A password may be among their words.
const COMMANDS: [&str; 2] = ["_agent", "_EXEC"];
const ARGUMENTS: [&str; 2] = ["_args", "_ARGS"];

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub values: BTreeMap<String, Setting>,
    /// Those of `values` that only the job itself will know, or that each rank has its own of.
    pub open: BTreeSet<String>,
    /// Variables that the launch line forwards by name, as with Open MPI's `-x`.
    pub forwarded: Vec<String>,
    /// The installation that the launch line names, with `--prefix` or by the launcher's absolute path.
    pub prefix: Option<String>,
    /// Where the launch line has the program sought, ahead of `PATH`.
    pub program_path: Option<String>,
    /// That of the user's account on the launch host, which Open MPI takes for every host's.
    pub login_shell: Option<String>,
    /// A program that lists the providers of the libfabric that the ranks load, if one is known.
    pub provider_lister: Option<String>,
    /// The `ucx_info` that goes with this MPI, if there is one.
    pub ucx_info: Option<String>,
    /// Where Intel MPI keeps libfabric apart from its other libraries, so that only the environment leads there.
    pub libfabric_folder: Option<String>,
    /// Those of MPICH's ch4 device, such as `ucx`. Empty if they are not known.
    pub netmods: Vec<String>,
    /// The variables that a cure has set. The user is to set them wherever the job starts.
    pub cured: Vec<&'static str>,
}

#[derive(Clone, Debug)]
pub struct Setting {
    pub value: String,
    pub origin: Origin,
}

/// Each outranks those before it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    File(String),
    Environment,
    /// A file of launcher options.
    OptionsFile(String),
    LaunchLine,
}

/// One line of a cure; no value means that the variable must be unset.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Assignment {
    pub name: &'static str,
    pub value: Option<String>,
}

impl Assignment {
    pub fn set(name: &'static str, value: impl ToString) -> Self {
        Self { name, value: Some(value.to_string()) }
    }

    /// In the form that MPICH and Intel MPI read.
    pub fn ports(name: &'static str, range: PortRange) -> Self {
        Self::set(name, format!("{}:{}", range.low, range.high))
    }

    pub fn unset(name: &'static str) -> Self {
        Self { name, value: None }
    }
}

impl Origin {
    fn rank(&self) -> u8 {
        match self {
            Self::File(_) => 0,
            Self::Environment => 1,
            Self::OptionsFile(_) => 2,
            Self::LaunchLine => 3,
        }
    }
}

impl std::fmt::Display for Origin {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(match self {
            Self::File(path) | Self::OptionsFile(path) => path,
            Self::Environment => "the environment",
            Self::LaunchLine => "the launch line",
        })
    }
}

/// An item of a list of forwarded variables may carry a value of its own.
fn without_secret(item: &str) -> &str {
    let may_be_secret = |name: &&str| !is_modelled(name) || ends_in(name, COMMANDS) || ends_in(name, ARGUMENTS);
    item.split_once('=').map(|(name, _)| name).filter(may_be_secret).unwrap_or(item)
}

fn ends_in(name: &str, endings: [&str; 2]) -> bool {
    endings.iter().any(|ending| name.ends_with(ending))
}

/// The program that a command runs, past `env` and its variables.
pub fn program_of(words: &[String]) -> Option<&String> {
    words.iter().find(|word| !word.contains('=') && !word.starts_with('-') && word.rsplit('/').next() != Some("env"))
}

/// Whether a list such as `a,b`, or `^a,b` for all but those, lets `name` in.
pub fn admits(list: &str, name: &str) -> bool {
    list.trim_start_matches('^').split(',').any(|it| it == name) != list.starts_with('^')
}

impl Settings {
    /// The values that may be stored: of a command, only its program and the variables that we know.
    pub fn without_secrets(&self) -> BTreeMap<String, Setting> {
        let mut values = self.values.clone();
        values.retain(|name, _| !ends_in(name, ARGUMENTS));
        for (_, setting) in values.iter_mut().filter(|(name, _)| ends_in(name, COMMANDS)) {
            let words = shlex::split(&setting.value).unwrap_or_default();
            let known = words.iter().filter(|word| word.contains('=') && without_secret(word) == *word);
            setting.value = crate::base::text::command_line(known.chain(program_of(&words)));
        }
        values
    }

    pub fn set_word(&mut self, name: &str, value: &super::Word, origin: Origin) {
        self.set(name, value, origin);
        self.open.extend((!value.has_shape()).then(|| name.to_owned()));
    }

    /// Ignored if the models do not read `name`, or a higher origin has set it.
    pub fn set(&mut self, name: &str, value: &str, origin: Origin) {
        if !is_modelled(name) || self.values.get(name).is_some_and(|old| old.origin.rank() > origin.rank()) {
            return;
        }
        let value = match name {
            _ if name.ends_with("mca_base_env_list") => {
                value.split(';').map(without_secret).collect::<Vec<_>>().join(";")
            }
            // The rest of it may hold the key of a store.
            torch::CONFIGURATION if value.contains("is_host") => "is_host".to_owned(),
            torch::CONFIGURATION => String::new(),
            _ => value.to_owned(),
        };
        self.values.insert(name.to_owned(), Setting { value, origin });
    }

    /// As if exported, or for a setting of the launch line, changed there.
    pub fn apply(&mut self, assignment: &Assignment) {
        self.values.remove(assignment.name);
        self.cured.push(assignment.name);
        if let Some(value) = &assignment.value {
            self.set(assignment.name, value, Origin::Environment);
        }
    }

    pub fn is_changed_by(&self, assignment: &Assignment) -> bool {
        match &assignment.value {
            Some(value) => self.get(assignment.name) != Some(value) || !self.is_given(assignment.name),
            None => self.values.contains_key(assignment.name),
        }
    }

    /// Whether Intel MPI's variables seem not to have been loaded.
    pub fn may_miss_libfabric(&self) -> bool {
        self.libfabric_folder.is_some() && self.get("FI_PROVIDER_PATH").is_none()
    }

    pub fn retain(&mut self, is_read: impl Fn(&str, &Origin) -> bool) {
        self.values.retain(|name, setting| is_read(name, &setting.origin));
    }

    /// The same, but with what the files of another host say in place of this one's.
    pub fn with_files_of(&self, other: &Self) -> Self {
        let mut settings = self.clone();
        // PRRTE's files are read only by the launcher.
        settings.values.retain(|name, setting| name.starts_with("PRTE_") || !matches!(setting.origin, Origin::File(_)));
        other.values.iter().for_each(|(name, setting)| settings.set(name, &setting.value, setting.origin.clone()));
        settings
    }

    /// The names of those that have another value in `other`.
    pub fn differences<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a str> {
        let names = self.values.keys().chain(other.values.keys()).map(String::as_str);
        names.filter(|name| self.get(name) != other.get(name)).collect()
    }

    pub fn setting(&self, name: &str) -> Option<&Setting> {
        self.values.get(name).filter(|setting| !setting.value.is_empty())
    }

    /// Whether it is in the launcher's environment or options, even if empty.
    pub fn is_given(&self, name: &str) -> bool {
        self.values.get(name).is_some_and(|setting| !matches!(setting.origin, Origin::File(_)))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.setting(name).map(|setting| setting.value.as_str())
    }

    /// Of several spellings, the one with the highest origin, and then the first.
    pub fn first<'n>(&self, names: &[&'n str]) -> Option<(&'n str, &str)> {
        let found = names.iter().rev().filter_map(|&name| Some((name, self.setting(name)?)));
        found.max_by_key(|(_, setting)| setting.origin.rank()).map(|(name, setting)| (name, setting.value.as_str()))
    }

    pub fn any(&self, names: &[&str]) -> Option<&str> {
        self.first(names).map(|(_, value)| value)
    }

    pub fn is_on(&self, names: &[&str]) -> bool {
        let words = ["1", "t", "true", "y", "yes", "on", "enabled"];
        self.any(names).is_some_and(|value| words.iter().any(|word| value.eq_ignore_ascii_case(word)))
    }

    /// As `low:high` or `low-high`.
    pub fn port_range(&self, names: &[&str]) -> PortRange {
        self.any(names).and_then(|range| range.parse().ok()).unwrap_or(PortRange::ANY)
    }

    /// A value split as a shell would split it.
    pub fn words(&self, names: &[&str]) -> Vec<String> {
        self.any(names).and_then(shlex::split).unwrap_or_default()
    }

    /// Reads `name = value` lines.
    /// To Open MPI, unlike UCX, quotes, a later `#` and a carriage return are part of the value.
    pub fn read_assignments(&mut self, text: &str, prefix: &str, path: &str) {
        for (name, value) in text.split('\n').filter_map(|line| line.split_once('=')) {
            let value = match prefix {
                "" => value.split(['#', ';']).next().unwrap_or(value).trim(),
                _ => value.trim_matches([' ', '\t']),
            };
            self.set(&format!("{prefix}{}", name.trim()), value, Origin::File(path.to_owned()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_launch_line_outranks_the_environment_which_outranks_files() {
        let mut settings = Settings::default();
        settings.set("OMPI_MCA_btl", "line", Origin::LaunchLine);
        settings.set("OMPI_MCA_btl", "exported", Origin::Environment);
        settings.set("OMPI_MCA_pml", "exported", Origin::Environment);
        settings.read_assignments("btl = file\npml=file\r\n# plm = no\nplm = \"rsh\" # why", "OMPI_MCA_", "f");
        let values = ["OMPI_MCA_btl", "OMPI_MCA_pml", "OMPI_MCA_plm"].map(|name| settings.get(name));
        assert_eq!(values, [Some("line"), Some("exported"), Some("\"rsh\" # why")]);
    }

    #[test]
    fn secrets_are_not_kept() {
        let mut settings = Settings::default();
        settings.set("OMPI_MCA_orte_precondition_transports", "hunter2", Origin::Environment);
        for (name, value) in [
            ("OMPI_MCA_mca_base_env_list", "KEY=hunter2;PATH;HYDRA_LAUNCHER_EXEC=login hunter2"),
            ("OMPI_MCA_plm_rsh_agent", "sshpass -p hunter2 ssh"),
            ("PRTE_MCA_plm_ssh_agent", "env SSHPASS='my hunter2' sshpass -e ssh"),
            ("OMPI_MCA_plm_rsh_args", "-o SetEnv=KEY=hunter2"),
            ("OMPI_MCA_orte_launch_agent", "KEY=hunter2 orted 'unclosed"),
            ("I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS", "hunter2"),
            ("HYDRA_LAUNCHER_EXEC", "login hunter2"),
        ] {
            settings.set(name, value, Origin::Environment);
        }
        settings.values = settings.without_secrets();
        let stored = format!("{settings:?}");
        assert!(!stored.contains("hunter2"), "{stored}");

        assert_eq!(settings.get("PRTE_MCA_plm_ssh_agent"), Some("sshpass"));
    }
}
