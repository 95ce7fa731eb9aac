//! What a starter refuses, or quietly ignores, when it places ranks.

use crate::job::RankfileOption;

#[derive(Default)]
pub struct PlacementRules {
    /// Why nothing can be foreseen, if that is so.
    pub is_open_because: Option<&'static str>,
    /// None if it goes round the hosts again instead.
    pub slot_limit: Option<SlotLimit>,
    /// For each rank of a host, the highest CPU that the line names and that must exist.
    pub checked_cpus: Vec<u32>,
    /// It gives each rank cores of its own, and stops if there are too few.
    pub binds_to_cores: bool,
    /// It fills the cores of each host, whatever counts the list gives.
    pub ignores_counts: bool,
    pub ignores_ranks_per_host: bool,
    /// Rank 0 goes to the launch host, wherever that is listed.
    pub starts_at_launch_host: bool,
    /// None if it reads no rankfile.
    pub rankfile: Option<RankfileRules>,
}

pub struct SlotLimit {
    /// What it calls its slots.
    pub unit: &'static str,
    pub symptom: &'static str,
    /// The option that lifts the limit.
    pub waiver: &'static str,
    /// Each thread of a rank takes a slot.
    pub counts_threads: bool,
    /// A number of ranks for each host is held against each host, and not only in total.
    pub is_per_host: bool,
    pub yields_to_rankfile: bool,
}

pub struct RankfileRules {
    /// The way of naming a rankfile that it lacks, what to say of that, and the start of the right option.
    pub lacks: (RankfileOption, &'static str, &'static str),
    /// With no `-n`, the job has a rank for each line.
    pub sets_size: bool,
    /// With no other hosts given it reads the file as a hostfile too, and so more strictly.
    pub gives_hosts: bool,
    /// `+nK` works only inside an allocation.
    pub relative_hosts_need_allocation: bool,
    /// It binds the ranks even when it is told not to.
    pub always_binds: bool,
    pub refuses_shared_cores: bool,
    pub absent_core_symptom: &'static str,
}
