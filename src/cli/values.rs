//! Values that the options of several commands take.

use std::time::Duration;

use crate::base::text::suggestion;
use crate::job::Severity;
use crate::rules::Code;

use crate::base::yaml::FromText;

/// Seconds, or a time with its unit such as `90s` or `5m`.
pub fn duration(text: &str) -> Result<Duration, String> {
    Duration::from_text(text)
}

/// `50%`, `50` or `0.5`, as a fraction.
pub fn share(text: &str) -> Result<f64, &'static str> {
    let text = text.trim();
    let share = match text.trim_end_matches('%').trim().replace(',', ".").parse::<f64>() {
        Ok(percent) if text.ends_with('%') || percent > 1.0 => Some(percent / 100.0),
        Ok(1.0) => return Err("write 1% or 100%"),
        fraction => fraction.ok(),
    };
    share.filter(|it| (0.0..=1.0).contains(it)).ok_or("write a share up to 100%, such as 50% or 0.5")
}

/// `CODE=SEVERITY`.
pub fn severity(text: &str) -> Result<(Code, Severity), String> {
    let (name, level) = text.split_once('=').ok_or("write a code, `=`, and error, warning or note")?;
    let hint = || suggestion(name, Code::ALL.iter().map(|code| code.as_str()));
    let code = Code::named(name.trim()).ok_or_else(|| format!("there is no built-in code `{name}`{}", hint()))?;
    let mut all = [Severity::Error, Severity::Warning, Severity::Note].into_iter();
    let severity = all.find(|it| it.name().eq_ignore_ascii_case(level.trim()));
    Ok((code, severity.ok_or_else(|| format!("`{level}` is not error, warning or note"))?))
}
