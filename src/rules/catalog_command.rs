//! A command in `checks/findings`. A YAML tag says what kind it is, where that matters.
//!
//! | tag | what follows |
//! |---|---|
//! | `!export`, `!unset` | the operands |
//! | `!eval` | a command that prints code for the user's shell |
//! | `!load-key` | nothing |
//! | `!preflight`, `!find-ports`, `!choose-pmi` | a command with that `Purpose` |

use serde::Deserialize;
use yaml_serde::Value;

use crate::base::shell::{Shell, ShellChange};
use crate::base::text::quote;
use crate::rules::finding::{Fix, Purpose};

#[derive(Debug, Default, Deserialize)]
#[serde(try_from = "Value")]
pub struct CatalogCommand {
    posix: String,
    change: Option<ShellChange>,
    purpose: Option<Purpose>,
}

impl TryFrom<Value> for CatalogCommand {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let Value::Tagged(tagged) = value else {
            return Ok(Self { posix: value.as_str().ok_or("a command is text")?.to_owned(), ..Self::default() });
        };
        let text = tagged.value.as_str().unwrap_or_default();
        Ok(match tagged.tag.to_string().as_str() {
            "!export" => Self::of_variables("export", text),
            "!unset" => Self::of_variables("unset", text),
            "!eval" => Self::changing(ShellChange::Evaluate(text.to_owned())),
            "!load-key" => Self::changing(ShellChange::LoadKey),
            "!preflight" => Self::meant_to(Purpose::Preflight, text),
            "!find-ports" => Self::meant_to(Purpose::FindPorts, text),
            "!choose-pmi" => Self::meant_to(Purpose::ChoosePmi, text),
            tag => return Err(format!("{tag} is no kind of command")),
        })
    }
}

impl CatalogCommand {
    fn meant_to(purpose: Purpose, posix: &str) -> Self {
        Self { posix: posix.to_owned(), change: None, purpose: Some(purpose) }
    }

    fn changing(change: ShellChange) -> Self {
        Self { posix: Shell::Sh.write(&change), change: Some(change), purpose: None }
    }

    /// For `sh` the operands stay unquoted, since a value may name another variable.
    fn of_variables(verb: &str, operands: &str) -> Self {
        let variable = |operand: &str| match operand.split_once('=') {
            Some((name, value)) => (name.to_owned(), Some(value.to_owned())),
            None => (operand.to_owned(), None),
        };
        let change = ShellChange::Variables(operands.split_whitespace().map(variable).collect());
        Self { posix: format!("{verb} {operands}"), change: Some(change), purpose: None }
    }

    /// The first of `hosts` is filled in.
    pub(super) fn as_fix(&self, description: &str, hosts: &[String]) -> Fix {
        let host = hosts.first().map_or("{HOST}".into(), |host| quote(host));
        let command = self.posix.replace("{host}", &host);
        let fix = Fix::run(description, command.replace(['{', '}'], ""));
        let fix = Fix { change: self.change.clone(), purpose: self.purpose, ..fix };
        if command.contains('{') { fix.with_placeholder() } else { fix }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::catalog::entries;

    #[test]
    fn each_command_of_a_kind_has_its_tag() {
        for entry in entries() {
            let of_messages =
                entry.messages.iter().flat_map(|it| it.fixes(entry, &[]).into_iter().chain(it.way_to_tell(&[])));
            for Fix { command, change, purpose, .. } in of_messages.chain(entry.fixes(&[])) {
                let starts = |words: &[&str]| words.iter().any(|it| command.starts_with(it));
                let is_preflight = starts(&["clustercheck hosts.txt", "clustercheck --"]);
                assert_eq!(change.is_some(), starts(&["export ", "unset ", "eval "]), "{command}");
                assert!(!(starts(&["export "]) && command.contains('$')), "csh and fish get no expansion: {command}");
                assert_eq!(purpose == Some(Purpose::Preflight), is_preflight, "{command}");
                assert_eq!(purpose == Some(Purpose::FindPorts), command.contains("--find-ports"), "{command}");
            }
        }
    }
}
