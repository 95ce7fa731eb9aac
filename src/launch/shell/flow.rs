//! The order in which commands run: lists, branches, loops and functions.

use std::borrow::Cow;
use std::ops::Range;
use std::rc::Rc;

use brush_parser::ast;
use brush_parser::ast::{
    AndOr, Command, CommandPrefixOrSuffixItem as Item, CompoundCommand, IoFileRedirectKind, IoRedirect,
};

use super::{Flow, Jump, Shell, State, Status, UNKNOWN, is_known};
use crate::base::span::Span;
use crate::job::Doubt;
use wildmatch::WildMatch;

impl Shell<'_> {
    pub(super) fn run_program(&mut self, program: &ast::Program) -> Flow {
        program.complete_commands.iter().try_fold(Status::Success, |_, list| self.run_list(list))
    }

    fn run_list(&mut self, list: &ast::CompoundList) -> Flow {
        list.0.iter().try_fold(Status::Success, |_, ast::CompoundListItem(chain, separator)| match separator {
            ast::SeparatorOperator::Sequence => self.run_chain(chain),
            ast::SeparatorOperator::Async => {
                self.ignoring_failure(|shell| shell.run_chain(chain));
                Ok(Status::Success)
            }
        })
    }

    /// `a && b || c`.
    fn run_chain(&mut self, chain: &ast::AndOrList) -> Flow {
        let (was_tested, first) = (self.is_tested, self.reading.commands.len());
        self.is_tested |= !chain.additional.is_empty() || chain.first.bang;
        let mut flow = self.run_pipeline(&chain.first);
        let mut is_last = chain.additional.is_empty() && !chain.first.bang;
        for (index, link) in chain.additional.iter().enumerate() {
            let Ok(status) = flow else { break };
            is_last = index + 1 == chain.additional.len();
            self.is_tested = was_tested || !is_last;
            let tested = first..self.reading.commands.len();
            flow = match (link, status) {
                (AndOr::And(next), Status::Success | Status::LikelySuccess) => {
                    let flow = self.run_pipeline(next);
                    let guards_work = self.reading.commands[tested.end..].iter().any(|it| !it.is_plain_tool());
                    self.reading.commands[tested].iter_mut().for_each(|it| it.is_vital |= guards_work);
                    flow
                }
                (AndOr::Or(next), Status::Failure) => self.run_pipeline(next),
                (AndOr::And(_), Status::Failure) | (AndOr::Or(_), Status::Success) => {
                    is_last = false;
                    Ok(status)
                }
                (AndOr::Or(next), _) => {
                    self.handle_failure(tested, next);
                    Ok(status)
                }
                (AndOr::And(next), _) => {
                    self.perhaps(|shell| shell.run_pipeline(next));
                    Ok(status)
                }
            };
        }
        self.is_tested = was_tested;
        match flow? {
            Status::Failure if is_last && !was_tested && self.state.exits_on_failure => {
                Err(self.failure("this fails, and `set -e` then ends the script"))
            }
            status => Ok(status),
        }
    }

    /// Follows what stands after `||`, which decides what a failure of the `tested` commands means.
    fn handle_failure(&mut self, tested: Range<usize>, handler: &ast::Pipeline) {
        let mut gives_up = false;
        self.perhaps(|shell| {
            let flow = shell.run_pipeline(handler);
            gives_up = matches!(flow, Ok(Status::Failure) | Err(Jump::Exit(_) | Jump::Return(_)));
            flow
        });
        for command in &mut self.reading.commands[tested] {
            if gives_up {
                command.is_vital = true;
            } else {
                command.doubts.push(Doubt::goes_on_after(command.span.clone()));
            }
        }
    }

    fn run_pipeline(&mut self, pipeline: &ast::Pipeline) -> Flow {
        let status = match &pipeline.seq[..] {
            [command] => self.run_command(command)?,
            commands => {
                for (index, command) in commands.iter().enumerate() {
                    if self.state.has_pipefail || index + 1 == commands.len() {
                        self.in_subshell(|shell| shell.run_command(command));
                    } else {
                        self.ignoring_failure(|shell| shell.run_command(command));
                    }
                }
                self.output.push(UNKNOWN);
                Status::LikelySuccess
            }
        };
        Ok(if pipeline.bang { status.negated() } else { status })
    }

    fn run_command(&mut self, command: &Command) -> Flow {
        if self.commands_left == 0 {
            return self.give_up("it runs too many commands to follow".to_owned(), self.at.clone());
        }
        self.commands_left -= 1;
        match command {
            Command::Simple(simple) => self.run_simple(simple),
            Command::Compound(compound, redirections) => {
                let writes = self.written(redirections.iter().flat_map(|list| &list.0))?;
                if !writes.is_empty() {
                    self.record(Vec::new(), writes);
                }
                self.run_compound(compound)
            }
            Command::Function(function) => {
                let body = (self.source.clone(), Rc::new(function.body.0.clone()));
                self.state.functions.insert(function.fname.value.clone(), body);
                Ok(Status::Success)
            }
            Command::ExtendedTest(test, _) => {
                self.point_at(&test.loc, 2);
                self.need_bash();
                self.test_extended(&test.expr)
            }
        }
    }

    fn run_compound(&mut self, compound: &CompoundCommand) -> Flow {
        match compound {
            CompoundCommand::BraceGroup(group) => self.run_list(&group.list),
            CompoundCommand::Subshell(subshell) => Ok(self.in_subshell(|shell| shell.run_list(&subshell.list))),
            CompoundCommand::IfClause(clause) => {
                let others = clause.elses.iter().flatten().map(|it| (it.condition.as_ref(), &it.body));
                self.run_branches(&Vec::from_iter([(Some(&clause.condition), &clause.then)].into_iter().chain(others)))
            }
            CompoundCommand::CaseClause(clause) => self.run_case(clause),
            CompoundCommand::ForClause(clause) => {
                let values = match &clause.values {
                    Some(words) => self.fields(words)?,
                    None => self.state.arguments.iter().skip(1).cloned().collect(),
                };
                for value in values {
                    self.set(&clause.variable_name, vec![value]);
                    match self.run_list(&clause.body.list) {
                        Err(Jump::Break) => break,
                        Err(Jump::Continue) | Ok(_) => {}
                        jump => return jump,
                    }
                }
                Ok(Status::LikelySuccess)
            }
            CompoundCommand::WhileClause(clause) => self.run_loop(clause, Status::Failure),
            CompoundCommand::UntilClause(clause) => self.run_loop(clause, Status::Success),
            CompoundCommand::ArithmeticForClause(clause) => {
                self.point_at(&clause.loc, 3);
                clause.initializer.iter().for_each(|it| self.forget_variables_in(&it.value));
                self.perhaps(|shell| shell.run_list(&clause.body.list));
                Ok(Status::LikelySuccess)
            }
            CompoundCommand::Arithmetic(command) => {
                self.point_at(&command.loc, 2);
                Ok(Status::of(self.calculate(&command.expr.value)?.map(|value| value != 0)))
            }
            CompoundCommand::Coprocess(coprocess) => Ok(self.in_subshell(|shell| shell.run_command(&coprocess.body))),
        }
    }

    fn run_test(&mut self, list: &ast::CompoundList) -> Flow {
        let was_tested = std::mem::replace(&mut self.is_tested, true);
        let flow = self.run_list(list);
        self.is_tested = was_tested;
        flow
    }

    /// Each with its condition, which an `else` lacks.
    fn run_branches(&mut self, branches: &[(Option<&ast::CompoundList>, &ast::CompoundList)]) -> Flow {
        let Some(((condition, body), rest)) = branches.split_first() else { return Ok(Status::Success) };
        match condition.map_or(Ok(Status::Success), |condition| self.run_test(condition))? {
            Status::Success => self.run_list(body),
            Status::Failure => self.run_branches(rest),
            Status::LikelySuccess | Status::Unknown => {
                let outcomes = [self.try_branch(|it| it.run_list(body)), self.try_branch(|it| it.run_branches(rest))];
                self.join(outcomes);
                Ok(Status::LikelySuccess)
            }
        }
    }

    fn run_case(&mut self, clause: &ast::CaseClauseCommand) -> Flow {
        self.point_at(&clause.loc, 4);
        let (value, mut outcomes) = (self.text_of(&clause.value.value)?, Vec::new());
        for item in &clause.cases {
            let patterns: Vec<String> = item.patterns.iter().map(|it| self.text_of(&it.value)).collect::<Flow<_>>()?;
            let is_certain = is_known(&value) && patterns.iter().all(|it| is_known(it) && !it.contains('['));
            let run = |shell: &mut Self| item.cmd.as_ref().map_or(Ok(Status::Success), |list| shell.run_list(list));
            if is_certain && !patterns.iter().any(|pattern| WildMatch::new(pattern).matches(&value)) {
                continue;
            } else if is_certain && outcomes.is_empty() {
                return run(self);
            }
            outcomes.push(self.try_branch(run));
        }
        self.join(outcomes.into_iter().chain([Some(self.state.clone())]));
        Ok(Status::LikelySuccess)
    }

    fn run_loop(&mut self, clause: &ast::WhileOrUntilClauseCommand, ending: Status) -> Flow {
        const MAX_ROUNDS: usize = 64;
        for round in 0.. {
            match self.run_test(&clause.0)? {
                status if status == ending => break,
                Status::Success | Status::Failure if round < MAX_ROUNDS => match self.run_list(&clause.1.list) {
                    Err(Jump::Break) => break,
                    Err(Jump::Continue) | Ok(_) => {}
                    jump => return jump,
                },
                _ => {
                    self.perhaps(|shell| shell.run_list(&clause.1.list));
                    break;
                }
            }
        }
        Ok(Status::LikelySuccess)
    }

    pub(super) fn in_subshell(&mut self, run: impl FnOnce(&mut Self) -> Flow) -> Status {
        let state = self.state.clone();
        let flow = run(self);
        self.state = state;
        match flow {
            Ok(status) | Err(Jump::Return(status)) => status,
            Err(Jump::Exit(Some(_))) => Status::Failure,
            Err(_) => Status::LikelySuccess,
        }
    }

    /// For a subshell whose status nothing looks at.
    fn ignoring_failure(&mut self, run: impl FnOnce(&mut Self) -> Flow) {
        let first = self.reading.commands.len();
        self.in_subshell(run);
        self.reading.commands[first..].iter_mut().for_each(|command| command.is_vital = false);
    }

    /// The state after commands that may not run; none if they end the script.
    fn try_branch(&mut self, run: impl FnOnce(&mut Self) -> Flow) -> Option<State> {
        let (before, outer, at) = (self.state.clone(), self.branch.clone(), self.at.clone());
        self.branch.get_or_insert(at.clone());
        let flow = run(self);
        (self.branch, self.at) = (outer, at);
        let after = std::mem::replace(&mut self.state, before);
        (!matches!(flow, Err(Jump::Exit(_)))).then_some(after)
    }

    fn perhaps(&mut self, run: impl FnOnce(&mut Self) -> Flow) {
        let outcomes = [self.try_branch(run), Some(self.state.clone())];
        self.join(outcomes);
    }

    /// Goes on with what these states agree on.
    fn join(&mut self, outcomes: impl IntoIterator<Item = Option<State>>) {
        let joined = outcomes.into_iter().flatten().reduce(|mut one, mut other| {
            for (name, variable) in &other.variables {
                one.variables
                    .entry(name.clone())
                    .or_insert_with(|| super::Variable { values: Vec::new(), ..variable.clone() });
            }
            for (name, variable) in &mut one.variables {
                let theirs = other.variables.remove(name).unwrap_or_default();
                variable.is_exported |= theirs.is_exported;
                if variable.values != theirs.values {
                    (variable.values, variable.set_at) = (vec![UNKNOWN.to_string()], Some(self.at.clone()));
                }
            }
            if one.directory != other.directory {
                one.directory = UNKNOWN.to_string();
            }
            if one.arguments != other.arguments {
                one.arguments = vec![one.arguments.swap_remove(0), UNKNOWN.to_string()];
            }
            other.doubts.retain(|doubt| !one.doubts.contains(doubt));
            one.doubts.extend(other.doubts);
            one.functions.extend(other.functions);
            one
        });
        if let Some(state) = joined {
            self.state = state;
        }
    }

    fn point_at(&mut self, place: &brush_parser::SourceSpan, length: usize) {
        if !self.is_in_fragment {
            self.at = self.source.span(place.start.line, place.start.column.saturating_sub(1), length);
        }
    }

    fn written<'r>(&mut self, redirections: impl Iterator<Item = &'r IoRedirect>) -> Flow<Vec<String>> {
        let targets = redirections.filter_map(|redirection| match redirection {
            IoRedirect::File(_, IoFileRedirectKind::Read, _) => None,
            IoRedirect::File(_, _, ast::IoFileRedirectTarget::Filename(word)) | IoRedirect::OutputAndError(word, _) => {
                Some(word)
            }
            _ => None,
        });
        targets.map(|word| self.text_of(&word.value)).filter(|it| !matches!(it.as_deref(), Ok("/dev/null"))).collect()
    }

    /// Why the shell would not start the command.
    fn broken_redirection<'r>(
        &mut self,
        redirections: impl Iterator<Item = &'r IoRedirect>,
        writes: &[String],
    ) -> Flow<Option<String>> {
        for redirection in redirections {
            if let IoRedirect::File(_, IoFileRedirectKind::Read, ast::IoFileRedirectTarget::Filename(word)) =
                redirection
            {
                let path = self.text_of(&word.value)?;
                self.protect(&path);
                if self.has_file("-e", &path) == Some(false) {
                    return Ok(Some(format!("its input, {path}, does not exist")));
                }
            }
        }
        let mut folders = writes.iter().filter_map(|path| Some(path.rsplit_once('/')?.0)).filter(|it| !it.is_empty());
        let absent = folders.find(|folder| self.has_file("-d", folder) == Some(false));
        Ok(absent.map(|folder| format!("its output is to go in {folder}, which does not exist")))
    }

    fn run_simple(&mut self, command: &ast::SimpleCommand) -> Flow {
        let prefix = command.prefix.as_ref().map_or(&[][..], |it| &it.0);
        let suffix = command.suffix.as_ref().map_or(&[][..], |it| &it.0);
        let assignments = Vec::from_iter(prefix.iter().filter_map(assignment_of));
        match (&command.word_or_name, assignments.first()) {
            (Some(ast::Word { value, loc: Some(place) }), _) => self.point_at(place, value.chars().count()),
            (_, Some(assignment)) => self.point_at(&assignment.loc, assignment.name.to_string().len()),
            _ => {}
        }
        let typed =
            Vec::from_iter(command.word_or_name.iter().map(Cow::Borrowed).chain(suffix.iter().filter_map(word_of)));
        if let Some(name @ ("export" | "declare" | "typeset" | "local" | "readonly")) =
            typed.first().map(|it| &*it.value)
        {
            return self.declare(name, suffix);
        }
        let words = self.fields(typed.iter().map(|word| &**word))?;
        let redirections =
            prefix.iter().chain(suffix).filter_map(|it| if let Item::IoRedirect(it) = it { Some(it) } else { None });
        let writes = self.written(redirections.clone())?;
        if let Some(why) = self.broken_redirection(redirections, &writes)? {
            let stop = self.branch.is_none().then(|| Span { label: why, ..self.at.clone() });
            self.reading.stop = self.reading.stop.take().or(stop);
            return Ok(Status::Failure);
        }
        let kept = self.state.shadowed.len();
        assignments.iter().filter(|_| !words.is_empty()).for_each(|it| self.shadow(&it.name.to_string()));
        assignments.iter().try_for_each(|assignment| self.assign(assignment, !words.is_empty()))?;

        let flow = self.call(words, writes);
        // That also ends the `local` variables of a function.
        self.restore(kept);
        flow
    }

    fn call(&mut self, words: Vec<String>, writes: Vec<String>) -> Flow {
        if let Some((source, body)) = words.first().and_then(|name| self.state.functions.get(name)).cloned() {
            return self.with_arguments(&words[1..], |shell| shell.within(source, |shell| shell.run_compound(&body)));
        }
        let is_exec = words.len() > 1 && words[0] == "exec";
        let printed = self.output.len();
        let builtin = if is_exec { None } else { self.run_builtin(&words) };
        if !writes.is_empty() {
            self.output.truncate(printed);
        }
        match builtin {
            Some(flow) if writes.is_empty() => flow,
            Some(flow) => {
                self.record(Vec::new(), writes);
                flow
            }
            None => {
                self.output.push(UNKNOWN);
                self.record(if is_exec { past_exec(&words[1..]) } else { &words }.to_vec(), writes);
                if is_exec { Err(Jump::Exit(None)) } else { Ok(Status::LikelySuccess) }
            }
        }
    }

    /// For a function or a sourced file, which `return` ends.
    pub(super) fn with_arguments(&mut self, given: &[String], run: impl FnOnce(&mut Self) -> Flow) -> Flow {
        let own = [&self.state.arguments[..1], given].concat();
        let outer = std::mem::replace(&mut self.state.arguments, own);
        let flow = run(self);
        self.state.arguments = outer;
        if let Err(Jump::Return(status)) = flow { Ok(status) } else { flow }
    }
}

fn assignment_of(item: &Item) -> Option<&ast::Assignment> {
    if let Item::AssignmentWord(assignment, _) = item { Some(assignment) } else { None }
}

fn word_of(item: &Item) -> Option<Cow<'_, ast::Word>> {
    match item {
        Item::Word(word) | Item::AssignmentWord(_, word) => Some(Cow::Borrowed(word)),
        Item::ProcessSubstitution(..) => Some(Cow::Owned(ast::Word { value: UNKNOWN.to_string(), loc: None })),
        Item::IoRedirect(_) => None,
    }
}

/// The command, past the options of `exec`.
fn past_exec(words: &[String]) -> &[String] {
    match words {
        [option, _name, rest @ ..] if option.starts_with('-') && option.ends_with('a') => past_exec(rest),
        [option, rest @ ..] if option.starts_with('-') => past_exec(rest),
        _ => words,
    }
}
