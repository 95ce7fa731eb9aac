//! The user's shell, and how our POSIX commands are written for it.

use std::sync::OnceLock;

use crate::base::text::quote;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Shell {
    #[default]
    #[value(alias = "bash", alias = "zsh")]
    Sh,
    #[value(alias = "tcsh")]
    Csh,
    Fish,
}

/// A command that changes the user's own shell, and so cannot be handed to `sh`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ShellChange {
    /// A variable with no value is unset.
    Variables(Vec<(String, Option<String>)>),
    /// This command prints code for the shell that calls it.
    Evaluate(String),
    /// It starts ssh's agent, and loads the user's key.
    LoadKey,
}

static READERS: OnceLock<Shell> = OnceLock::new();

fn parent_command() -> Vec<String> {
    let parent = rustix::process::getppid().map_or(0, |pid| pid.as_raw_nonzero().get());
    let command = std::fs::read(format!("/proc/{parent}/cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&command).split_terminator('\0').map(str::to_owned).collect()
}

impl Shell {
    /// A login shell's name starts with `-`.
    fn named(program: &str) -> Option<Self> {
        match program.rsplit('/').next()?.trim_start_matches('-') {
            "csh" | "tcsh" | "bsd-csh" => Some(Self::Csh),
            "fish" => Some(Self::Fish),
            "sh" | "bash" | "dash" | "ksh" | "zsh" => Some(Self::Sh),
            _ => None,
        }
    }

    /// The one that started us, and so would evaluate what we print.
    pub fn of_caller() -> Self {
        parent_command().first().and_then(|program| Self::named(program)).unwrap_or_default()
    }

    /// Has commands shown for the shell that the user is typing in, or behind a `sh` script for their login shell.
    pub fn find_readers() {
        let parent = parent_command();
        let is_interactive = parent.iter().skip(1).all(|word| word.starts_with('-'));
        let caller = parent.first().and_then(|it| Self::named(it)).filter(|&it| it != Self::Sh || is_interactive);
        READERS.get_or_init(|| caller.or_else(|| Self::named(&std::env::var("SHELL").ok()?)).unwrap_or_default());
    }

    pub fn of_reader() -> Self {
        READERS.get().copied().unwrap_or_default()
    }

    fn quote(self, word: &str) -> String {
        match self {
            Self::Sh => quote(word).into_owned(),
            Self::Csh => quote(word).replace('!', r"\!"),
            Self::Fish => format!("'{}'", word.replace('\\', r"\\").replace('\'', r"\'")),
        }
    }

    /// The command that exports a variable, or with no value unsets it.
    pub fn assign(self, name: &str, value: Option<&str>) -> String {
        match (self, value.map(|value| self.quote(value))) {
            (Self::Sh, Some(value)) => format!("export {name}={value}"),
            (Self::Sh, None) => format!("unset {name}"),
            (Self::Csh, Some(value)) => format!("setenv {name} {value}"),
            (Self::Csh, None) => format!("unsetenv {name}"),
            (Self::Fish, Some(value)) => format!("set -gx {name} {value}"),
            (Self::Fish, None) => format!("set -e {name}"),
        }
    }

    /// A POSIX command that leaves the shell as it is. One that this shell might misread is handed to `sh`.
    pub fn wrap(self, posix: &str) -> String {
        let is_portable = !["$", "!", ";", "`", "2>", r"\\", r"\'"].iter().any(|it| posix.contains(it));
        if self == Self::Sh || is_portable { posix.to_owned() } else { format!("sh -c {}", self.quote(posix)) }
    }

    pub fn write(self, change: &ShellChange) -> String {
        match change {
            ShellChange::Variables(variables) => self.assign_all(variables),
            ShellChange::Evaluate(command) => self.evaluate(command),
            ShellChange::LoadKey => {
                let agent = if self == Self::Sh { "ssh-agent" } else { "ssh-agent -c" };
                format!("{} && ssh-add", self.evaluate(agent))
            }
        }
    }

    fn assign_all(self, variables: &[(String, Option<String>)]) -> String {
        let unset = variables.iter().filter(|(_, value)| value.is_none()).map(|(name, _)| name);
        let set = variables.iter().filter_map(|(name, value)| Some((name, value.as_deref()?)));
        if self != Self::Sh {
            let unset = unset.map(|name| self.assign(name, None));
            return Vec::from_iter(unset.chain(set.map(|(name, value)| self.assign(name, Some(value))))).join("; ");
        }
        let unset = Vec::from_iter(unset.cloned());
        let set = Vec::from_iter(set.map(|(name, value)| format!("{name}={}", self.quote(value))));
        let commands = [("unset", unset), ("export", set)].into_iter().filter(|(_, operands)| !operands.is_empty());
        Vec::from_iter(commands.map(|(verb, operands)| format!("{verb} {}", operands.join(" ")))).join(" && ")
    }

    fn evaluate(self, command: &str) -> String {
        match self {
            Self::Sh => format!("eval \"$({command})\""),
            Self::Csh => format!("eval `{command}`"),
            Self::Fish => format!("eval ({command})"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_change_is_written_for_each_shell() {
        let variables = [("B", Some("it's")), ("A", None), ("C", Some("1"))];
        let variables = variables.map(|(name, value)| (name.to_owned(), value.map(str::to_owned)));
        let written = |change| [Shell::Sh, Shell::Csh, Shell::Fish].map(|shell| shell.write(&change));
        assert_eq!(
            written(ShellChange::Variables(variables.into())),
            [
                r"unset A && export B='it'\''s' C=1",
                r"unsetenv A; setenv B 'it'\''s'; setenv C 1",
                r"set -e A; set -gx B 'it\'s'; set -gx C '1'",
            ]
        );
        assert_eq!(
            written(ShellChange::LoadKey),
            ["eval \"$(ssh-agent)\" && ssh-add", "eval `ssh-agent -c` && ssh-add", "eval (ssh-agent -c) && ssh-add"]
        );
    }

    #[test]
    fn only_what_csh_might_misread_is_handed_to_sh() {
        for (posix, csh) in [
            ("ss -ltnp", "ss -ltnp"),
            ("for h in a; do ! ssh \"$h\"; done", "sh -c 'for h in a; do \\! ssh \"$h\"; done'"),
        ] {
            assert_eq!((Shell::Sh.wrap(posix).as_str(), Shell::Csh.wrap(posix).as_str()), (posix, csh));
        }
    }
}
