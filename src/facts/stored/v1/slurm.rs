//! What was seen of Slurm, in version 1.

use super::facts::{Login, Outcome};
use super::job::PortRange;
use crate::base::mirror::mirror;
use crate::facts;

mirror! {
    struct SlurmConfig = facts::SlurmConfig {
        release: [u32; 3],
        slurmd_port: u16,
        spool_directory: String,
        srun_ports: PortRange,
        uses_munge: bool,
        connects_directly: bool,
        #[serde(default)] overrides_hardware: bool,
        #[serde(default)] hides_jobs: bool,
    }

    #[derive(Default)]
    struct Steps = facts::Steps {
        own_task: Option<Login>,
        #[serde(rename = "rehearsal")] test_step: Option<TestStep>,
        broken_relays: Vec<BrokenRelay>,
    }

    #[serde(rename_all = "snake_case")]
    enum TestStep = facts::TestStep { Ran, Failed(value: Vec<String>), TimedOut(value: Vec<String>) }

    struct BrokenRelay = facts::BrokenRelay { from: usize, to: usize, port: RelayPort, reply: Reply }

    #[serde(rename_all = "snake_case")]
    enum RelayPort = facts::RelayPort { Slurmd, StepDaemon, Srun }

    #[serde(rename_all = "snake_case")]
    enum Reply = facts::Reply { Unresolvable, Dialled(value: Outcome) }

    struct SlurmNode = facts::SlurmNode {
        address: String,
        out_of_service: Option<String>,
        slurmd_reply: Option<Reply>,
        callback_reply: Option<Reply>,
        services: Option<Services>,
        #[serde(default)] record: NodeRecord,
    }

    #[derive(Default)]
    #[serde(default)]
    struct NodeRecord = facts::NodeRecord {
        name: String,
        hostname: String,
        state: NodeState,
        reason: Option<String>,
        partitions: Vec<String>,
        features: Vec<String>,
        cpus: u32,
        memory_mib: u64,
        gpus: u32,
    }

    #[derive(Default)]
    #[serde(rename_all = "snake_case")]
    enum NodeState = facts::NodeState { Idle, #[default] Busy, Drained, Resting, Unavailable }

    struct Services = facts::Services { slurmd: Slurmd, munge: Option<Munge>, is_spool_full: bool }

    #[serde(rename_all = "snake_case")]
    enum Slurmd = facts::Slurmd { Running, Stopped, Absent }

    #[serde(rename_all = "snake_case")]
    enum Munge = facts::Munge { Accepts, NotRunning, OtherKey, OtherTime }
}
