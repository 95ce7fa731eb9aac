//! Reading YAML that people wrote: a mistake gets its file, its line and a suggestion.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Error, anyhow, ensure};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{DeserializeOwned, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::base::text;

const MAX_BYTES: u64 = 1 << 20;

/// A check or a configuration names programs to run, so it must not be open to every user.
pub fn read_trusted(path: &Path) -> anyhow::Result<String> {
    let (name, text) = (path.to_string_lossy(), text::read(path, MAX_BYTES)?);
    let is_open = path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o002 != 0);
    let mend = format!("chmod o-w {}", text::quote(&text::operand(&name)));
    ensure!(!is_open, "anyone may write to {name}, and it can name programs to run; type: {mend}");
    Ok(text)
}

pub trait FromText: Sized {
    fn from_text(text: &str) -> Result<Self, String>;
}

impl FromText for String {
    fn from_text(text: &str) -> Result<Self, String> {
        Ok(text.to_owned())
    }
}

impl FromText for Duration {
    fn from_text(text: &str) -> Result<Self, String> {
        let time =
            text.parse().map_or_else(|_| humantime::parse_duration(text).ok(), |it| Self::try_from_secs_f64(it).ok());
        let is_sane = |time: &Self| !time.is_zero() && time.as_secs() <= 366 * 24 * 3600;
        time.filter(is_sane).ok_or_else(|| "expected a time such as 30, 90s or 5m".to_owned())
    }
}

/// A scalar as it was written, so that `1.10` stays `1.10`, and what it means.
#[derive(Clone, Debug)]
pub struct Parsed<T> {
    pub text: String,
    pub value: T,
}

impl<T> Serialize for Parsed<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl<'de, T: FromText> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Only an error raised inside a visitor gets the scalar's own line.
        struct Scalar<T>(PhantomData<T>);
        impl<T: FromText> Visitor<'_> for Scalar<T> {
            type Value = Parsed<T>;

            fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str("one value")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Parsed<T>, E> {
                Ok(Parsed { text: text.to_owned(), value: T::from_text(text).map_err(E::custom)? })
            }
        }
        deserializer.deserialize_str(Scalar(PhantomData))
    }
}

impl<T> JsonSchema for Parsed<T> {
    fn schema_name() -> Cow<'static, str> {
        "Scalar".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "number", "boolean"]})
    }
}

/// For `deserialize_with`: one of an enum's lower-case names, typed in any case.
pub fn any_case<'de, D: Deserializer<'de>, T: DeserializeOwned>(deserializer: D) -> Result<Option<T>, D::Error> {
    struct Name<T>(T);
    impl<T: DeserializeOwned> FromText for Name<T> {
        fn from_text(text: &str) -> Result<Self, String> {
            let name = de::value::StringDeserializer::<de::value::Error>::new(text.trim().to_lowercase());
            T::deserialize(name).map(Self).map_err(|error| error.to_string())
        }
    }
    Ok(Option::<Parsed<Name<T>>>::deserialize(deserializer)?.map(|name| name.value.0))
}

/// One text, or a list of them.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Words(pub Vec<String>);

impl<'de> Deserialize<'de> for Words {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneOrMany;
        impl<'de> Visitor<'de> for OneOrMany {
            type Value = Words;

            fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str("a name or a list of names")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Words, E> {
                Ok(Words(vec![text.to_owned()]))
            }

            fn visit_u64<E: de::Error>(self, number: u64) -> Result<Words, E> {
                Ok(Words(vec![number.to_string()]))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Words, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(list)).map(Words)
            }
        }
        deserializer.deserialize_any(OneOrMany)
    }
}

impl JsonSchema for Words {
    fn schema_name() -> Cow<'static, str> {
        "Words".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "array"], "items": {"type": "string"}})
    }
}

pub fn located(file: &str, text: &str, error: &yaml_serde::Error) -> Error {
    let line = error.location().map_or(1, |place| place.line());
    let message = error.to_string();
    let message = message.split(" at line ").next().unwrap_or_default();
    let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    let written = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
    let hint = match &quoted[..] {
        [typed, known @ ..] if message.contains("unknown ") => text::suggestion(typed, known.iter().copied()),
        _ if text.contains(":\u{a0}") => "; a `:` is followed by a no-break space, so type a plain one".to_owned(),
        _ if message.contains("expected a boolean") => "; write `true` or `false`".to_owned(),
        _ if written.starts_with("```") => "; remove the lines of backticks".to_owned(),
        _ if written.trim_start_matches(' ').starts_with('\t') => "; indent with spaces, not tabs".to_owned(),
        _ if ["not allowed", "did not find", "cannot start", "escape"].iter().any(|it| message.contains(it)) => {
            "; check the indentation, and put a value that holds `: `, `[` or `\\` in single quotes".to_owned()
        }
        _ => String::new(),
    };
    // A good guess says more than the whole list of keys.
    let message = if hint.contains("mean") { message.split(", expected").next().unwrap_or_default() } else { message };
    anyhow!("{file}:{line}: {message}{hint}")
}

/// The first line, counted from 1 and not before `from`, that gives `key` a value; or else `from`.
pub fn line_of_key(text: &str, key: &str, from: usize) -> usize {
    let gives = |line: &str| line.split([' ', '{', ',']).any(|word| word.strip_suffix(':') == Some(key));
    let mut lines = (1..).zip(text.lines()).skip(from.saturating_sub(1));
    lines.find(|(_, line)| !line.trim_start().starts_with('#') && gives(line)).map_or(from, |(number, _)| number)
}
