//! What ssh's log means.

use std::collections::VecDeque;
use std::net::SocketAddr;

use crate::base::process::{Ending, Output};
use crate::base::text::shorten;
use crate::facts::{Cause, JumpFailure, JumpHost, Login, Stage};

const MAX_LINES_KEPT: usize = 30;
/// What sshd sends in place of its banner since 9.8, both under `PerSourcePenalties` and past `MaxStartups`.
const TURNED_AWAY: &str = "Not allowed at this time";

/// Follows one login through what ssh and the remote shell print. The ssh of each jump host writes to the same log,
/// each in its turn, so all but `jumps` is about the server that the login has come to.
#[derive(Default)]
pub struct Transcript {
    pub stage: Stage,
    pub address: Option<SocketAddr>,
    /// It goes through a server that other logins may share.
    pub proxied: bool,
    /// It uses a master that was there before.
    pub multiplexed: bool,
    jumps: Vec<JumpHost>,
    /// How many of `jumps` it has yet to pass.
    jumps_ahead: usize,
    key_accepted: bool,
    said: VecDeque<String>,
}

impl Transcript {
    pub fn through(jumps: &[JumpHost]) -> Self {
        Self { jumps: jumps.to_vec(), ..Self::default() }
    }

    /// None at the host itself.
    pub fn jump_host(&self) -> Option<&JumpHost> {
        self.jumps.get(self.jumps_ahead.checked_sub(1)?)
    }

    /// Whether the jump hosts are behind it. That they will carry it further shows only later.
    pub fn has_passed_jumps(&self) -> bool {
        self.jumps_ahead == 0 && self.stage > Stage::Started
    }

    pub fn reach(&mut self, stage: Stage) {
        self.stage = self.stage.max(stage);
    }

    pub fn hear(&mut self, line: &str) {
        let debug = line.strip_prefix("debug1: ");
        let starts = |prefix: &str| debug.unwrap_or(line).starts_with(prefix);
        let is_accepted = starts("Authenticated to ") || starts("mux_client_request_");
        if self.jumps_ahead > 0 && is_accepted {
            let (jumps, jumps_ahead) = (std::mem::take(&mut self.jumps), self.jumps_ahead - 1);
            *self = Self { stage: Stage::Connecting, proxied: true, jumps, jumps_ahead, ..Self::default() };
        } else if starts("Connecting to ") {
            self.reach(Stage::Connecting);
            self.address = parse_address(line);
        } else if starts("Connection established") {
            self.reach(Stage::Connected);
        } else if starts("Executing proxy command") {
            self.proxied |= !line.contains(super::FREEIPA_PROXY);
            self.jumps_ahead = self.jumps.iter().filter(|it| !it.is_hidden).count().min(self.jumps_ahead + 1);
        } else if starts("Remote protocol version") {
            self.reach(Stage::Greeted);
        } else if starts("Server accepts key") {
            self.key_accepted = true;
        } else if is_accepted {
            self.multiplexed = starts("mux_");
            self.reach(Stage::Accepted);
        } else if debug.is_some() && line.contains("banner line") && line.ends_with(TURNED_AWAY) {
            self.said.push_back(format!("sshd says \"{TURNED_AWAY}\""));
        } else if debug.is_none()
            && !line.is_empty()
            && !["Transferred: ", "Bytes per second", "Control socket connect"].into_iter().any(starts)
        {
            if self.said.len() == MAX_LINES_KEPT {
                self.said.pop_front();
            }
            self.said.push_back(shorten(line, 300));
        }
    }

    /// sshd sheds logins in this way past its `MaxStartups`.
    pub fn was_shed(&self) -> bool {
        let signs = ["_exchange_identification", "Exceeded MaxStartups", "Session open refused"];
        self.stage < Stage::Greeted && self.cause_of_exit() == Cause::Closed && self.mentions(&signs)
    }

    fn mentions(&self, phrases: &[&str]) -> bool {
        self.said.iter().any(|line| phrases.iter().any(|phrase| line.contains(phrase)))
    }

