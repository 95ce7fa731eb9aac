//! One login for each host, a bounded number at a time.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::bootstrap::{Bootstrap, Mode};
use super::progress::Progress;
use super::ssh::{self, Transcript};
use super::stream::{self, Event, Kind, Stream};
use super::{Fleet, check_protocol};
use crate::hosts::Host;
use crate::snapshot::{Cause, Login, NodeId, Stage};
use crate::wire::{self, Message, SOLE};

/// sshd's default `MaxStartups` begins to shed logins at ten.
const THROUGH_ONE_SERVER: usize = 8;
const MOST_TRIES: u32 = 8;
const MOST_CHATTER_LINES: usize = 100_000;
const TIME_TO_EXIT: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
pub struct Destination<'a> {
    pub node: NodeId,
    pub host: &'a Host,
    /// What to pass to ssh.
    pub name: &'a str,
}

struct Attempt<'a> {
    destination: Destination<'a>,
    tries: u32,
    stream: Stream,
    transcript: Transcript,
    started: Instant,
    progressed: Instant,
    chatter: usize,
    uploaded: bool,
    hung_up: Option<Instant>,
}

impl Fleet {
    /// `client` is the ssh command, without a host.
    pub fn log_in(
        &mut self,
        destinations: Vec<Destination>,
        client: &[String],
        bootstrap: &Bootstrap,
    ) -> Vec<(NodeId, Login)> {
        let script = bootstrap.script(Mode::FindOrReceive, SOLE);
        let remote_command = bootstrap.remote_command(&script);
        let script = Arc::new(script.into_bytes());
        let mut progress = Progress::new("logging in", destinations.len());
        let mut queue: VecDeque<(Destination, u32)> = destinations.into_iter().map(|it| (it, 1)).collect();
        let (mut active, mut logins): (Vec<Attempt>, Vec<(NodeId, Login)>) = Default::default();
        // Until a login is seen to go straight to its host, they may all be going through one jump host.
        let (mut seen_direct, mut seen_shared) = (false, false);
        let mut through_one = THROUGH_ONE_SERVER;
        while !(queue.is_empty() && active.is_empty()) {
            let width = if seen_direct && !seen_shared { self.fanout } else { self.fanout.min(through_one) };
            if let Some((destination, tries)) =
                queue.pop_front_if(|_| active.len() < width && (active.is_empty() || self.has_room(active.len())))
            {
                let words = ssh::command(client, destination.host, destination.name, &remote_command);
                match self.start(&words) {
                    Ok(stream) => active.push(Attempt::new(destination, tries, stream)),
                    Err((cause, reason)) => {
                        let mut login = Login { name: destination.name.to_owned(), ..Login::default() };
                        login.fail(cause, vec![reason]);
                        logins.push((destination.node, login));
                    }
                }
                continue;
            }
            let events = stream::wait(active.iter_mut().map(|it| &mut it.stream), Duration::from_millis(100));
            // Backwards, so that a removal moves only attempts that have had their events.
            for (index, events) in events.into_iter().enumerate().rev() {
                let attempt = &mut active[index];
                let mut ending = events.into_iter().find_map(|event| attempt.handle(event, &script, bootstrap));
                seen_direct |= attempt.transcript.stage > Stage::Started && !attempt.transcript.proxied;
                seen_shared |= attempt.transcript.proxied;
                if ending.is_none() && self.is_too_late_to_log_in() {
                    ending = Some(Err(Cause::Silent));
                } else if ending.is_none()
                    && Instant::now() > self.patience.deadline(attempt.progressed, attempt.transcript.stage)
                {
                    ending = attempt.give_up().map(Err);
                }
                let Some(ending) = ending else { continue };
                let Attempt { destination, tries, mut stream, transcript, started, .. } = active.swap_remove(index);
                if ending.is_err() && transcript.was_shed() && tries < MOST_TRIES {
                    (seen_shared, through_one) = (true, (through_one - 1).max(1));
                    queue.push_back((destination, tries + 1));
                    continue;
                }
                if ending.is_ok() {
                    self.patience.note_answer(started.elapsed());
                    stream.close_log();
                    self.adopt(stream, [(destination.node, SOLE.to_owned())]);
                }
                let millis = started.elapsed().as_millis() as u64;
                logins.push((destination.node, transcript.into_login(destination.name, millis, ending.err())));
            }
            progress.show(logins.len());
        }
        logins
    }

