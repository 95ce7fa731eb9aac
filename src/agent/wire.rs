//! Lines between clustercheck and its agents. They survive a chatty shell, and srun, which sends its input to every
//! task and merges the tasks' output in pieces of at most 1024 bytes.

/// An agent named by `--agent` may be another build, but must speak this.
pub const PROTOCOL: &str = env!("CARGO_PKG_VERSION");
/// Starts every line from a node that is ours.
pub const MARK: &str = "@clustercheck@";

/// The tag of an agent that has its stream to itself.
pub const SOLE: &str = "-";

/// The longest question or answer.
pub const MAX_FRAME_BYTES: usize = 16 << 20;

const PIECE_BYTES: usize = 700;

#[derive(Debug, PartialEq, Eq)]
pub enum Message<'a> {
    /// The remote shell is running our command.
    Shell,
    /// It has no copy of the agent, and has somewhere to put one.
    Need,
    /// The agent is running, and gives its protocol.
    Ready(&'a [u8]),
    /// The agent could not start, or ended, and this is what the shell knows of it.
    Gone(&'a [u8]),
    Piece(&'a [u8]),
    LastPiece(&'a [u8]),
}

/// The sender's tag and message; none for a line that is not ours.
pub fn parse(line: &[u8]) -> Option<(&str, Message<'_>)> {
    let start = line.windows(MARK.len()).position(|window| window == MARK.as_bytes())?;
    let mut fields = line[start + MARK.len()..].strip_prefix(b" ")?.splitn(3, |&byte| byte == b' ');
    let tag = str::from_utf8(fields.next()?).ok()?;
    let (kind, rest) = (fields.next()?, fields.next().unwrap_or_default());
    let message = match kind.trim_ascii_end() {
        b"shell" => Message::Shell,
        b"need" => Message::Need,
        b"ready" => Message::Ready(rest.trim_ascii_end()),
        b"gone" => Message::Gone(rest),
        b"+" => Message::Piece(rest),
        b"=" => Message::LastPiece(rest),
        _ => return None,
    };
    Some((tag, message))
}

pub fn ready(tag: &str) -> Vec<u8> {
    format!("\n{MARK} {tag} ready {PROTOCOL}\n").into_bytes()
}

pub fn gone(tag: &str, reason: &str) -> Vec<u8> {
    format!("\n{MARK} {tag} gone {reason}\n").into_bytes()
}

/// `json` must hold no newline.
pub fn answer(tag: &str, json: &[u8]) -> Vec<u8> {
    let mut lines = Vec::with_capacity(json.len() * 9 / 8 + 64);
    let mut pieces = json.chunks(PIECE_BYTES).peekable();
    while let Some(piece) = pieces.next() {
        let kind = if pieces.peek().is_some() { '+' } else { '=' };
        lines.extend(format!("{MARK} {tag} {kind} ").bytes().chain(piece.iter().copied()).chain([b'\n']));
    }
    lines
}

pub fn question(tags: &[&str], json: &str) -> Vec<u8> {
    format!("{} {json}\n", tags.join(",")).into_bytes()
}

/// The question in `line`, if it is meant for the agent with this tag.
pub fn question_for<'a>(tag: &str, line: &'a str) -> Option<&'a str> {
    let (tags, json) = line.split_once(' ')?;
    tags.split(',').any(|other| other == tag).then_some(json)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn an_answer_survives_noise_before_each_line(json in "[^\n]{1,3000}", noise in "[a-z ]{0,20}") {
            let mut joined: Vec<u8> = Vec::new();
            for line in answer("node7", json.as_bytes()).split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
                prop_assert!(line.len() < 1024);
                let noisy = [noise.as_bytes(), line].concat();
                match parse(&noisy) {
                    Some(("node7", Message::Piece(piece) | Message::LastPiece(piece))) => joined.extend(piece),
                    other => prop_assert!(false, "{other:?}"),
                }
            }
            prop_assert_eq!(joined, json.as_bytes());
        }
    }

    #[test]
    fn a_question_reaches_only_the_agents_that_it_names() {
        let line = String::from_utf8(question(&["n1", "n10"], "{}")).unwrap();
        assert_eq!(["n1", "n10", "n"].map(|tag| question_for(tag, line.trim_end())), [Some("{}"), Some("{}"), None]);
    }
}
