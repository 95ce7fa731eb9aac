//! A command line of ssh, taken apart as ssh would.

const TAKE_A_VALUE: &str = "BbcDEeFIiJLlmOoPpQRSWw";

#[derive(Clone, Debug, Default)]
pub struct Arguments {
    /// ssh itself, after any wrapper such as `env`.
    pub program: Vec<String>,
    pub options: Vec<(char, Option<String>)>,
    /// The destination and the remote command, if they were given.
    pub operands: Vec<String>,
}

impl Arguments {
    /// None if no word is `ssh`, and the program is not named after it.
    pub fn parse(words: &[String]) -> Option<Self> {
        let is_named_after_it = file_name(words.first()?).contains("ssh");
        let ssh = words.iter().position(|word| file_name(word) == "ssh").or(is_named_after_it.then_some(0))?;
        let mut parsed = Self { program: words[..=ssh].to_vec(), ..Self::default() };
        let mut rest = words[ssh + 1..].iter().cloned();
        while let Some(word) = rest.next() {
            let Some(letters) = word.strip_prefix('-').filter(|it| it.starts_with(char::is_alphanumeric)) else {
                // Options may follow the destination, but not the command.
                let is_last = word.starts_with('-') || !parsed.operands.is_empty();
                parsed.operands.push(word);
                if is_last {
                    break;
                }
                continue;
            };
            for (at, letter) in letters.char_indices() {
                if TAKE_A_VALUE.contains(letter) {
                    let joined = Some(letters[at + 1..].to_owned()).filter(|it| !it.is_empty());
                    parsed.options.push((letter, joined.or_else(|| rest.next())));
                    break;
                }
                parsed.options.push((letter, None));
            }
        }
        parsed.operands.extend(rest);
        Some(parsed)
    }

    /// Otherwise its name proves nothing: it may be `gsissh`, or a script that takes no option.
    pub fn is_plain_ssh(&self) -> bool {
        self.program.last().is_some_and(|it| file_name(it) == "ssh")
    }

    pub fn is_given_password(&self) -> bool {
        self.program.iter().any(|it| file_name(it) == "sshpass")
    }

    pub fn has(&self, letter: char) -> bool {
        self.options.iter().any(|(it, _)| *it == letter)
    }

    pub fn value(&self, letter: char) -> Option<&str> {
        self.options.iter().find(|(it, _)| *it == letter)?.1.as_deref()
    }

    pub fn without(&self, letters: &str) -> Self {
        let mut rest = self.clone();
        rest.options.retain(|(letter, _)| !letters.contains(*letter));
        rest
    }

    /// `first` goes before the other options, because ssh keeps the first value of each `-o`.
    pub fn words(&self, first: impl IntoIterator<Item = String>) -> Vec<String> {
        let options =
            self.options.iter().flat_map(|(letter, value)| [format!("-{letter}")].into_iter().chain(value.clone()));
        self.program.iter().cloned().chain(first).chain(options).chain(self.operands.iter().cloned()).collect()
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The words of shell text, each still as it was written, so that joining them changes nothing.
pub fn shell_words(text: &str) -> Vec<String> {
    let (mut quote, mut depth, mut is_escaped) = (None, 0, false);
    let ends_word = |c: char| {
        match c {
            _ if std::mem::take(&mut is_escaped) => return false,
            '\\' if quote != Some('\'') => is_escaped = true,
            _ if quote == Some(c) => quote = None,
            _ if quote.is_some() => {}
            '\'' | '"' | '`' => quote = Some(c),
            '(' => depth += 1,
            ')' => depth -= 1,
            _ => return c.is_whitespace() && depth == 0,
        }
        false
    };
    text.split(ends_word).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drops_an_option_wherever_it_stands_and_nothing_else() {
        for (line, rest) in [
            ("ssh -qMnp22 -l -M", "ssh -p 22 -l -M"),
            ("env A=1 /bin/ssh -M -oX=y", "env A=1 /bin/ssh -o X=y"),
            ("ssh gw -q -W $(echo %h | cut -c 2-):%p", "ssh -W $(echo %h | cut -c 2-):%p gw"),
            ("ssh -i 'a  b' gw nc -q 0 %h %p", "ssh -i 'a  b' gw nc -q 0 %h %p"),
        ] {
            assert_eq!(Arguments::parse(&shell_words(line)).unwrap().without("qMn").words([]).join(" "), rest);
        }
        assert!(Arguments::parse(&shell_words("rsh -n")).is_none());
    }
}
