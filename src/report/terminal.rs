//! Colours and width. Renderers always write colour codes; `print` strips them where they are not wanted.

use std::io::{ErrorKind, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default().bold();
pub const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
pub const GREEN: Style = AnsiColor::Green.on_default().bold();
pub const CYAN: Style = AnsiColor::Cyan.on_default().bold();

static HAS_NO_READER: AtomicBool = AtomicBool::new(false);

/// False if the reader of stdout left before all was printed.
pub fn has_reader() -> bool {
    !HAS_NO_READER.load(Ordering::Relaxed)
}

/// The terminal's columns; none for a pipe or a file, where lines are left whole.
pub fn width() -> Option<usize> {
    let columns = rustix::termios::tcgetwinsize(std::io::stdout()).ok()?.ws_col;
    (columns > 0).then(|| usize::from(columns).max(40))
}

/// Writes to stdout, honouring `NO_COLOR`. A reader that has left, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    write_out(anstream::stdout().lock(), text)
}

/// For a command that a shell will run, from which no byte may be dropped.
pub fn print_unfiltered(text: &str) -> Result<()> {
    write_out(std::io::stdout().lock(), text)
}

fn write_out(mut stdout: impl Write, text: &str) -> Result<()> {
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {
            HAS_NO_READER.store(true, Ordering::Relaxed);
            Ok(())
        }
        written => written.context("cannot write to stdout"),
    }
}

/// Writes to stderr; there is nowhere to report a failure.
pub fn eprint(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

pub fn eprint_error(reason: &str) {
    eprint(&format!("{RED}error:{RED:#} {}\n", crate::base::text::printable(reason)));
}

/// JSON in which no character can steer a terminal.
pub fn json(value: &impl serde::Serialize) -> String {
    let json = serde_json::to_string_pretty(value).expect("our types have string keys");
    let mut escaped = String::with_capacity(json.len() + 1);
    for c in json.chars() {
        if c.is_control() && c != '\n' { escaped += &format!("\\u{:04x}", u32::from(c)) } else { escaped.push(c) }
    }
    escaped + "\n"
}
