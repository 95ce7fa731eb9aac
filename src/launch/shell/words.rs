//! What a word expands to.

use brush_parser::word::{
    Parameter, ParameterExpr, ParameterTestType, SpecialParameter, TildeExpr, WordPiece, WordPieceWithSource,
};
use brush_parser::{ParserOptions, ast};

use super::{Flow, Shell, UNKNOWN, is_known};

/// A script that doubles a variable in a loop must not use up the memory.
const MAX_WORD_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
enum Quoting {
    /// Expansions are split into words, and patterns name files.
    Bare,
    Quoted,
}

#[derive(Default)]
struct Fields {
    finished: Vec<String>,
    /// None between two words.
    current: Option<String>,
}

impl Fields {
    fn push(&mut self, text: &str) {
        let current = self.current.get_or_insert_default();
        match current.len() + text.len() > MAX_WORD_BYTES {
            true => *current = UNKNOWN.to_string(),
            false => current.push_str(text),
        }
    }

    fn end(&mut self) {
        self.finished.extend(self.current.take());
    }

    fn push_values(&mut self, values: &[String], quoting: Quoting) {
        for (index, value) in values.iter().enumerate() {
            if index > 0 {
                self.end();
            }
            if quoting == Quoting::Quoted {
                self.push(value);
                continue;
            }
            for (index, part) in value.split([' ', '\t', '\n']).enumerate() {
                if index > 0 {
                    self.end();
                }
                if !part.is_empty() {
                    self.push(part);
                }
            }
        }
    }
}

fn unknown() -> Vec<String> {
    vec![UNKNOWN.to_string()]
}

