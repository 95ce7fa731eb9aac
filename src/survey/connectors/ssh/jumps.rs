//! One login goes through a jump host first, and the others wait. Many failed logins there get the user banned.

use std::collections::HashMap;

use super::Route;
use crate::facts::{Cause, JumpHost, Login};

/// sshd's default `MaxStartups` begins to shed logins at ten.
pub const THROUGH_ONE_SERVER: usize = 8;

/// A jump host that is not here has not been tried.
#[derive(Default)]
pub struct Gates(HashMap<JumpHost, Gate>);

enum Gate {
    Trying,
    Open,
    /// By this login's failure.
    Shut(Box<Login>),
}

pub enum Admission<'a> {
    Go,
    Wait,
    /// It would fail as this one did.
    Barred(&'a Login),
}

impl Gates {
    pub fn admission(&self, route: &Route) -> Admission<'_> {
        let barrier = route.jumps.iter().rev().find_map(|jump| match self.0.get(jump)? {
            Gate::Trying => Some(Admission::Wait),
            Gate::Open => None,
            Gate::Shut(login) => Some(Admission::Barred(login)),
        });
        barrier.unwrap_or(Admission::Go)
    }

    /// Returns whether this login is the one that the others wait for.
    pub fn enter(&mut self, route: &Route) -> bool {
        let known = self.0.len();
        for jump in &route.jumps {
            self.0.entry(jump.clone()).or_insert(Gate::Trying);
        }
        self.0.len() > known
    }

    /// The login that the others wait for has passed its jump hosts, or has ended with nothing against them.
    /// Unless it `has_passed`, the next one tries them.
    pub fn release(&mut self, route: &Route, has_passed: bool) {
        for jump in &route.jumps {
            match self.0.get_mut(jump) {
                Some(gate @ Gate::Trying) if has_passed => *gate = Gate::Open,
                Some(Gate::Trying) => drop(self.0.remove(jump)),
                _ => {}
            }
        }
    }

    pub fn note_ending(&mut self, login: &Login) {
        let Some(failure) = &login.jump_failure else { return };
        // `PermitOpen` may rule out one host alone.
        let is_open = matches!(self.0.get(&failure.host), Some(Gate::Open));
        if !(is_open && failure.login.cause() == Some(Cause::ForwardingRefused)) {
            self.0.insert(failure.host.clone(), Gate::Shut(Box::new(login.clone())));
        }
    }
}

/// For logins that are made in batches. `log_in` is given places in `routes`, and returns the logins that it made.
/// Those that a jump host bars are left out.
pub fn in_waves(routes: &[Route], mut log_in: impl FnMut(&[usize]) -> Vec<(usize, Login)>) -> Vec<(usize, Login)> {
    let (mut gates, mut logins) = (Gates::default(), Vec::new());
    let mut waiting: Vec<usize> = (0..routes.len()).collect();
    while !waiting.is_empty() {
        let (mut wave, mut jumping) = (Vec::new(), 0);
        waiting.retain(|&place| match gates.admission(&routes[place]) {
            Admission::Barred(_) => false,
            Admission::Go if routes[place].jumps.is_empty() || jumping < THROUGH_ONE_SERVER => {
                jumping += usize::from(!routes[place].jumps.is_empty());
                gates.enter(&routes[place]);
                wave.push(place);
                false
            }
            _ => true,
        });
        let made = log_in(&wave);
        made.iter().for_each(|(_, login)| gates.note_ending(login));
        for &place in &wave {
            let has_passed = made.iter().any(|(it, login)| *it == place && login.jump_failure.is_none());
            gates.release(&routes[place], has_passed);
        }
        logins.extend(made);
    }
    logins
}
