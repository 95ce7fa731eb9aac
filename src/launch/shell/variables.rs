//! The shell's variables, and the environment that they give a command.

use std::collections::BTreeMap;

use brush_parser::ast;
use imbl::OrdMap;
use imbl::ordmap::DiffItem;

use super::words::MAX_WORD_BYTES;
use super::{Flow, Place, Shell};
use crate::base::span::Span;
use crate::job::variables::{is_modelled, steers_lookups};
use crate::job::{Doubt, Environment, Premise, Word};

/// An environment whose values may be open.
pub type Exported = BTreeMap<String, Word>;

/// A copy costs nothing, so each command and each branch may have its own.
#[derive(Clone, Default)]
pub struct Variables(OrdMap<String, Variable>);

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Variable {
    /// Only an array has several. None if it has only been declared.
    values: Option<Vec<Word>>,
    is_exported: bool,
    set_at: Option<Span>,
}

/// Those that change from run to run, each with an example.
const CHANGING: [(&str, &str); 7] = [
    ("RANDOM", "12345"),
    ("SECONDS", "1"),
    ("LINENO", "1"),
    ("PPID", "4320"),
    ("BASHPID", "4321"),
    ("BASH_VERSION", "5.1.0(1)-release"),
    ("OSTYPE", "linux-gnu"),
];
/// The starts of the names that a launcher gives each rank its own value of.
const FOR_ONE_RANK: &str = "OMPI_COMM_ PMI MPI_LOCAL MV2_COMM_ SLURM_PROCID SLURM_LOCALID SLURM_NODEID SLURM_STEP \
    SLURMD_ SLURM_GPUS_ON_NODE SLURM_CPUS_ON_NODE LOCAL_RANK";

/// A site's prolog gives each job a folder under such a name.
pub fn names_job_folder(name: &str) -> bool {
    ["TMP", "SCRATCH", "JOBFS"].iter().any(|part| name.contains(part))
}

fn is_for_one_rank(name: &str) -> bool {
    FOR_ONE_RANK.split_whitespace().any(|start| name.starts_with(start))
}

impl Place {
    /// Whether a variable of the launching shell's has the same value where the script runs.
    pub fn keeps(self, name: &str) -> bool {
        self != Self::AnyRank || !is_for_one_rank(name)
    }

    /// The value there of a variable that the script's start does not list.
    fn value_of_unlisted(self, name: &str) -> Option<Word> {
        let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
        let is_for_gpus = name.ends_with("_VISIBLE_DEVICES");
        match self {
            Self::Here | Self::OneRank => None,
            Self::AnyRank => (is_for_one_rank(name) || is_for_gpus || starts(&["SLURM_"])).then(Word::unknown),
            Self::Batch { .. } if is_for_gpus => Some(Word::example(0)),
            Self::Batch { may_get_variables, .. }
                if name == "TMPDIR" || (may_get_variables && names_job_folder(name)) =>
            {
                Some(Word::example(format!("/${name}")))
            }
            Self::Batch { .. } => None,
        }
    }
}

impl Variables {
    pub(super) fn of(exported: &Exported) -> Self {
        let variable = |value: &Word| Variable { values: Some(vec![value.clone()]), is_exported: true, set_at: None };
        Self(exported.iter().map(|(name, value)| (name.clone(), variable(value))).collect())
    }

    fn exported_with_places(&self) -> impl Iterator<Item = (&String, &Word, &Option<Span>)> {
        let exported = self.0.iter().filter(|(_, it)| it.is_exported);
        exported.filter_map(|(name, it)| Some((name, it.values.as_ref()?.first()?, &it.set_at)))
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn exported(&self) -> Exported {
        self.exported_with_places().map(|(name, value, _)| (name.clone(), value.clone())).collect()
    }

    /// One for each variable that steers the launch, and whose value is not known.
    pub fn doubts(&self, place: Place) -> Vec<Doubt> {
        // Each stand-in reads a wrapper again, and then knows what that sets for its own rank.
        let matters = |name: &str| steers_lookups(name) || (is_modelled(name) && place != Place::AnyRank);
        let open = self.exported_with_places().filter(|(name, it, _)| !it.has_shape_on_its_host() && matters(name));
        let what = |name| format!("the value of {name} is known only when the script runs");
        open.map(|(name, _, span)| Doubt::new(Premise::Environment, what(name), span.clone())).collect()
    }

    /// What these and the others agree on.
    pub(super) fn join(&self, other: &Self, at: &Span) -> Self {
        let mut joined = self.clone();
        for difference in self.0.diff(&other.0) {
            let (name, one, other) = match difference {
                DiffItem::Add(name, one) | DiffItem::Remove(name, one) => (name, one, &Variable::default()),
                DiffItem::Update { old: (name, one), new: (_, other) } => (name, one, other),
            };
            let values = if one.values == other.values { one.values.clone() } else { Some(vec![Word::unknown()]) };
            let is_exported = one.is_exported || other.is_exported;
            joined.0.insert(name.clone(), Variable { values, is_exported, set_at: Some(at.clone()) });
        }
        joined
    }
}

/// The values that have a shape. Of a list of directories, those that are known are still searched.
pub fn environment_of(exported: &Exported) -> Environment {
    let usable = |name: &str, value: &Word| {
        if value.has_shape() {
            return Some(value.to_string());
        }
        let known = Vec::from_iter(value.split(':').filter(|it| name.ends_with("PATH") && value.part(it).has_shape()));
        (!known.is_empty()).then(|| known.join(":"))
    };
    exported.iter().filter_map(|(name, value)| Some((name.clone(), usable(name, value)?))).collect()
}

impl Shell<'_> {
    pub(super) fn set(&mut self, name: &str, values: Vec<Word>) {
        let is_too_large = values.iter().map(|value| value.len() + 1).sum::<usize>() > MAX_WORD_BYTES;
        let variable = self.state.variables.0.entry(name.to_owned()).or_default();
        variable.values = Some(if is_too_large { vec![Word::unknown()] } else { values });
        variable.set_at = Some(self.at.clone());
        variable.is_exported |= self.state.exports_all;
    }

