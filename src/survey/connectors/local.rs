//! This machine's agent, which needs no login.

use super::stream::{Kind, Stream};
use super::{Connector, Destination, Fleet};
use crate::agent::wire::SOLE;
use crate::base::process;
use crate::facts::{Cause, Login, NodeId};

pub struct Local;

impl Connector for Local {
    fn start(&self, fleet: &mut Fleet, destinations: Vec<Destination>) -> Vec<(NodeId, Login)> {
        let start = |Destination { node, .. }| {
            let (mut command, mut login) = (process::ourselves(), Login::default());
            // This machine's agent must see the limit that mpirun would have.
            process::restore_open_files(&mut command).arg("agent").envs(&fleet.exported);
            match Stream::spawn(command, Kind::Local) {
                Ok(stream) => fleet.adopt(stream, [(node, SOLE.to_owned())]),
                Err(error) => login.fail(Cause::AgentCannotRun, vec![error.to_string()]),
            }
            (node, login)
        };
        let logins = destinations.into_iter().map(start).collect();
        process::raise_open_files();
        logins
    }
}
