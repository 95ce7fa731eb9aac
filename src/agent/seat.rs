//! The place that a running process of PyTorch has been told to take, where the job's hosts meet.

use serde::{Deserialize, Serialize};

use crate::job::torch;
use crate::job::{Environment, Origin, Settings, Word};
use crate::launch::line::torch::Line;
use crate::launch::rendezvous::nodes;

/// That of a launcher, such as torchrun, in a job of several hosts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seat {
    /// The address and the port, as they were typed. All parts of one job have the same.
    pub meeting: String,
    /// How many launchers it waits for.
    pub awaited: u32,
    /// None where the numbers are handed out at the meeting.
    pub number: Option<u32>,
}

impl Seat {
    /// The launcher may stand anywhere among the words, as it does behind srun.
    pub fn of(words: &[String], environment: &Environment) -> Option<Self> {
        let mut settings = Settings::default();
        for (name, value) in environment.iter().filter(|(name, _)| name.starts_with("PET_")) {
            settings.set(name, value, Origin::Environment);
        }
        Line::among(&Word::all(words))?.apply_to(&mut settings);
        let (awaited, _) = nodes(&settings).filter(|(_, most)| *most > 1)?;
        let parts = [torch::ENDPOINT, torch::MASTER_ADDRESS, torch::MASTER_PORT].map(|name| settings.get(name));
        let meeting = Vec::from_iter(parts.into_iter().flatten()).join(":");
        let number = match settings.get(torch::BACKEND) {
            None | Some("static") => settings.get(torch::NODE_RANK).and_then(|it| it.parse().ok()),
            Some(_) => None,
        };
        Some(Self { meeting, awaited, number })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seat_has_a_number_only_where_the_line_fixes_one() {
        let seat = |line: &str| {
            let seat = Seat::of(&shlex::split(line).unwrap(), &Environment::new())?;
            Some(format!("{} {} {:?}", seat.meeting, seat.awaited, seat.number))
        };
        for (line, expected) in [
            ("srun -N1 torchrun --nnodes 2 --node_rank 1 --master_addr a --master_port 5 x.py", Some("a:5 2 Some(1)")),
            ("accelerate launch --num_machines 3 --machine_rank 0 --main_process_ip a x.py", Some("a 3 Some(0)")),
            ("torchrun --nnodes 2:4 --node_rank 0 --rdzv_backend c10d --rdzv_endpoint a:5 x.py", Some("a:5 2 None")),
            ("torchrun --standalone x.py", None),
        ] {
            assert_eq!(seat(line).as_deref(), expected, "{line}");
        }
    }
}
