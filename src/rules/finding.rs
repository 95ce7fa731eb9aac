//! What a check has to say: one cause, the hosts at fault, and what to type.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::shell::{Shell, ShellChange};
use crate::base::span::Span;
use crate::job::Severity;
use crate::launch::Remedy;
use crate::rules::FindingCode;
use crate::rules::headline::Headline;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// `AREA.slug`.
    #[schemars(with = "String")]
    pub code: FindingCode,
    pub severity: Severity,
    /// The hosts at fault, not their victims, spelt as in the hostfile.
    pub hosts: Vec<String>,
    #[schemars(with = "String")]
    pub summary: Headline,
    pub evidence: Vec<String>,
    /// What the job would do.
    pub effect: String,
    pub fixes: Vec<Fix>,
    /// The lines of an input file that the finding is about.
    pub spans: Vec<Span>,
    /// Something essential could not be checked, so the verdict is at best `unknown`.
    pub inconclusive: bool,
    /// The change of settings that would cure it.
    #[serde(skip)]
    pub remedy: Option<Remedy>,
    /// The path or variable that it is about. A finding about another does not explain it.
    #[serde(skip)]
    pub subject: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Fix {
    pub description: String,
    /// A POSIX shell command; empty where there is nothing to type.
    pub command: String,
    pub needs_root: bool,
    /// Where to run it; empty means the launch host.
    pub hosts: Vec<String>,
    pub confidence: Confidence,
    /// A command that changes the user's shell is written anew for csh and fish.
    #[serde(skip)]
    pub change: Option<ShellChange>,
    #[serde(skip)]
    pub purpose: Option<Purpose>,
}

/// A fix with one of these is left out where we have done as much already.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Preflight,
    FindPorts,
    ChoosePmi,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Confidence {
    /// Can be typed as it stands.
    Exact,
    /// Holds a word in capitals to be replaced.
    Placeholder,
    /// The cause was inferred, so this may not be the cure.
    Tentative,
}

impl Finding {
    pub fn new(severity: Severity, code: impl Into<FindingCode>, summary: impl Into<Headline>) -> Self {
        Self {
            code: code.into(),
            severity,
            hosts: Vec::new(),
            summary: summary.into(),
            evidence: Vec::new(),
            effect: String::new(),
            fixes: Vec::new(),
            spans: Vec::new(),
            inconclusive: false,
            remedy: None,
            subject: None,
        }
    }

    /// A warning that something essential could not be checked.
    pub fn unknown(code: impl Into<FindingCode>, summary: impl Into<Headline>) -> Self {
        Self { inconclusive: true, ..Self::new(Severity::Warning, code, summary) }
    }

    /// The gravest sorts first.
    pub fn gravity(&self) -> (Severity, bool) {
        (self.severity, !self.inconclusive)
    }

    pub fn area(&self) -> &str {
        self.code.area()
    }

    pub fn on(mut self, hosts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.hosts.extend(hosts.into_iter().map(Into::into));
        self
    }

    pub fn seen(mut self, evidence: impl Into<String>) -> Self {
        self.evidence.push(evidence.into());
        self
    }

    pub fn seen_all(mut self, evidence: impl IntoIterator<Item = String>) -> Self {
        self.evidence.extend(evidence);
        self
    }

    pub fn effect(mut self, effect: impl Into<String>) -> Self {
        self.effect = effect.into();
        self
    }

    pub fn fix(mut self, fix: Fix) -> Self {
        self.fixes.push(fix);
        self
    }

    pub fn fixes(mut self, fixes: impl IntoIterator<Item = Fix>) -> Self {
        self.fixes.extend(fixes);
        self
    }

    pub(super) fn cured_by(self, remedy: impl Into<Option<Remedy>>) -> Self {
        Self { remedy: remedy.into(), ..self }
    }

    pub(super) fn concerning(self, subject: &str) -> Self {
        Self { subject: Some(subject.to_owned()), ..self }
    }

    /// The same finding about only some of its hosts.
    pub(super) fn narrowed_to(mut self, hosts: Vec<String>) -> Self {
        self.summary = self.summary.narrowed(&self.hosts, &hosts);
        self.fixes.iter_mut().filter(|fix| fix.hosts == self.hosts).for_each(|fix| fix.hosts = hosts.clone());
        Self { hosts, ..self }
    }

    /// A note says only what was seen and whom it would trouble.
    pub(super) fn into_note(self, effect: &str) -> Self {
        let (severity, effect) = (Severity::Note, effect.to_owned());
        Self { severity, effect, fixes: Vec::new(), spans: Vec::new(), inconclusive: false, ..self }
    }

    pub fn into_unknown(self) -> Self {
        Self { severity: Severity::Warning, inconclusive: true, ..self }
    }

    pub(super) fn or_note(self, is_alarm: bool, effect: &str) -> Self {
        if is_alarm { self } else { self.into_note(effect) }
    }

    pub(super) fn into_note_if(self, is_note: bool) -> Self {
        let effect = self.effect.clone();
        self.or_note(!is_note, &effect)
    }

    pub fn at(mut self, spans: impl IntoIterator<Item = Span>) -> Self {
        self.spans.extend(spans);
        self
    }
}

impl Fix {
    /// Every value from a user or a node in `command` must have gone through `text::quote`.
    pub fn run(description: impl Into<String>, command: impl Into<String>) -> Self {
        Self {
            description: description.into(),
            command: command.into(),
            needs_root: false,
            hosts: Vec::new(),
            confidence: Confidence::Exact,
            change: None,
            purpose: None,
        }
    }

    pub(super) fn changing(description: impl Into<String>, change: ShellChange) -> Self {
        let command = Shell::Sh.write(&change);
        Self { change: Some(change), ..Self::run(description, command) }
    }

    pub(super) fn meant_to(self, purpose: Purpose) -> Self {
        Self { purpose: Some(purpose), ..self }
    }

    /// The command as it is typed in that shell.
    pub fn command_for(&self, shell: Shell) -> String {
        match &self.change {
            Some(change) if shell != Shell::Sh => shell.write(change),
            _ => shell.wrap(&self.command),
        }
    }

    pub fn advice(description: impl Into<String>) -> Self {
        Self::run(description, "")
    }

    pub fn as_root(mut self) -> Self {
        self.needs_root = true;
        self
    }

    pub fn on(mut self, hosts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.hosts.extend(hosts.into_iter().map(Into::into));
        self
    }

    pub fn tentative(mut self) -> Self {
        self.confidence = Confidence::Tentative;
        self
    }

    pub fn with_placeholder(mut self) -> Self {
        self.confidence = Confidence::Placeholder;
        self
    }
}
