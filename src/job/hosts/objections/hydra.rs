//! Hydra's grammar, `host[:n] [user=U] [binding=B]`, which Intel MPI shares but for details.

use super::{Objections, separating_comma};
use crate::job::hosts::Dialect;
use crate::job::hosts::line::{Detail, Entry, Line, Meaning};

pub fn object(found: &mut Objections, line: &Line, entries: &[Entry], dialect: Dialect) {
    match line.comment {
        Some(comment) if comment.starts_with('/') => found.rejects(line, &comment[..2], "knows only `#` comments"),
        Some(comment) if dialect == Dialect::Hydra43 && !entries.is_empty() => {
            found.rejects(line, comment, "from 4.3 on rejects a comment after a host; give it a line of its own");
        }
        _ => {}
    }
    let comma = separating_comma(line, entries);
    if let Some(comma) = comma {
        found.rejects(line, comma, "does not split at commas; write one host on each line");
    } else if let Some(second) = entries.get(1) {
        found.rejects(line, second.word, "rejects a second host on a line");
    }
    for entry in entries {
        if entry.is_ipv6 {
            found.rejects(line, entry.name, "cuts an IPv6 address at its first colon; write a name");
        }
        if entry.word.starts_with('"') && matches!(dialect, Dialect::Hydra | Dialect::Hydra43) {
            found.rejects(line, &entry.word[..1], "takes the quotes for part of the name");
        }
        for detail in &entry.details {
            if let Some(deed) = rejection(entry, detail, dialect) {
                found.rejects(line, detail.text, &deed);
            } else if detail.meaning == Meaning::AllCores {
                found.misreads(line, detail.text, "reads this count as 0");
            }
        }
    }
}

fn rejection(entry: &Entry, detail: &Detail, dialect: Dialect) -> Option<String> {
    let is_spaced = detail.text.contains(char::is_whitespace);
    let is_exactly = |key: &str| detail.key == key && !is_spaced;
    Some(match detail.meaning {
        Meaning::Slots(_) | Meaning::AllCores if entry.is_attached(detail) && !is_spaced => return None,
        Meaning::Slots(slots) => format!("rejects this; write `{}:{slots}`", entry.name),
        Meaning::User(_) if is_exactly("user") => return None,
        Meaning::User(user) => format!("rejects this; write `user={user}`"),
        Meaning::Binding if dialect == Dialect::Intel => "from 2019 on rejects `binding=`".to_owned(),
        Meaning::Binding if is_exactly("binding") => return None,
        Meaning::Binding => "rejects this; write `binding=` in lower case, without spaces".to_owned(),
        Meaning::Port(_) => "rejects `port=`; set `Port` in ~/.ssh/config".to_owned(),
        Meaning::Alias => "rejects a name after the address; keep one of the two".to_owned(),
        Meaning::AllCores | Meaning::MaxSlots(_) | Meaning::InterfaceName => "rejects this; remove it".to_owned(),
    })
}
