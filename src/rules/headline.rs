//! A finding's summary. It knows where it names hosts, so that it can be said again of fewer.

use std::fmt;
use std::ops::{Deref, Range};

use serde::{Deserialize, Serialize};

use crate::base::text::shorten;
use crate::job::hosts::fold;

/// Like `format!`, for a headline in which `{hosts}` stands for the first argument.
macro_rules! naming {
    ($hosts:expr, $text:literal $(, $value:expr)* $(,)?) => {
        match AsRef::<str>::as_ref(&$hosts) {
            hosts => $crate::rules::headline::Headline::naming(hosts, format_args!($text, $($value,)* hosts = hosts)),
        }
    };
}

pub(super) use naming;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Headline {
    text: String,
    /// These parts of the text are lists of hosts.
    #[serde(skip)]
    lists: Vec<Range<usize>>,
    #[serde(skip)]
    claim_start: usize,
}

/// The hosts as a headline names them.
pub fn names(hosts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    shorten(&fold(hosts), 200)
}

struct Writer<'a> {
    hosts: &'a str,
    headline: Headline,
}

impl fmt::Write for Writer<'_> {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        let Headline { text, lists, .. } = &mut self.headline;
        // The list is known by its address, since a path or another value may read the same.
        if std::ptr::eq(piece, self.hosts) {
            lists.push(text.len()..text.len() + piece.len());
        }
        text.push_str(piece);
        Ok(())
    }
}

impl Headline {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub(super) fn naming(hosts: &str, words: fmt::Arguments) -> Self {
        let mut writer = Writer { hosts, headline: Self::default() };
        fmt::write(&mut writer, words).expect("writing to a string cannot fail");
        writer.headline
    }

    pub(super) fn then(mut self, more: impl Into<Self>) -> Self {
        let (more, start) = (more.into(), self.text.len());
        self.lists.extend(more.lists.iter().map(|list| start + list.start..start + list.end));
        self.text.push_str(&more.text);
        self
    }

    /// `hedge` goes in front, and says how sure the claim is.
    pub(super) fn hedged(self, hedge: &str) -> Self {
        Self { claim_start: hedge.len(), ..Self::from(hedge).then(self) }
    }

    /// The text without its hedge.
    pub fn claim(&self) -> &str {
        &self.text[self.claim_start..]
    }

    /// A list of other hosts than `all`, such as the victims, stays as it is.
    pub(super) fn narrowed(&self, all: &[String], rest: &[String]) -> Self {
        let (all, rest) = (names(all), names(rest));
        let (mut narrowed, mut done) = (Self::default(), 0);
        for list in &self.lists {
            let named = &self.text[list.clone()];
            let hosts = if named == all { &rest } else { named };
            narrowed = narrowed.then(naming!(hosts, "{}{hosts}", &self.text[done..list.start]));
            done = list.end;
        }
        Self { claim_start: self.claim_start, ..narrowed.then(&self.text[done..]) }
    }
}

impl<T: Into<String>> From<T> for Headline {
    fn from(text: T) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

impl Deref for Headline {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl fmt::Display for Headline {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&self.text)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_findings_own_hosts_are_narrowed() {
        let all = ["n1", "n2", "n3"].map(String::from);
        let path = "/data/n[1-3]".to_owned();
        let headline = naming!("n[1-3]", "{path} is lost on {hosts}").then(naming!("n9", ", says {hosts}"));
        let narrowed = headline.narrowed(&all, &all[1..]).narrowed(&all[1..], &all[2..]);
        assert_eq!(&*narrowed, "/data/n[1-3] is lost on n3, says n9");
    }
}
