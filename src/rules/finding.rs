//! What a check has to say: one cause, the hosts at fault, and what to type.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::span::Span;
use crate::job::Severity;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// `AREA.slug`.
    pub code: String,
    pub severity: Severity,
    /// The hosts at fault, not their victims, spelt as in the hostfile.
    pub hosts: Vec<String>,
    pub summary: String,
    pub evidence: Vec<String>,
    /// What the job would do.
    pub effect: String,
    pub fixes: Vec<Fix>,
    /// The lines of an input file that the finding is about.
    pub spans: Vec<Span>,
    /// Something essential could not be checked, so the verdict is at best `unknown`.
    pub inconclusive: bool,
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
    pub fn new(severity: Severity, code: &str, summary: impl Into<String>) -> Self {
        Self {
            code: code.to_owned(),
            severity,
            hosts: Vec::new(),
            summary: summary.into(),
            evidence: Vec::new(),
            effect: String::new(),
            fixes: Vec::new(),
            spans: Vec::new(),
            inconclusive: false,
        }
    }

    /// A warning that something essential could not be checked.
    pub fn unknown(code: &str, summary: impl Into<String>) -> Self {
        Self { inconclusive: true, ..Self::new(Severity::Warning, code, summary) }
    }

    pub fn area(&self) -> &str {
        self.code.split_once('.').map_or(&self.code, |(area, _)| area)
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
