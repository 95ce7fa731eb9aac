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

    /// What changes the shell itself is rewritten. Whatever else it might misread is handed to `sh`.
    pub fn translate(self, posix: &str) -> String {
        let is_portable = !["$", "!", ";", "`", "2>", r"\\", r"\'"].iter().any(|it| posix.contains(it));
        match self.assignments(posix).or_else(|| self.evaluation(posix)) {
            _ if self == Self::Sh => posix.to_owned(),
            Some(rewritten) => rewritten,
            None if is_portable => posix.to_owned(),
            None => format!("sh -c {}", self.quote(posix)),
        }
    }

    /// For `unset A B && export C=1 D=2`, or either half.
    fn assignments(self, posix: &str) -> Option<String> {
        let mut commands = Vec::new();
        for command in shlex::split(posix)?.split(|word| word == "&&") {
            let (verb, operands) = command.split_first()?;
            for operand in operands {
                commands.push(match (verb.as_str(), operand.split_once('=')) {
                    ("export", Some((name, value))) => self.assign(name, Some(value)),
                    ("unset", None) => self.assign(operand, None),
                    _ => return None,
                });
            }
        }
        (!commands.is_empty()).then(|| commands.join("; "))
    }

    /// For `eval "$(COMMAND)"`. `clustercheck env` sees for itself which shell calls it.
    fn evaluation(self, posix: &str) -> Option<String> {
        let (command, rest) = posix.strip_prefix("eval \"$(")?.rsplit_once(")\"")?;
        let command = if command == "ssh-agent" { "ssh-agent -c" } else { command };
        Some(match self {
            Self::Fish => format!("eval ({command}){rest}"),
            _ => format!("eval `{command}`{rest}"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_command_is_written_for_csh() {
        for (posix, csh) in [
            ("unset A && export B='x y' C=1", "unsetenv A; setenv B 'x y'; setenv C 1"),
            ("eval \"$(ssh-agent)\" && ssh-add", "eval `ssh-agent -c` && ssh-add"),
            ("ss -ltnp", "ss -ltnp"),
            ("for h in a; do ! ssh \"$h\"; done", "sh -c 'for h in a; do \\! ssh \"$h\"; done'"),
        ] {
            assert_eq!((Shell::Sh.translate(posix).as_str(), Shell::Csh.translate(posix).as_str()), (posix, csh));
        }
        assert_eq!(Shell::Fish.translate("export A=\"it's\""), r"set -gx A 'it\'s'");
    }
}
