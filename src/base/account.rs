//! A user's account. `getent` is asked, since a static binary cannot use the host's name services.

use std::time::Duration;

use super::process;

pub struct Account {
    pub name: String,
    pub uid: u32,
    pub gid: u32,
    pub home: String,
    pub shell: String,
}

impl Account {
    pub fn of(uid: u32, limit: Duration) -> Option<Self> {
        let entry = process::run(process::system_tool("getent").args(["passwd", &uid.to_string()]), limit, 1 << 16);
        let [name, _, _, gid, _, home, shell] = Vec::from_iter(entry.stdout.lines().next()?.split(':'))[..] else {
            return None;
        };
        Some(Self {
            name: name.to_owned(),
            uid,
            gid: gid.parse().ok()?,
            home: home.to_owned(),
            shell: shell.to_owned(),
        })
    }
}

/// Such as "ada", or "user 2000" if the account is not found in time.
pub fn user_name(uid: u32) -> String {
    Account::of(uid, Duration::from_millis(500)).map_or(format!("user {uid}"), |account| account.name)
}