    pub fn cause_of_exit(&self) -> Cause {
        let account = [
            "account is currently not available",
            "Access denied",
            "account has expired",
            "password has expired",
            "Password change required",
            "System is booting up",
            "System is going down",
            "Too many logins",
        ];
        let password_offered = |line: &String| {
            line.split_once("Permission denied (")
                .is_some_and(|(_, it)| it.contains("password") || it.contains("keyboard"))
        };
        let before_login: [(&[&str], Cause); 10] = [
            (&[TURNED_AWAY], Cause::Penalised),
            (&["open failed: administratively prohibited"], Cause::ForwardingRefused),
            (
                &[
                    "Bad owner or permissions",
                    "Bad configuration option",
                    "bad configuration options",
                    "command-line and remote command",
                ],
                Cause::BadConfiguration,
            ),
            (
                &["Could not resolve hostname", "Name or service not known", "failure in name resolution"],
                Cause::Unresolvable,
            ),
            (&["No route to host", "Network is unreachable", "Host is down"], Cause::NoRoute),
            (&["Connection refused"], Cause::Refused),
            // A jump host's master does not pass on why it could not connect.
            (&["timed out", "Stdio forwarding request failed"], Cause::TimedOut),
            (&["HOST IDENTIFICATION HAS CHANGED", "has changed and you", "REVOKED HOST KEY"], Cause::HostKeyChanged),
            (&["Host key verification failed"], Cause::HostKeyUnknown),
            (&["Too many authentication failures"], Cause::KeyRefused),
        ];
        let known = before_login.iter().find(|(phrases, _)| self.mentions(phrases)).map(|&(_, cause)| cause);
        match known {
            _ if self.stage >= Stage::Shell => Cause::AgentCannotRun,
            _ if self.mentions(&account) => Cause::AccountRefused,
            _ if self.stage == Stage::Accepted => Cause::Closed,
            // With a changed key that the user's policy tolerates, the login goes on to fail for another reason.
            Some(cause) if !self.mentions(&["Permission denied ("]) => cause,
            _ if self.said.iter().any(password_offered) => Cause::PasswordWanted,
            _ if self.mentions(&["Permission denied ("]) => Cause::KeyRefused,
            _ if self.key_accepted => Cause::AccountRefused,
            _ => Cause::Closed,
        }
    }

    /// Why we are giving up on a login that is still running.
    pub fn cause_of_silence(&self) -> Cause {
        if matches!(self.stage, Stage::Connecting | Stage::Connected) { Cause::TimedOut } else { Cause::Silent }
    }

    /// `failure` is the cause as seen at the server that the login had come to.
    pub fn into_login(self, name: &str, millis: u64, failure: Option<Cause>) -> Login {
        let at_fault = match failure {
            None | Some(Cause::NotTried) => None,
            Some(Cause::ForwardingRefused) => self.jumps.get(self.jumps_ahead),
            // An ssh that uses the jump host's master says nothing while that dials the next host.
            Some(Cause::Silent | Cause::TimedOut) if self.stage == Stage::Started => None,
            // Keys come after the greeting, so these are from an ssh inside the proxy.
            Some(Cause::HostKeyUnknown | Cause::HostKeyChanged | Cause::KeyRefused | Cause::PasswordWanted)
                if self.stage < Stage::Greeted && self.jumps_ahead == 0 =>
            {
                self.jumps.first()
            }
            Some(_) => self.jump_host(),
        };
        let at_fault = at_fault.cloned();
        let mut login =
            Login { name: name.to_owned(), millis, stage: self.stage, address: self.address, ..Login::default() };
        if let Some(cause) = failure {
            login.fail(cause, self.said.into());
        }
        let Some(host) = at_fault else { return login };
        let mut behind = Login { name: std::mem::replace(&mut login.name, host.name.clone()), ..Login::default() };
        behind.fail(Cause::JumpHost, vec![format!("the jump host {} failed", host.name)]);
        Login { jump_failure: Some(Box::new(JumpFailure { host, login })), ..behind }
    }

    /// Of a login that has run to its end.
    pub fn conclude(mut self, name: &str, output: &Output) -> Login {
        output.stderr.lines().for_each(|line| self.hear(line.trim()));
        let failure = match output.ending {
            Ending::Exited(0) => None,
            Ending::NotStarted => Some(Cause::NoClient),
            Ending::TimedOut | Ending::Flooded => Some(self.cause_of_silence()),
            Ending::Exited(_) | Ending::Signalled => Some(self.cause_of_exit()),
        };
        self.into_login(name, output.millis, failure)
    }
}

/// From "Connecting to node2 [10.1.0.2] port 22.".
fn parse_address(line: &str) -> Option<SocketAddr> {
    let (address, port) = line.split_once('[')?.1.split_once("] port ")?;
    Some(SocketAddr::new(address.parse().ok()?, port.trim_end_matches('.').parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn heard(log: &str) -> Transcript {
        let mut transcript = Transcript::default();
        log.lines().for_each(|line| transcript.hear(line));
        transcript
    }

    #[test]
    fn tells_the_refusals_apart() {
        for (log, cause) in [
            ("u@a: Permission denied (publickey).", Cause::KeyRefused),
            ("u@a: Permission denied (publickey,password).", Cause::PasswordWanted),
            ("debug1: Server accepts key: id\nConnection closed by 192.0.2.1 port 22", Cause::AccountRefused),
            ("Access denied by pam_slurm_adopt: you have no active jobs on this node", Cause::AccountRefused),
            (
                "debug1: kex_exchange_identification: banner line 0: Not allowed at this time\n\
                 kex_exchange_identification: Connection closed by remote host",
                Cause::Penalised,
            ),
            ("Authenticated to a\ncurl: Connection refused", Cause::Closed),
            (
                "channel 0: open failed: connect failed: No route to host\nkex_exchange_identification: closed",
                Cause::NoRoute,
            ),
        ] {
            assert_eq!(heard(log).cause_of_exit(), cause, "{log}");
        }
    }

    #[test]
    fn only_an_unexplained_early_close_is_worth_another_try() {
        assert!(heard("kex_exchange_identification: read: Connection reset by peer").was_shed());
        assert!(!heard("connect failed: Connection refused\nkex_exchange_identification: closed").was_shed());
    }
}
