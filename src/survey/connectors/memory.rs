//! Agents that exist only in this process, for tests of rounds, deadlines and scale. They speak the real wire.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use super::stream::{Kind, Stream};
use super::{Connector, Destination, Fleet};
use crate::agent::{Request, wire};
use crate::facts::{Cause, Login, NodeId, Stage};

pub enum Reply {
    Answer(serde_json::Value),
    Silence,
    Death,
}

pub trait Hosts: Send + Sync + 'static {
    fn refusal(&self, name: &str) -> Option<Cause>;
    fn reply(&self, name: &str, request: &Request) -> Reply;
}

#[derive(Clone)]
pub struct InMemory(pub Arc<dyn Hosts>);

impl Connector for InMemory {
    fn start(&self, fleet: &mut Fleet, destinations: Vec<Destination>) -> Vec<(NodeId, Login)> {
        let log_in = |Destination { node, target }| {
            let mut login = Login { name: target.name.to_owned(), stage: Stage::Agent, ..Login::default() };
            self.0.refusal(target.name).into_iter().for_each(|cause| login.fail(cause, Vec::new()));
            (node, login)
        };
        let logins: Vec<(NodeId, Login)> = destinations.into_iter().map(log_in).collect();
        let (ours, theirs) = UnixStream::pair().unwrap();
        let started = logins.iter().filter(|(_, login)| login.failure.is_none());
        fleet.adopt(
            Stream::new(ours, None, None, Kind::Step).unwrap(),
            started.map(|(node, it)| (*node, it.name.clone())),
        );
        let hosts = self.0.clone();
        std::thread::spawn(move || serve(&*hosts, &theirs));
        logins
    }
}

fn serve(hosts: &dyn Hosts, mut socket: &UnixStream) -> std::io::Result<()> {
    for line in BufReader::new(socket).lines() {
        let line = line?;
        let (names, json) = line.split_once(' ').unwrap();
        let request = serde_json::from_str(json)?;
        for name in names.split(',') {
            match hosts.reply(name, &request) {
                Reply::Answer(answer) => socket.write_all(&wire::answer(name, &serde_json::to_vec(&answer)?))?,
                Reply::Silence => {}
                Reply::Death => socket.write_all(&wire::gone(name, "it was killed"))?,
            }
        }
    }
    Ok(())
}
