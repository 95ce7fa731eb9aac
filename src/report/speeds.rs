//! The ping-pong results in a few figures.

use crate::rules::report::PairSpeed;

#[derive(Clone, Copy)]
pub struct Spread {
    pub least: f64,
    pub median: f64,
    pub most: f64,
}

impl Spread {
    fn of(values: impl Iterator<Item = f64>) -> Option<Self> {
        let mut values: Vec<f64> = values.filter(|value| value.is_finite()).collect();
        values.sort_by(f64::total_cmp);
        let (&least, &most) = (values.first()?, values.last()?);
        Some(Self { least, median: values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]), most })
    }

    pub fn latency_us<'a>(pairs: impl IntoIterator<Item = &'a PairSpeed>) -> Option<Self> {
        Self::of(pairs.into_iter().map(|pair| pair.latency_us))
    }

    pub fn mb_per_s<'a>(pairs: impl IntoIterator<Item = &'a PairSpeed>) -> Option<Self> {
        Self::of(pairs.into_iter().filter_map(|pair| pair.mb_per_s))
    }
}
