//! Text, quantities, child processes and files. Nothing here knows of clusters.

pub mod account;
pub mod cpus;
pub mod installed;
pub mod mirror;
pub mod output;
pub mod process;
pub mod quantity;
pub mod scratch;
pub mod shell;
pub mod span;
pub mod text;
pub mod yaml;
