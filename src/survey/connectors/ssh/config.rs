//! ssh's configuration for a host, as `ssh -G` prints it.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener};
use std::path::Path;

use crate::base::process::Output;
use crate::facts::SshOption;

/// A socket's path holds 107 bytes, and a master first binds to a name that is 17 longer.
const MAX_CONTROL_PATH_LENGTH: usize = 90;

/// Empty if ssh did not answer; the login then shows why.
#[derive(Default)]
pub struct Config {
    lines: Vec<(String, String)>,
}

impl Config {
    pub fn read(output: &Output) -> Self {
        let lines = output.stdout.lines().filter_map(|line| line.split_once(' '));
        Self { lines: lines.map(|(keyword, value)| (keyword.to_owned(), value.to_owned())).collect() }
    }

    pub fn is_from_openssh(&self) -> bool {
        self.all("batchmode").next().is_some()
    }

    fn all(&self, keyword: &'static str) -> impl Iterator<Item = &str> {
        self.lines.iter().filter(move |(it, _)| it == keyword).map(|(_, value)| value.as_str())
    }

    /// None if it is off, or this release does not know it.
    pub fn get(&self, keyword: &'static str) -> Option<&str> {
        self.all(keyword).next().filter(|value| !["no", "false", "default"].contains(value))
    }

    /// What a login from this machine would have to bind, on pain of failure.
    pub fn demands(&self) -> Vec<SshOption> {
        let forwards = self.all("localforward").chain(self.all("dynamicforward"));
        let forwards = forwards.filter(|_| self.get("exitonforwardfailure").is_some()).filter_map(|forward| {
            let listen = forward.split(' ').next()?;
            let (address, port) = listen.rsplit_once(':').unwrap_or(("", listen));
            let port = port.parse().ok()?;
            let addresses: Vec<IpAddr> = match address.trim_matches(['[', ']']).parse() {
                Ok(address) => vec![address],
                Err(_) => vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()],
            };
            // ssh is content with one of them.
            let is_free = addresses.into_iter().any(|address| TcpListener::bind((address, port)).is_ok());
            Some(SshOption::Forward { listen: listen.to_owned(), is_free })
        });
        // Old releases print the path with its tokens.
        let socket = self.get("controlmaster").and(self.get("controlpath")).filter(|path| path.starts_with('/'));
        let socket = socket.and_then(|path| {
            let directory = path.rsplit_once('/').map(|(it, _)| it).filter(|it| !it.is_empty() && !it.contains('%'))?;
            match Path::new(directory).exists() {
                false => Some(SshOption::ControlDirectoryMissing(directory.to_owned())),
                true => (path.len() > MAX_CONTROL_PATH_LENGTH).then_some(SshOption::ControlPathTooLong),
            }
        });
        forwards.chain(socket).collect()
    }
}
