//! Tests on several hosts, with real sshd and real MPI. `tests/run` runs them; `tests/lab/README.md` has the lab.

mod bench;
#[cfg(feature = "builtin-ssh")]
mod builtin_ssh;
mod cores;
mod cron;
mod cure;
mod declared;
mod earned;
mod fabric;
mod fixes;
mod guest;
mod guides;
mod harness;
mod hostfiles;
mod lab;
mod launch_lines;
mod launches;
mod logins;
mod manual;
mod monitoring;
mod one_node;
mod placement;
mod preflight;
mod python;
mod rehearsal;
mod run;
mod secrets;
mod slurm;
mod srun;
mod survive;
mod torch;
mod traps;
mod trial;
mod usage;
mod why;
