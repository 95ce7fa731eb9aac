//! Tests on several hosts, with real sshd and real MPI. `tests/run` runs them; `tests/lab/README.md` has the lab.

mod harness;
mod hostfiles;
mod lab;
