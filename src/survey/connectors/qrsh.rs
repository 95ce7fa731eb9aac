//! Starting the agents as tasks of a Grid Engine job, as mpirun starts its daemons there.

use std::time::{Duration, Instant};

use super::bootstrap::{Bootstrap, Mode};
use super::stream::{Event, Kind, Stream};
use super::timeouts::CALLBACK_TIMEOUT;
use super::{Connector, Destination, Fleet, check_protocol, stream};
use crate::agent::command::Call;
use crate::agent::gate::Admitted;
use crate::agent::wire;
use crate::agent::wire::{Message, SOLE};
use crate::base::text::shorten;
use crate::facts::{Cause, Login, NodeId, Stage};

pub struct Qrsh {
    pub qrsh: Admitted,
    pub bootstrap: Bootstrap,
}

struct Task {
    node: NodeId,
    stream: Stream,
    login: Login,
    said: Vec<String>,
    started: Instant,
    progressed: Instant,
}

impl Connector for Qrsh {
    fn start(&self, fleet: &mut Fleet, mut destinations: Vec<Destination>) -> Vec<(NodeId, Login)> {
        let script = self.bootstrap.script(Mode::FindOrReceive, SOLE);
        let (mut tasks, mut logins): (Vec<Task>, Vec<(NodeId, Login)>) = Default::default();
        while !(destinations.is_empty() && tasks.is_empty()) {
            while let Some(Destination { node, target }) = destinations.pop_if(|_| tasks.len() < fleet.fanout) {
                let mut command = self.qrsh.command();
                command.envs(&fleet.exported).args([
                    "-inherit",
                    "-verbose",
                    "-V",
                    target.name,
                    &self.bootstrap.remote_command(&script),
                ]);
                let (mut login, now) = (Login { name: target.name.to_owned(), ..Login::default() }, Instant::now());
                match Stream::spawn(command, Kind::Step) {
                    Ok(stream) => {
                        tasks.push(Task { node, stream, login, said: Vec::new(), started: now, progressed: now })
                    }
                    Err(error) => {
                        login.fail(Cause::NoClient, vec![format!("qrsh: {error}")]);
                        logins.push((node, login));
                    }
                }
            }
            let events = stream::wait(tasks.iter_mut().map(|task| &mut task.stream), Duration::from_millis(100));
            for (index, events) in events.into_iter().enumerate().rev() {
                let task = &mut tasks[index];
                let outcome = events.into_iter().find_map(|event| task.handle(event, &script, &self.bootstrap));
                let is_unheard = task.login.stage == Stage::Accepted
                    && task.progressed.elapsed() > CALLBACK_TIMEOUT
                    && fleet.timeouts.has_no_measure();
                let is_late = is_unheard
                    || Instant::now() > fleet.timeouts.deadline(task.progressed, Stage::Started)
                    || fleet.is_too_late_to_log_in();
                let Some(outcome) = outcome.or(is_late.then_some(Err(Cause::Silent))) else { continue };
                let Task { node, stream, mut login, said, started, .. } = tasks.swap_remove(index);
                login.millis = started.elapsed().as_millis() as u64;
                match outcome {
                    Ok(()) => {
                        fleet.timeouts.note_answer(started.elapsed());
                        fleet.adopt(stream, [(node, SOLE.to_owned())]);
                    }
                    Err(cause) => login.fail(cause, said),
                }
                logins.push((node, login));
            }
        }
        if logins.iter().any(|(_, login)| login.cause() == Some(Cause::Closed)) && forbids_tasks() {
            for failure in logins.iter_mut().filter_map(|(_, login)| login.failure.as_mut()) {
                failure.forbids_tasks = true;
                failure.said.push("the job's parallel environment has `control_slaves FALSE`".to_owned());
            }
        }
        logins
    }
}

/// qrsh says the same for this as for a host whose slots are all in use.
fn forbids_tasks() -> bool {
    let name = std::env::var("PE").unwrap_or_default();
    let listing = Call::tool("qconf", &["-sp", &name]).run(Duration::from_secs(4), 1 << 16).stdout;
    listing.lines().any(|line| line.starts_with("control_slaves") && line.ends_with("FALSE"))
}

impl Task {
    /// Some once it has started or failed.
    fn handle(&mut self, event: Event, script: &str, bootstrap: &Bootstrap) -> Option<Result<(), Cause>> {
        let line = match event {
            Event::Line(line) => line,
            Event::Sent => {
                self.progressed = Instant::now();
                return None;
            }
            Event::Log(line) if line.starts_with("Starting server daemon") => return None,
            Event::Log(line) if line.starts_with("Server daemon successfully started") => {
                (self.login.stage, self.progressed) = (Stage::Accepted, Instant::now());
                return None;
            }
            Event::Log(line) => {
                self.said.extend((self.said.len() < 30).then(|| shorten(&line, 300)));
                return None;
            }
            Event::Closed => {
                self.said.extend(self.stream.last_words());
                return Some(Err(Cause::Closed));
            }
        };
        let outcome = match wire::parse(&line)?.1 {
            Message::Shell => {
                self.login.stage = Stage::Shell;
                self.stream.send(script.as_bytes().to_vec());
                return None;
            }
            Message::Need => {
                self.stream.send(bootstrap.binary.clone());
                return None;
            }
            Message::Ready(protocol) => check_protocol(protocol),
            Message::Gone(reason) => Err(String::from_utf8_lossy(reason).into_owned()),
            Message::Piece(_) | Message::LastPiece(_) => return None,
        };
        self.login.stage = Stage::Agent;
        Some(outcome.map_err(|reason| {
            self.said.push(reason);
            Cause::AgentCannotRun
        }))
    }
}
