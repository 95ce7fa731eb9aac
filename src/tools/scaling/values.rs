//! Numbers and times as people type them, and the evidence in a column that settles the ambiguous ones.

use anyhow::{Context, Result, bail, ensure};

use super::MAX_RANKS;

const MINUTE: f64 = 60.0;
const HOUR: f64 = 3600.0;
const DAY: f64 = 86400.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum DecimalMark {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

impl DecimalMark {
    const BOTH: [Self; 2] = [Self::Point, Self::Comma];

    fn read(self, text: &str) -> Option<f64> {
        let (mark, grouping) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
        let groups: Vec<_> = whole.split(|c: char| c == grouping || is_thin_grouping(c)).collect();
        if let [first, others @ ..] = &groups[..]
            && let [middle @ .., last] = others
        {
            // Lakhs and crores come in twos.
            let is_grouped = (1..=3).contains(&first.len()) && middle.iter().all(|group| matches!(group.len(), 2 | 3));
            if !is_grouped || last.len() != 3 || first.starts_with('0') {
                return None;
            }
        }
        format!("{}.{fraction}e{exponent}", groups.concat()).parse().ok()
    }
}

fn is_thin_grouping(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\'' | '’')
}

/// The seconds in a unit of time.
pub fn unit(word: &str) -> Option<f64> {
    Some(match word {
        "ns" | "nanoseconds" => 1e-9,
        "us" | "µs" | "μs" | "usec" | "microseconds" => 1e-6,
        "ms" | "msec" | "millis" | "milliseconds" => 1e-3,
        "s" | "ss" | "sec" | "secs" | "second" | "seconds" => 1.0,
        "m" | "mm" | "min" | "mins" | "minute" | "minutes" => MINUTE,
        "h" | "hh" | "hr" | "hrs" | "hour" | "hours" => HOUR,
        "d" | "day" | "days" => DAY,
        _ => return None,
    })
}

/// `1h 30,5 min` as its numbers, each with the letters after it.
fn amounts(mut rest: &str) -> Vec<(&str, &str)> {
    let mut amounts = Vec::new();
    while !rest.is_empty() {
        let is_unit = |&(_, c): &(usize, char)| c.is_alphabetic() && !matches!(c, 'e' | 'E');
        let (number, after) = rest.split_at(rest.char_indices().find(is_unit).map_or(rest.len(), |(at, _)| at));
        let (letters, after) = after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
        amounts.push((number.trim(), letters));
        rest = after.trim_start();
    }
    amounts
}

/// How one file writes its numbers and times.
pub struct Notation {
    mark: Option<DecimalMark>,
    /// From the header.
    unit: Option<f64>,
    has_units: bool,
    /// Some time shows that the last part of a clock reading is seconds.
    clocks_end_in_seconds: bool,
}

impl Notation {
    pub fn of(times: &[&str], unit: Option<f64>, semicolons: bool, mark: Option<DecimalMark>) -> Self {
        let (clocks, others): (Vec<&str>, Vec<&str>) = times.iter().partition(|time| time.contains(':'));
        let amounts: Vec<_> = others.into_iter().flat_map(amounts).collect();
        let numbers: Vec<_> = amounts.iter().map(|&(number, _)| number).collect();
        Self {
            mark: mark.or_else(|| evident_mark(&numbers, semicolons)),
            unit,
            has_units: !clocks.is_empty() || amounts.iter().any(|(_, letters)| !letters.is_empty()),
            clocks_end_in_seconds: clocks.iter().any(|time| time.matches(':').count() > 1 || time.contains(['.', ','])),
        }
    }

    /// The one reading of `text` that is `plausible`.
    fn number(&self, text: &str, plausible: fn(f64) -> bool) -> Result<Option<f64>> {
        let marks = DecimalMark::BOTH.into_iter().filter(|&mark| self.mark.is_none_or(|known| known == mark));
        match marks.filter_map(|mark| mark.read(text)).filter(|&number| plausible(number)).collect::<Vec<_>>()[..] {
            [point, comma] if point != comma => {
                bail!("is ambiguous: give `--decimal point` if it means {point}, or `--decimal comma` if {comma}")
            }
            [number, ..] => Ok(Some(number)),
            [] => Ok(None),
        }
    }

