//! Lists of numbers as the kernel, Slurm and rankfiles write them: `0-3,8`.

/// More than any machine has.
const MAX_CPUS: u32 = 1 << 16;

pub fn parse(list: &str) -> Option<Vec<u32>> {
    let mut numbers = Vec::new();
    for item in list.trim().split(',') {
        let (first, last) = range(item).filter(|&(_, last)| last < MAX_CPUS)?;
        numbers.extend(first..=last);
    }
    Some(numbers)
}

/// `3` or `0-3`.
pub fn range(text: &str) -> Option<(u32, u32)> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    first.parse().ok().zip(last.parse().ok()).filter(|(first, last)| first <= last)
}

pub fn fold(numbers: impl IntoIterator<Item = u32>) -> String {
    let mut runs: Vec<(u32, u32)> = Vec::new();
    for number in numbers {
        match runs.last_mut() {
            Some((_, last)) if last.checked_add(1) == Some(number) => *last = number,
            _ => runs.push((number, number)),
        }
    }
    let written =
        |&(first, last): &(u32, u32)| if first == last { first.to_string() } else { format!("{first}-{last}") };
    runs.iter().map(written).collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_list_reads_and_folds() {
        assert_eq!(super::parse("0-3,8\n"), Some(vec![0, 1, 2, 3, 8]));
        assert_eq!(super::fold([0, 1, 2, 3, 8]), "0-3,8");
    }
}
