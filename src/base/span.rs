//! A place in an input file.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A stretch of one line of an input file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Span {
    pub file: String,
    /// Counted from 1.
    pub line: usize,
    /// The whole line, without its ending. Of a script, only the name of a command, a variable or an option.
    pub text: String,
    /// Characters of `text` before the stretch.
    pub column: usize,
    /// Characters in the stretch.
    pub length: usize,
    pub label: String,
}

impl Span {
    /// A place in a script. It keeps only the name that `code` starts with, since any value may be a secret.
    pub fn in_script(file: &str, line: usize, code: &str) -> Self {
        let ends_name = |c: char| c.is_whitespace() || "=:@".contains(c);
        let text = code.split(ends_name).next().unwrap_or_default().to_owned();
        Self { file: file.to_owned(), line, column: 0, length: text.chars().count(), text, label: String::new() }
    }
}
