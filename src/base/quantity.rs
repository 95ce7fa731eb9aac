//! Numbers with units.

use crate::base::yaml::FromText;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Plain,
    Percent,
    Bytes,
    Seconds,
    BitsPerSecond,
}

#[derive(Clone, Copy, Debug)]
pub struct Quantity {
    written: f64,
    /// What its unit is worth in the kind's own.
    scale: f64,
    kind: Kind,
}

fn unit(name: &str) -> Option<(Kind, f64)> {
    let power = |prefix: &str| ["", "k", "m", "g", "t", "p"].iter().position(|it| prefix.eq_ignore_ascii_case(it));
    let scale = |base: f64, prefix: &str| Some(base.powi(power(prefix)? as i32));
    let seconds = [("us", 1e-6), ("µs", 1e-6), ("ms", 1e-3), ("s", 1.0), ("min", 60.0), ("h", 3600.0), ("d", 86400.0)];
    if let Some(&(_, scale)) = seconds.iter().find(|(known, _)| *known == name) {
        return Some((Kind::Seconds, scale));
    }
    if let Some(amount) = name.strip_suffix("/s").or_else(|| name.strip_suffix("/sec")) {
        let bits = amount.strip_suffix("bit").or_else(|| amount.strip_suffix('b')).and_then(|it| scale(1e3, it));
        let bytes = || unit(amount).filter(|(kind, _)| *kind == Kind::Bytes).map(|(_, scale)| scale * 8.0);
        return Some((Kind::BitsPerSecond, bits.or_else(bytes)?));
    }
    match name.to_lowercase().as_str() {
        "" => Some((Kind::Plain, 1.0)),
        "%" => Some((Kind::Percent, 1.0)),
        // The kernel's kB is 1024 bytes.
        "kb" => Some((Kind::Bytes, 1024.0)),
        // Minutes or mebibytes.
        _ if name == "m" => None,
        name => match (name.strip_suffix("ib"), name.strip_suffix('b')) {
            (Some(prefix), _) => scale(1024.0, prefix),
            (None, Some(prefix)) => scale(1000.0, prefix),
            (None, None) => scale(1024.0, name),
        }
        .map(|scale| (Kind::Bytes, scale)),
    }
}

/// The number at the start, and the rest.
fn split(text: &str) -> Option<(f64, &str)> {
    let text = text.trim();
    let run = text.find(|c: char| !c.is_ascii_digit() && !"+-.eE".contains(c)).unwrap_or(text.len());
    let (number, rest) = text.split_at(text[..run].trim_end_matches(['e', 'E']).len());
    // `1,500` and `0x1f` are not 1 and 0.
    let goes_on = rest.strip_prefix([',', 'x', ':']).is_some_and(|it| it.starts_with(|c: char| c.is_ascii_hexdigit()));
    Some((number.parse().ok().filter(|it: &f64| it.is_finite() && !goes_on)?, rest.trim_start()))
}

impl FromText for Quantity {
    fn from_text(text: &str) -> Result<Self, String> {
        let read = split(text).and_then(|(written, rest)| Some((written, unit(rest)?)));
        let (written, (kind, scale)) =
            read.ok_or_else(|| format!("`{text}` is not a number such as 8, 5%, 10GiB, 250ms or 100Gb/s"))?;
        Ok(Self { written, scale, kind })
    }
}

impl Quantity {
    /// The number that a host's text starts with. A word after it that is no unit is ignored.
    pub fn read(text: &str) -> Option<Self> {
        let (written, rest) = split(text)?;
        let (kind, scale) = unit(rest.split([' ', ',', ')']).next()?).unwrap_or((Kind::Plain, 1.0));
        Some(Self { written, scale, kind })
    }

    /// In bytes, seconds or bits a second.
    pub fn value(self) -> f64 {
        self.written * self.scale
    }

    pub fn fraction(self) -> Option<f64> {
        (self.kind == Kind::Percent).then_some(self.written / 100.0)
    }

    pub fn exceeds(self, other: Self) -> bool {
        self.kind == other.kind && self.value() > other.value()
    }

    /// A host's text, such as `12 GiB (40%)`, as a number to compare with this one's `value`.
    pub fn measure(self, text: &str) -> Option<f64> {
        let first = Self::read(text)?;
        if self.kind == Kind::Plain {
            return Some(first.written);
        }
        let alike = text.split('(').filter_map(Self::read).find(|it| it.kind == self.kind);
        alike.or(Some(first).filter(|it| it.kind == Kind::Plain)).map(Self::value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reading_is_measured_in_the_kind_of_its_bound() {
        for (bound, text, measured) in [
            ("1GiB", "2048 kB", Some(2097152.0)),
            ("1 GB", "1500", Some(1500.0)),
            ("5%", "12 GiB (40%)", Some(40.0)),
            ("10G", "1 KiB (40%)", Some(1024.0)),
            ("100Gb/s", "56 Gb/sec (4X FDR)", Some(56e9)),
            ("1Gbit/s", "10 MB/s", Some(8e7)),
            ("1s", "250ms", Some(0.25)),
            ("80", "75 degrees", Some(75.0)),
            ("80", "1.5e3", Some(1500.0)),
            ("80", "1,500", None),
            ("80", "5.14.0", None),
            ("1s", "4 GiB", None),
            ("80", "hot", None),
        ] {
            assert_eq!(Quantity::from_text(bound).unwrap().measure(text), measured, "{bound} {text}");
        }
        assert!(Quantity::from_text("10 gigs").is_err() && Quantity::from_text("5m").is_err());
    }
}