    pub(super) fn mark_exported(&mut self, name: &str, is_exported: bool) {
        self.state.variables.0.entry(name.to_owned()).or_default().is_exported = is_exported;
    }

    pub(super) fn export(&mut self, name: &str, value: Word) {
        self.set(name, vec![value]);
        self.mark_exported(name, true);
    }

    pub(super) fn unset(&mut self, name: &str) {
        self.state.variables.0.remove(name);
    }

    pub(super) fn shadow(&mut self, name: &str) {
        self.state.shadowed.push((name.to_owned(), self.state.variables.0.get(name).cloned()));
    }

    /// Undoes every `shadow` but the first `kept`.
    pub(super) fn restore(&mut self, kept: usize) {
        let shadowed = self.state.shadowed.split_off(kept.min(self.state.shadowed.len()));
        for (name, before) in shadowed.into_iter().rev() {
            match before {
                Some(variable) => self.state.variables.0.insert(name, variable),
                None => self.state.variables.0.remove(&name),
            };
        }
    }

    /// Only what the script or its start has set.
    pub(super) fn own_values(&self, name: &str) -> Option<Vec<Word>> {
        self.state.variables.0.get(name)?.values.clone()
    }

    /// None if it is certainly not set.
    pub(super) fn values(&self, name: &str) -> Option<Vec<Word>> {
        let one = match (name, self.own_values(name)) {
            ("PWD", _) => self.state.directory.clone(),
            ("BASH_SOURCE", _) if self.source.name == self.script_name => self.state.arguments[0].clone(),
            ("BASH_SOURCE", _) => self.source.name.as_str().into(),
            (_, Some(values)) => return Some(values),
            ("IFS", _) => " \t\n".into(),
            ("HOSTNAME", _) => self.printed_by("hostname", &[]),
            ("UID" | "EUID", _) => self.printed_by("id", &["-u"]),
            _ if let Some((_, example)) = CHANGING.iter().find(|(it, _)| *it == name) => Word::example(example),
            _ if !self.state.doubts.is_empty() => Word::unknown(),
            _ => self.start.place.value_of_unlisted(name)?,
        };
        Some(vec![one])
    }

    pub(super) fn value(&self, name: &str) -> Word {
        self.values(name).and_then(|values| values.into_iter().next()).unwrap_or_default()
    }

    /// The same, with this machine's own for what each host inherits.
    pub(super) fn value_here(&self, name: &str) -> Word {
        self.value(name).after(&self.start.inherited.get(name).map_or("", String::as_str).into())
    }

    /// For a tool that we run on this machine.
    pub(super) fn environment_here(&self) -> Environment {
        let names = self.state.variables.exported().into_keys();
        environment_of(&names.map(|name| (name.clone(), self.value_here(&name))).collect())
    }

    pub(super) fn assign(&mut self, assignment: &ast::Assignment, is_exported: bool) -> Flow<()> {
        let (ast::AssignmentName::VariableName(name) | ast::AssignmentName::ArrayElementName(name, _)) =
            &assignment.name;
        if assignment.append || matches!(assignment.value, ast::AssignmentValue::Array(_)) {
            self.need_bash();
        }
        let values = match (&assignment.value, &assignment.name) {
            (ast::AssignmentValue::Scalar(word), target) => {
                let index = match target {
                    ast::AssignmentName::ArrayElementName(_, index) => self.index(name, index)?,
                    ast::AssignmentName::VariableName(_) => Some(0),
                };
                let value = self.text_of(&word.value)?;
                let is_new = index == Some(0) && !assignment.append;
                let earlier = if is_new { self.own_values(name) } else { self.values(name) };
                with_element(earlier.unwrap_or_default(), index, value, assignment.append)
            }
            (ast::AssignmentValue::Array(items), _) if items.iter().any(|(key, _)| key.is_some()) => {
                vec![Word::unknown()]
            }
            (ast::AssignmentValue::Array(items), _) => {
                let earlier = if assignment.append { self.values(name).unwrap_or_default() } else { Vec::new() };
                [earlier, self.fields(items.iter().map(|(_, word)| word))?].concat()
            }
        };
        self.set(name, values);
        if is_exported {
            self.mark_exported(name, true);
        }
        Ok(())
    }
}

/// An array with holes, or with names for its indices, is not followed.
fn with_element(mut values: Vec<Word>, index: Option<usize>, value: Word, appends: bool) -> Vec<Word> {
    match index {
        Some(index) if index == values.len() => values.push(value),
        Some(index) if index < values.len() && appends => values[index].push(&value),
        Some(index) if index < values.len() => values[index] = value,
        _ => return vec![Word::unknown()],
    }
    values
}