impl Shell<'_> {
    pub(super) fn fields<'w>(&mut self, words: impl IntoIterator<Item = &'w ast::Word>) -> Flow<Vec<String>> {
        let mut fields = Fields::default();
        for word in words {
            self.expand(&word.value, Quoting::Bare, &mut fields)?;
            fields.end();
        }
        Ok(fields.finished)
    }

    /// As one word, as in an assignment.
    pub(super) fn text_of(&mut self, word: &str) -> Flow<String> {
        let mut fields = Fields::default();
        self.expand(word, Quoting::Quoted, &mut fields)?;
        fields.end();
        Ok(fields.finished.join(" "))
    }

    fn expand(&mut self, word: &str, quoting: Quoting, fields: &mut Fields) -> Flow<()> {
        let options =
            ParserOptions { tilde_expansion_after_colon: quoting == Quoting::Quoted, ..ParserOptions::default() };
        match brush_parser::word::parse(word, &options) {
            Ok(pieces) => self.expand_pieces(&pieces, quoting, fields)?,
            Err(_) => fields.push_values(&unknown(), quoting),
        }
        Ok(())
    }

    fn expand_pieces(&mut self, pieces: &[WordPieceWithSource], quoting: Quoting, fields: &mut Fields) -> Flow<()> {
        for WordPieceWithSource { piece, .. } in pieces {
            match piece {
                WordPiece::Text(text) => {
                    let has_braces = text.contains('{') && (text.contains(',') || text.contains(".."));
                    let is_pattern = quoting == Quoting::Bare && (has_braces || text.contains(['*', '?']));
                    fields.push(text);
                    fields.push_values(&Vec::from_iter(is_pattern.then(|| UNKNOWN.to_string())), quoting);
                }
                WordPiece::SingleQuotedText(text) => fields.push(text),
                WordPiece::EscapeSequence(text) => fields.push(text.strip_prefix('\\').unwrap_or(text)),
                WordPiece::DoubleQuotedSequence(inner) | WordPiece::GettextDoubleQuotedSequence(inner) => {
                    if inner.is_empty() {
                        fields.push("");
                    }
                    self.expand_pieces(inner, Quoting::Quoted, fields)?;
                }
                WordPiece::TildeExpansion(TildeExpr::Home) => fields.push(&self.value("HOME")),
                WordPiece::ParameterExpansion(expression) => fields.push_values(&self.parameter(expression)?, quoting),
                WordPiece::CommandSubstitution(text) | WordPiece::BackquotedCommandSubstitution(text) => {
                    let outer = std::mem::take(&mut self.output);
                    self.in_subshell(|shell| shell.run_fragment(text));
                    let output = std::mem::replace(&mut self.output, outer);
                    fields.push_values(&[output.trim_end_matches('\n').to_owned()], quoting);
                }
                WordPiece::ArithmeticExpression(expression) => {
                    let value = self.calculate(&expression.value)?;
                    fields.push(&value.map_or(UNKNOWN.to_string(), |it| it.to_string()));
                }
                WordPiece::AnsiCQuotedText(_) | WordPiece::TildeExpansion(_) => fields.push_values(&unknown(), quoting),
            }
        }
        Ok(())
    }

    /// None if it is not set.
    fn lookup(&self, parameter: &Parameter) -> Option<Vec<String>> {
        let arguments = &self.state.arguments;
        let are_known = arguments.iter().all(|it| is_known(it));
        let joined = |values: Vec<String>, concatenate: bool| if concatenate { vec![values.join(" ")] } else { values };
        match parameter {
            Parameter::Named(name) => {
                self.values(name).map(|values| vec![values.into_iter().next().unwrap_or_default()])
            }
            Parameter::NamedWithAllIndices { name, concatenate } => {
                Some(joined(self.values(name).unwrap_or_default(), *concatenate))
            }
            Parameter::NamedWithIndex { name, index } => match (self.values(name)?, index.parse::<usize>()) {
                (values, Ok(index)) if values.iter().all(|it| is_known(it)) => Some(vec![values.get(index)?.clone()]),
                _ => Some(unknown()),
            },
            Parameter::Positional(index) => {
                arguments.get(*index as usize).map(|it| vec![it.clone()]).or((!are_known).then(unknown))
            }
            Parameter::Special(SpecialParameter::ShellName) => Some(arguments[..1].to_vec()),
            Parameter::Special(SpecialParameter::AllPositionalParameters { concatenate }) => {
                Some(joined(arguments[1..].to_vec(), *concatenate))
            }
            Parameter::Special(SpecialParameter::PositionalParameterCount) if are_known => {
                Some(vec![(arguments.len() - 1).to_string()])
            }
            Parameter::Special(_) => Some(unknown()),
        }
    }

    /// Whether it counts as set; none if that is not known.
    fn is_set(&self, parameter: &Parameter, test: &ParameterTestType) -> Option<bool> {
        let Some(text) = self.lookup(parameter).map(|values| values.concat()) else { return Some(false) };
        match text.contains(|c| c != UNKNOWN) {
            true => Some(true),
            false => text.is_empty().then_some(matches!(test, ParameterTestType::Unset)),
        }
    }

    fn parameter(&mut self, expression: &ParameterExpr) -> Flow<Vec<String>> {
        use ParameterExpr::*;
        let operand = |shell: &mut Self, text: &Option<String>| Ok(vec![shell.text_of(text.as_deref().unwrap_or(""))?]);
        match expression {
            Parameter { parameter, indirect: false } => match self.lookup(parameter) {
                None if self.state.refuses_unset => {
                    Err(self.failure(format!("{parameter} is not set, and `set -u` then ends the script")))
                }
                values => Ok(values.unwrap_or(vec![String::new()])),
            },
            UseDefaultValues { parameter, indirect: false, test_type, default_value }
            | AssignDefaultValues { parameter, indirect: false, test_type, default_value } => {
                if self.is_set(parameter, test_type) != Some(false) {
                    return Ok(self.lookup(parameter).unwrap_or_default());
                }
                let values = operand(self, default_value)?;
                if let (AssignDefaultValues { .. }, self::Parameter::Named(name)) = (expression, parameter) {
                    self.set(name, values.clone());
                }
                Ok(values)
            }
            UseAlternativeValue { parameter, indirect: false, test_type, alternative_value } => {
                match self.is_set(parameter, test_type) {
                    Some(true) => operand(self, alternative_value),
                    Some(false) => Ok(vec![String::new()]),
                    None => Ok(unknown()),
                }
            }
            IndicateErrorIfNullOrUnset { parameter, indirect: false, test_type, .. } => {
                match self.is_set(parameter, test_type) {
                    Some(false) => Err(self.failure(format!("{parameter} is not set, which ends the script"))),
                    _ => Ok(self.lookup(parameter).unwrap_or_default()),
                }
            }
            RemoveSmallestSuffixPattern { parameter, indirect: false, pattern: Some(pattern) } if pattern == "/*" => {
                let path = self.lookup(parameter).unwrap_or_default().concat();
                Ok(vec![path.rsplit_once('/').map_or(&*path, |(directory, _)| directory).to_owned()])
            }
            _ => Ok(unknown()),
        }
    }

    pub(super) fn assign(&mut self, assignment: &ast::Assignment, is_exported: bool) -> Flow<()> {
        let (ast::AssignmentName::VariableName(name) | ast::AssignmentName::ArrayElementName(name, _)) =
            &assignment.name;
        if assignment.append || matches!(assignment.value, ast::AssignmentValue::Array(_)) {
            self.need_bash();
        }
        let earlier = if assignment.append { self.values(name).unwrap_or_default() } else { Vec::new() };
        let values = match &assignment.value {
            _ if matches!(assignment.name, ast::AssignmentName::ArrayElementName(..)) => unknown(),
            ast::AssignmentValue::Scalar(word) => vec![earlier.concat() + &self.text_of(&word.value)?],
            ast::AssignmentValue::Array(items) => [earlier, self.fields(items.iter().map(|(_, word)| word))?].concat(),
        };
        let is_too_large = values.iter().map(|value| value.len() + 1).sum::<usize>() > MAX_WORD_BYTES;
        self.set(name, if is_too_large { unknown() } else { values });
        self.state.variables.entry(name.clone()).and_modify(|it| it.is_exported |= is_exported);
        Ok(())
    }
}
