//! A minimal ssh client on libssh2. It logs in OpenSSH's words, so that the transport reads both alike.

mod host_key;

use std::io::{ErrorKind, Read, Write};
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use rustix::event::{PollFd, PollFlags};
use ssh2::{BlockDirections, Channel, Session};

use self::host_key::KnownKeys;
use crate::base::process;

/// The transport gives up sooner; this bounds a client that is run by hand.
const PATIENCE: Duration = Duration::from_secs(120);
const IDENTITY_VARIABLE: &str = "CLUSTERCHECK_IDENTITY";
const STANDARD_IDENTITIES: [&str; 3] = ["id_ed25519", "id_ecdsa", "id_rsa"];

/// Runs `command` there on our own streams, and returns its exit status.
pub fn run(host: &str, port: u16, user: Option<&str>, command: &str) -> Result<u8> {
    let account = getent("passwd", &rustix::process::geteuid().as_raw().to_string());
    let field = |index: usize, variable: &str| {
        account.split(':').nth(index).filter(|it| !it.is_empty()).map(str::to_owned).or(std::env::var(variable).ok())
    };
    let user = user.map(str::to_owned).or(field(0, "USER")).context("cannot tell the user's name; set USER")?;
    let home = std::env::var("HOME").ok().or(field(5, "HOME")).filter(|home| home.starts_with('/'));
    let folder = PathBuf::from(home.context("cannot tell the home directory; set HOME")?).join(".ssh");

    let socket = connect(host, port)?;
    let mut session = Session::new()?;
    let known = KnownKeys::read(&session, &[folder.join("known_hosts"), "/etc/ssh/ssh_known_hosts".into()], host, port);
    known.prefer(&session)?;
    session.set_tcp_stream(socket.try_clone()?);
    session.set_timeout(PATIENCE.as_millis() as u32);
    session.handshake().map_err(|error| anyhow!("kex_exchange_identification: {}", error.message()))?;
    log("debug1: Remote protocol version 2.0");
    known.verify(&session)?;

    let named = std::env::var_os(IDENTITY_VARIABLE).filter(|it| !it.is_empty()).map(|path| vec![PathBuf::from(path)]);
    let standard = || STANDARD_IDENTITIES.iter().map(|name| folder.join(name)).filter(|it| it.exists()).collect();
    authenticate(&session, &user, host, &named.unwrap_or_else(standard))?;
    log(&format!("Authenticated to {host}"));

    let mut channel = session.channel_session()?;
    channel.exec(command)?;
    relay(&session, &socket, &mut channel)?;
    session.set_blocking(true);
    channel.wait_close()?;
    Ok(u8::try_from(channel.exit_status()?).unwrap_or(u8::MAX))
}

/// The transport closes our stderr once the agent runs, which is no error.
pub fn log(line: &str) {
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}

fn getent(database: &str, key: &str) -> String {
    process::run(process::system_tool("getent").args([database, "--", key]), PATIENCE, 64 << 10).stdout
}

fn connect(host: &str, port: u16) -> Result<TcpStream> {
    let listed = |database| -> Vec<IpAddr> {
        getent(database, host).lines().filter_map(|line| line.split_whitespace().next()?.parse().ok()).collect()
    };
    let found = || ["ahostsv4", "ahosts"].into_iter().map(listed).find(|it| !it.is_empty()).unwrap_or_default();
    let mut addresses = host.parse().map_or_else(|_| found(), |address| vec![address]);
    addresses.dedup();
    let mut failure = anyhow!("ssh: Could not resolve hostname {host}: Name or service not known");
    for address in addresses {
        log(&format!("debug1: Connecting to {host} [{address}] port {port}."));
        match TcpStream::connect_timeout(&SocketAddr::new(address, port), PATIENCE) {
            Ok(socket) => {
                log("debug1: Connection established.");
                socket.set_nodelay(true)?;
                return Ok(socket);
            }
            Err(error) => failure = anyhow!("ssh: connect to host {host} port {port}: {error}"),
        }
    }
    Err(failure)
}

fn authenticate(session: &Session, user: &str, host: &str, identities: &[PathBuf]) -> Result<()> {
    let methods = session.auth_methods(user).unwrap_or("publickey").to_owned();
    let by_agent = || -> Result<bool> {
        let mut agent = session.agent()?;
        agent.connect()?;
        agent.list_identities()?;
        Ok(agent.identities()?.iter().any(|identity| agent.userauth(user, identity).is_ok()))
    };
    let by_file = |path: &PathBuf| {
        // An empty passphrase keeps OpenSSL from prompting for one.
        let tried = session.userauth_pubkey_file(user, None, path, Some(""));
        tried.inspect_err(|error| log(&format!("{}: {}", path.display(), error.message()))).is_ok()
    };
    if session.authenticated() || by_agent().unwrap_or(false) || identities.iter().any(by_file) {
        return Ok(());
    }
    bail!("{user}@{host}: Permission denied ({methods}).")
}

/// None if it would have to wait.
fn unless_blocked<T>(result: std::io::Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        result => Ok(Some(result?)),
    }
}

/// Carries bytes both ways until the remote command ends.
fn relay(session: &Session, socket: &TcpStream, channel: &mut Channel) -> Result<()> {
    session.set_blocking(false);
    let (stdin, mut stdout) = (std::io::stdin(), std::io::stdout().lock());
    let (mut buffer, mut unsent) = (vec![0; 32 << 10], Vec::new());
    let (mut input_open, mut end_sent) = (true, false);
    loop {
        let mut progressed = false;
        if !unsent.is_empty() {
            let sent = unless_blocked(channel.write(&unsent))?.unwrap_or(0);
            unsent.drain(..sent);
            progressed = sent > 0;
        } else if !input_open && !end_sent {
            end_sent = unless_blocked(channel.send_eof().map_err(Into::into))?.is_some();
        }
        if let Some(length @ 1..) = unless_blocked(channel.stderr().read(&mut buffer))? {
            let _ = std::io::stderr().write_all(&buffer[..length]);
            progressed = true;
        }
        if let Some(length @ 1..) = unless_blocked(channel.read(&mut buffer))? {
            stdout.write_all(&buffer[..length]).and_then(|()| stdout.flush())?;
            progressed = true;
        }
        if !progressed && channel.eof() {
            return Ok(());
        }
        let is_sending = matches!(session.block_directions(), BlockDirections::Outbound | BlockDirections::Both);
        let mut fds =
            vec![PollFd::new(socket, if is_sending { PollFlags::IN | PollFlags::OUT } else { PollFlags::IN })];
        fds.extend((input_open && unsent.is_empty()).then(|| PollFd::new(&stdin, PollFlags::IN)));
        // Any call into libssh2 may take another's packet off the socket, so the wait is a short one.
        let wait = match (progressed, unsent.is_empty()) {
            (true, _) => 0,
            (false, false) => 2,
            (false, true) => 100,
        };
        process::poll(&mut fds, Duration::from_millis(wait));
        if fds.get(1).is_some_and(|fd| !fd.revents().is_empty()) {
            let length = rustix::io::read(&stdin, &mut buffer[..])?;
            unsent.extend(&buffer[..length]);
            input_open = length > 0;
        }
    }
}