    /// A login under way holds two descriptors, and starting one takes a few more.
    fn has_room(&self, under_way: usize) -> bool {
        self.streams.len() + 2 * under_way + 8 < crate::process::spare_descriptors()
    }

    fn start(&mut self, words: &[String]) -> Result<Stream, (Cause, String)> {
        if self.is_too_late_to_log_in() {
            return Err((Cause::NotTried, "the run's --timeout left no time for it".to_owned()));
        } else if !self.has_room(0) {
            return Err((Cause::NotTried, "this process may open no more files (ulimit -Hn)".to_owned()));
        }
        Stream::spawn(ssh::unprompted(words), Kind::Login).map_err(|error| {
            let is_absent = matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied);
            (if is_absent { Cause::NoClient } else { Cause::NotTried }, format!("{}: {error}", words[0]))
        })
    }
}

impl<'a> Attempt<'a> {
    fn new(destination: Destination<'a>, tries: u32, stream: Stream) -> Self {
        let now = Instant::now();
        Self {
            destination,
            tries,
            stream,
            transcript: Transcript::default(),
            started: now,
            progressed: now,
            chatter: 0,
            uploaded: false,
            hung_up: None,
        }
    }

    /// Some once the login has succeeded or failed.
    fn handle(&mut self, event: Event, script: &Arc<Vec<u8>>, bootstrap: &Bootstrap) -> Option<Result<(), Cause>> {
        let stage = self.transcript.stage;
        match event {
            Event::Sent => self.progressed = Instant::now(),
            Event::Closed => return Some(Err(self.conclude())),
            Event::Log(line) => self.hear(&line),
            Event::Line(line) => match wire::parse(&line).map(|(_, message)| message) {
                Some(Message::Shell) if self.hung_up.is_some() => return Some(Err(Cause::Silent)),
                Some(Message::Shell) if stage < Stage::Shell => {
                    self.transcript.reach(Stage::Shell);
                    self.stream.send(script.clone());
                    self.progressed = Instant::now();
                }
                Some(Message::Need) if !self.uploaded => {
                    self.uploaded = true;
                    self.stream.send(bootstrap.binary.clone());
                    self.progressed = Instant::now();
                }
                Some(Message::Ready(protocol)) => {
                    return Some(match check_protocol(protocol) {
                        Ok(()) => {
                            self.transcript.reach(Stage::Agent);
                            Ok(())
                        }
                        Err(reason) => {
                            self.hear(&reason);
                            Err(Cause::AgentCannotRun)
                        }
                    });
                }
                Some(Message::Gone(reason)) => {
                    self.conclude();
                    self.hear(&String::from_utf8_lossy(reason));
                    return Some(Err(Cause::AgentCannotRun));
                }
                _ => {
                    // Only a login that was accepted can print to stdout.
                    self.transcript.reach(Stage::Accepted);
                    self.hear(String::from_utf8_lossy(&line).trim());
                }
            },
        }
        (self.chatter > MOST_CHATTER_LINES).then_some(Err(Cause::Silent))
    }

    /// A start-up file may have started another shell, as with `exec zsh`. Unlike a slow login, that ends with its input.
    fn give_up(&mut self) -> Option<Cause> {
        let may_end = self.transcript.stage == Stage::Accepted
            && self.hung_up.get_or_insert_with(Instant::now).elapsed() < TIME_TO_EXIT;
        self.stream.hang_up();
        (!may_end).then(|| self.transcript.cause_of_silence())
    }

    fn hear(&mut self, line: &str) {
        let stage = self.transcript.stage;
        self.chatter += 1;
        self.transcript.hear(line);
        // A slow lookup of the name is not the host's silence.
        if stage == Stage::Started && self.transcript.stage == Stage::Connecting {
            self.progressed = Instant::now();
        }
    }

    fn conclude(&mut self) -> Cause {
        self.stream.last_words().iter().for_each(|line| self.transcript.hear(line));
        self.transcript.cause_of_exit()
    }
}
