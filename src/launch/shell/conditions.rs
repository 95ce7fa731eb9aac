//! `test`, `[[` and arithmetic.

use std::path::Path;

use brush_parser::ast::{ArithmeticExpr, ArithmeticTarget, BinaryOperator, ExtendedTestExpr, UnaryOperator};

use super::{Flow, Shell, Status, UNKNOWN, is_known, locate};
use wildmatch::WildMatch;

impl Status {
    pub(super) fn of(holds: Option<bool>) -> Self {
        holds.map_or(Self::Unknown, |holds| if holds { Self::Success } else { Self::Failure })
    }

    pub(super) fn negated(self) -> Self {
        match self {
            Self::Success => Self::Failure,
            Self::Failure => Self::Success,
            Self::LikelySuccess | Self::Unknown => Self::Unknown,
        }
    }
}

impl Shell<'_> {
    pub(super) fn test(&self, words: &[&str]) -> Status {
        match *words {
            [] => Status::Failure,
            [text] => self.test(&["-n", text]),
            [left, operator, right] if left != "!" => Status::of(compare(left, operator, right)),
            ["!", ref rest @ ..] => self.test(rest).negated(),
            ["-n", text] => {
                Status::of((text.is_empty() || text.contains(|c| c != UNKNOWN)).then_some(!text.is_empty()))
            }
            ["-z", text] => self.test(&["-n", text]).negated(),
            [operator @ ("-e" | "-f" | "-d" | "-x"), path] => Status::of(self.has_file(operator, path)),
            _ => Status::Unknown,
        }
    }

    /// None if an earlier command may have changed the answer, or the script runs on another host.
    pub(super) fn has_file(&self, operator: &str, path: &str) -> Option<bool> {
        let located = Some(locate(&self.state.directory, path)).filter(|it| is_known(it))?;
        let is_directory = self.system.is_directory(Path::new(&located));
        let is_there = !path.is_empty()
            && match operator {
                "-d" => is_directory,
                "-x" => is_directory || self.system.which(&located, None).is_some(),
                _ => self.system.exists(Path::new(&located)) && (operator == "-e" || !is_directory),
            };
        let mut earlier = self.reading.commands.iter();
        let may_change = earlier.any(|it| if is_there { it.names(path) } else { it.may_make(path) });
        (!may_change && (is_there || !self.runs_elsewhere)).then_some(is_there)
    }

    pub(super) fn test_extended(&mut self, test: &ExtendedTestExpr) -> Flow {
        Ok(match test {
            ExtendedTestExpr::Parenthesized(inner) => self.test_extended(inner)?,
            ExtendedTestExpr::Not(inner) => self.test_extended(inner)?.negated(),
            ExtendedTestExpr::And(left, right) | ExtendedTestExpr::Or(left, right) => {
                let decisive = Status::of(Some(matches!(test, ExtendedTestExpr::Or(..))));
                match self.test_extended(left)? {
                    left if left == decisive => decisive,
                    left => Some(self.test_extended(right)?)
                        .filter(|&it| it == decisive || it == left)
                        .unwrap_or(Status::Unknown),
                }
            }
            ExtendedTestExpr::UnaryTest(operator, word) => {
                let operand = self.text_of(&word.value)?;
                self.test(&[&operator.to_string(), &operand])
            }
            ExtendedTestExpr::BinaryTest(operator, left, right) => {
                let (operator, left, right) =
                    (operator.to_string(), self.text_of(&left.value)?, self.text_of(&right.value)?);
                match operator.as_str() {
                    "==" | "!=" if is_known(&left) && is_known(&right) && !right.contains('[') => {
                        Status::of(Some(WildMatch::new(&right).matches(&left) == (operator == "==")))
                    }
                    "==" | "!=" => Status::Unknown,
                    _ => Status::of(compare(&left, &operator, &right)),
                }
            }
        })
    }

    pub(super) fn calculate(&mut self, expression: &str) -> Flow<Option<i64>> {
        let text = self.text_of(expression)?;
        let value = brush_parser::arithmetic::parse(&text).ok().and_then(|parsed| self.evaluate(&parsed));
        if value.is_none() && (text.contains("++") || text.contains("--") || text.replace("==", "").contains('=')) {
            self.forget_variables_in(&text);
        }
        Ok(value)
    }

    /// For arithmetic that assigns. Only the first name is taken to change.
    pub(super) fn forget_variables_in(&mut self, expression: &str) {
        let mut names = expression.split(|c: char| !c.is_alphanumeric() && c != '_');
        if let Some(name) = names.find(|name| name.starts_with(|c: char| !c.is_ascii_digit())) {
            self.set(name, vec![UNKNOWN.to_string()]);
        }
    }

    fn evaluate(&self, expression: &ArithmeticExpr) -> Option<i64> {
        match expression {
            ArithmeticExpr::Literal(value) => Some(*value),
            ArithmeticExpr::Reference(ArithmeticTarget::Variable(name)) => match self.value(name).trim() {
                "" => Some(0),
                value => value.parse().ok(),
            },
            ArithmeticExpr::UnaryOp(UnaryOperator::UnaryMinus, inner) => self.evaluate(inner)?.checked_neg(),
            ArithmeticExpr::BinaryOp(operator, left, right) => {
                let (left, right) = (self.evaluate(left)?, self.evaluate(right)?);
                match operator {
                    BinaryOperator::Add => left.checked_add(right),
                    BinaryOperator::Subtract => left.checked_sub(right),
                    BinaryOperator::Multiply => left.checked_mul(right),
                    BinaryOperator::Divide => left.checked_div(right),
                    BinaryOperator::Modulo => left.checked_rem(right),
                    BinaryOperator::Equals => Some((left == right).into()),
                    BinaryOperator::NotEquals => Some((left != right).into()),
                    BinaryOperator::LessThan => Some((left < right).into()),
                    BinaryOperator::GreaterThan => Some((left > right).into()),
                    _ => None,
                }
            }
            _ => None,
        }
    }
}

fn compare(left: &str, operator: &str, right: &str) -> Option<bool> {
    let order = || Some(left.trim().parse::<i64>().ok()?.cmp(&right.trim().parse().ok()?));
    match operator {
        _ if !is_known(left) || !is_known(right) => None,
        "=" | "==" => Some(left == right),
        "!=" => Some(left != right),
        "-eq" => Some(order()?.is_eq()),
        "-ne" => Some(order()?.is_ne()),
        "-lt" => Some(order()?.is_lt()),
        "-le" => Some(order()?.is_le()),
        "-gt" => Some(order()?.is_gt()),
        "-ge" => Some(order()?.is_ge()),
        _ => None,
    }
}
