//! How long this thread has gone without a core. A measurement must not blame that time on the network.

use std::time::Duration;

use super::read_small;

/// The place of `steal` in a line of `/proc/stat`, after the name of the core.
const STEAL_FIELD: usize = 7;

pub struct CoreWait {
    in_run_queue: Duration,
    /// By core, the time that a hypervisor gave to others. The run queue knows nothing of it.
    stolen: Vec<Duration>,
}

impl CoreWait {
    pub fn now() -> Self {
        let read = |path| read_small(path).unwrap_or_default();
        let schedstat = format!("/proc/self/task/{}/schedstat", rustix::thread::gettid().as_raw_nonzero());
        Self::parse(&read(schedstat.as_str()), &read("/proc/stat"), rustix::param::clock_ticks_per_second())
    }

    fn parse(schedstat: &str, stat: &str, ticks_per_second: u64) -> Self {
        let field = |line: &str, at| line.split(' ').nth(at).and_then(|it| it.parse::<u64>().ok()).unwrap_or(0);
        let cores = stat.lines().filter_map(|line| line.strip_prefix("cpu")?.split_once(' '));
        Self {
            in_run_queue: Duration::from_nanos(field(schedstat, 1)),
            stolen: cores
                .filter(|(number, _)| !number.is_empty())
                .map(|(_, times)| Duration::from_millis(field(times, STEAL_FIELD) * 1000 / ticks_per_second))
                .collect(),
        }
    }

    /// The thread may have been on any core, so the core that lost most counts.
    pub fn since(&self, earlier: &Self) -> Duration {
        let stolen = self.stolen.iter().zip(&earlier.stolen).map(|(now, then)| now.saturating_sub(*then));
        self.in_run_queue.saturating_sub(earlier.in_run_queue) + stolen.max().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reading(queued_ns: u64, [first, second]: [u64; 2]) -> CoreWait {
        let stat = format!(
            "cpu  4690 0 3051 162169 555 0 63 {} 0 0\ncpu0 1643 0 1078 82470 41 0 5 {first} 0 0\n\
             cpu1 3046 0 1973 79699 513 0 58 {second} 0 0\nintr 9 1 2 3 4 5 6 7 8\nctxt 77",
            first + second
        );
        CoreWait::parse(&format!("900000 {queued_ns} 12"), &stat, 100)
    }

    #[test]
    fn time_that_a_hypervisor_took_is_added_to_the_time_in_the_run_queue() {
        let before = reading(1_000_000, [90, 83]);
        assert_eq!(reading(4_000_000, [90, 83]).since(&before), Duration::from_millis(3));
        assert_eq!(reading(4_000_000, [92, 88]).since(&before), Duration::from_millis(53));
    }

    #[test]
    fn a_kernel_that_keeps_no_count_gives_no_wait() {
        assert_eq!(CoreWait::parse("", "", 100).since(&reading(1_000_000, [90, 83])), Duration::ZERO);
    }
}
