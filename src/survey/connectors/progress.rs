//! A progress bar on stderr, shown only on a terminal.

use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

const CELLS: usize = 20;
const REDRAW: Duration = Duration::from_millis(100);

pub struct Progress {
    label: &'static str,
    total: usize,
    /// None where nothing is to be drawn.
    next_draw: Option<Instant>,
    drawn: bool,
}

impl Progress {
    pub fn new(label: &'static str, total: usize) -> Self {
        let wanted = std::io::stderr().is_terminal() && std::env::var("TERM").is_ok_and(|term| term != "dumb");
        Self { label, total, next_draw: wanted.then(|| Instant::now() + REDRAW), drawn: false }
    }

    /// For work whose size shows only as it goes on.
    pub fn show_of(&mut self, done: usize, total: usize) {
        self.total = total;
        self.show(done);
    }

    pub fn show(&mut self, done: usize) {
        if self.next_draw.is_some_and(|next| Instant::now() >= next) {
            let bar = "#".repeat((done * CELLS / self.total.max(1)).min(CELLS));
            let _ = write!(std::io::stderr(), "\r{} [{bar:CELLS$}] {done}/{}\x1b[K", self.label, self.total);
            (self.next_draw, self.drawn) = (Some(Instant::now() + REDRAW), true);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.drawn {
            let _ = write!(std::io::stderr(), "\r\x1b[K");
        }
    }
}
