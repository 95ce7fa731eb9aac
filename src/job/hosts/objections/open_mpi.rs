//! Open MPI's grammar, `[user@]host [slots=N] [max_slots=N] [username=U] [port=N]`.
//!
//! Its lexer lets a word without a dot hold `:` and `,`, and passes over such words after the host.
//! That decides whether a stray count or host is fatal or merely lost.

use std::collections::HashSet;

use super::{Objections, separating_comma};
use crate::job::hosts::line::{Detail, Entry, Line, Meaning};

const RESERVED: [&str; 11] =
    ["slots", "slot", "count", "cpu", "max_slots", "username", "port", "rank", "boards", "sockets", "cores"];

#[derive(Default)]
pub struct Reader<'a> {
    named: HashSet<&'a str>,
}

impl<'a> Reader<'a> {
    pub fn object(&mut self, found: &mut Objections, line: &Line<'a>, entries: &[Entry<'a>]) {
        // A carriage return is harmless where a comment swallows it.
        match line.comment.filter(|comment| !comment.starts_with("/*")) {
            Some(comment) if line.ending.is_empty() => {
                found.rejects(line, comment, "rejects a last comment that no newline follows");
            }
            None if line.ending.starts_with('\r') => {
                found.rejects_ending(line, "rejects the invisible carriage return of Windows line ends");
            }
            _ => {}
        }
        let Some((first, others)) = entries.split_first() else { return };
        let joined_comma = separating_comma(line, entries).filter(|comma| {
            let up_to_name = line.content.trim_start().starts_with(',');
            let ends_word = comma.as_ptr() == first.word.as_bytes().as_ptr_range().end;
            up_to_name || (ends_word && !first.name.contains('.'))
        });
        if let Some(comma) = joined_comma {
            found.rejects(line, comma, "takes the comma for part of the name; write one host on each line");
        } else if let Some(dotted) = others.iter().find(|entry| entry.name.contains('.')) {
            found.rejects(line, dotted.word, "rejects a second host on a line");
        } else if let Some(second) = others.first() {
            found.misreads(line, second.word, "ignores every host on a line but the first");
        }
        host(found, line, first);
        let is_repeat = !self.named.insert(first.name);
        for detail in &first.details {
            if detail.is_setting() {
                setting(found, line, first, detail, is_repeat);
            } else {
                stray_word(found, line, first, detail);
            }
        }
    }
}

fn host(found: &mut Objections, line: &Line, entry: &Entry) {
    if entry.word.starts_with('"') {
        found.rejects(line, &entry.word[..1], "rejects quotes");
    }
    if let Some(user) = entry.user.filter(|user| user.contains('.')) {
        found.rejects(line, user, "takes a user name with a dot for the host; set `User` in ~/.ssh/config");
    }
    if entry.is_ipv6 && entry.word.contains(['[', '%', '.']) {
        found.rejects(line, entry.word, "reads an IPv6 address only without brackets, zone or dots");
    }
    if RESERVED.contains(&entry.word) {
        found.rejects(line, entry.name, "reserves this word; write the host's address or full name");
    }
}

fn stray_word(found: &mut Objections, line: &Line, entry: &Entry, detail: &Detail) {
    let cure = detail.slots().map_or("remove it".to_owned(), |slots| format!("write `slots={slots}`"));
    match detail.meaning {
        Meaning::Alias if detail.text.contains('.') => {
            found.rejects(line, detail.text, "rejects a name after the address; keep one of the two");
        }
        Meaning::Alias => {}
        _ if entry.is_ipv6 && entry.is_attached(detail) => {}
        _ if entry.is_attached(detail) && !entry.name.contains('.') => {
            found.rejects(line, detail.text, &format!("takes this for part of the name; {cure}"));
        }
        Meaning::AllCores => {}
        _ => found.misreads(line, detail.text, &format!("ignores this count; {cure}")),
    }
}

fn comma_after<'a>(line: &Line<'a>, word: &str) -> Option<&'a str> {
    line.content.matches(',').find(|comma| comma.as_ptr() == word.as_bytes().as_ptr_range().end)
}

fn setting(found: &mut Objections, line: &Line, entry: &Entry, detail: &Detail, is_repeat: bool) {
    match detail.meaning {
        Meaning::Binding | Meaning::InterfaceName => found.rejects(line, detail.key, "has no such setting"),
        Meaning::User(_) if detail.key.eq_ignore_ascii_case("user") => {
            found.rejects(line, detail.key, "has no such setting; write `username`");
        }
        _ if detail.key.contains(char::is_uppercase) => {
            found.rejects(line, detail.key, &format!("knows only `{}`, in lower case", detail.key.to_lowercase()));
        }
        Meaning::Slots(_) | Meaning::MaxSlots(_) if let Some(comma) = comma_after(line, detail.text) => {
            found.rejects(line, comma, "takes the comma for part of the count; remove it");
        }
        Meaning::Slots(_) if is_repeat => {
            found.rejects(line, detail.text, "rejects a count for a host that an earlier line names; merge the lines");
        }
        Meaning::MaxSlots(most) if entry.slots().is_some_and(|slots| slots > most) => {
            found.rejects(line, detail.text, "rejects a maximum below the slots");
        }
        Meaning::User(user) if user.contains('.') || user.bytes().all(|byte| byte.is_ascii_digit()) => {
            found.misreads(line, user, "drops this user name and logs in as you; set `User` in ~/.ssh/config");
        }
        _ => {}
    }
}