    pub fn ranks(&self, text: &str) -> Result<u64> {
        let ranks = self.number(text, |ranks| ranks.fract() == 0.0 && (1.0..=MAX_RANKS as f64).contains(&ranks))?;
        Ok(ranks.with_context(|| format!("is not a rank count, a whole number from 1 to {MAX_RANKS}"))? as u64)
    }

    pub fn seconds(&self, text: &str) -> Result<f64> {
        let seconds = if text.contains(':') { self.clock(text)? } else { self.sum_of_amounts(text)? };
        let seconds = seconds.context("is not a time, such as `90.5`, `10 h`, `1m30s` or `1:30:00`")?;
        ensure!((1e-9..1e12).contains(&seconds), "is not a time that a run can take");
        Ok(seconds)
    }

    fn sum_of_amounts(&self, text: &str) -> Result<Option<f64>> {
        let amounts = amounts(text);
        let mut seconds = 0.0;
        for &(digits, letters) in &amounts {
            let Some(number) = self.number(digits, f64::is_finite)? else {
                let is_number = DecimalMark::BOTH.iter().any(|mark| mark.read(digits).is_some());
                ensure!(!is_number, "does not have the decimal mark of the other times");
                return Ok(None);
            };
            let unit = if letters.is_empty() {
                let is_clear = amounts.len() == 1 && (self.unit.is_some() || !self.has_units);
                ensure!(is_clear, "lacks a unit, where other times have one");
                self.unit.or(Some(1.0))
            } else {
                unit(&letters.to_lowercase())
            };
            let Some(unit) = unit else { return Ok(None) };
            seconds += number * unit;
        }
        Ok(Some(seconds))
    }

    /// `1:30:00`, `2-01:30:00` as Slurm writes it, or `1:30.5`.
    fn clock(&self, text: &str) -> Result<Option<f64>> {
        let (days, clock) = text.split_once('-').unwrap_or(("0", text));
        let parts: Option<Vec<f64>> = clock.split(':').map(|part| part.replace(',', ".").parse().ok()).collect();
        let (Ok(days), Some(parts)) = (days.parse::<u16>(), parts) else { return Ok(None) };
        if parts[1..].iter().any(|part| !(0.0..MINUTE).contains(part)) {
            return Ok(None);
        }
        let seconds = match parts[..] {
            [hours, minutes, seconds] => hours * HOUR + minutes * MINUTE + seconds,
            [hours, minutes] if text.contains('-') => hours * HOUR + minutes * MINUTE,
            [hours, minutes] if self.unit == Some(HOUR) && !self.clocks_end_in_seconds => {
                hours * HOUR + minutes * MINUTE
            }
            [minutes, seconds] if self.unit.is_some() || self.clocks_end_in_seconds => minutes * MINUTE + seconds,
            [_, _] => bail!("is ambiguous: write hours, minutes and seconds, or name the column `h:mm` or `mm:ss`"),
            _ => return Ok(None),
        };
        Ok(Some(f64::from(days) * DAY + seconds))
    }
}

/// The mark that some number allows alone, or else the one that goes with the file's separator.
fn evident_mark(numbers: &[&str], semicolons: bool) -> Option<DecimalMark> {
    let only_mark = |number: &&str| match DecimalMark::BOTH.map(|mark| mark.read(number)) {
        [Some(_), None] => Some(DecimalMark::Point),
        [None, Some(_)] => Some(DecimalMark::Comma),
        _ => None,
    };
    numbers.iter().find_map(only_mark).or_else(|| {
        // Beside a plain 987, 1.234 may well be the next thousand.
        let has_hundreds = numbers.iter().any(|number| number.len() == 3 && number.parse::<u16>().is_ok());
        let (usual, other) = if semicolons { (DecimalMark::Comma, '.') } else { (DecimalMark::Point, ',') };
        let any_holds = |marks: &[char]| numbers.iter().any(|number| number.contains(marks));
        (!has_hundreds && any_holds(&['.', ',']) && !any_holds(&[other])).then_some(usual)
    })
}
