//! A place in an input file.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A stretch of one line of an input file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Span {
    pub file: String,
    /// Counted from 1.
    pub line: usize,
    /// The whole line, without its ending.
    pub text: String,
    /// Characters of `text` before the stretch.
    pub column: usize,
    /// Characters in the stretch.
    pub length: usize,
    pub label: String,
}

impl Span {
    /// Without the rest of its line.
    pub fn only_stretch(self) -> Self {
        Self { text: self.text.chars().skip(self.column).take(self.length).collect(), column: 0, ..self }
    }
}
