//! What was observed, in version 1.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::fabric::RdmaPort;
use super::job::{PmiKind, PortRange};
use crate::base::mirror::{Mirror, mirror, tight};
use crate::facts;

mirror! {
    #[serde(rename_all = "kebab-case")]
    enum Via = facts::Via { Ssh, Srun, Qrsh, BuiltinSsh }

    #[serde(rename_all = "snake_case")]
    enum Stage = facts::Stage { Started, Connecting, Connected, Greeted, Accepted, Shell, Agent }

    struct Login = facts::Login {
        name: String,
        millis: u64,
        stage: Stage,
        address: Option<SocketAddr>,
        failure: Option<LoginFailure>,
        #[serde(default, skip_serializing_if = "Option::is_none")] jump_failure: Option<Box<JumpFailure>>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")] options: Vec<SshOption>,
    }

    struct JumpFailure = facts::JumpFailure { host: JumpHost, login: Login }

    struct JumpHost = facts::JumpHost {
        name: String,
        user: Option<String>,
        port: Option<u16>,
        behind: Option<String>,
        has_more_options: bool,
        is_hidden: bool,
    }

    #[serde(rename_all = "snake_case")]
    enum SshOption = facts::SshOption {
        StdinNull, ForkAfterAuthentication, SessionType,
        Forward { listen: String, is_free: bool },
        ControlDirectoryMissing(value: String),
        ControlPathTooLong,
    }

    #[serde(rename_all = "snake_case")]
    enum Cause = facts::Cause {
        NoClient, BadConfiguration, Unresolvable, NoRoute, Refused, TimedOut, LargePacketsLost, HostKeyUnknown,
        HostKeyChanged, KeyRefused, PasswordWanted, AccountRefused, Penalised, JumpHost, ForwardingRefused,
        ReadsInput, Closed, Silent, AgentCannotRun, AgentLost, NotTried,
    }

    struct TreeLogin = facts::TreeLogin { parent: usize, child: usize, login: Login }

    struct Shell = facts::Shell { path: String, refuses_unset: bool }

    struct Machine = facts::Machine {
        hostname: String,
        identity: String,
        architecture: String,
        user: String,
        uid: u32,
        gid: u32,
        cpus: u32,
        environment: BTreeMap<String, String>,
        #[serde(deserialize_with = "tight")] interfaces: Vec<Interface>,
        gateway_routes: Vec<Route>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")] roce_routes: Vec<Route>,
        fabric: Vec<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")] rdma_ports: Vec<RdmaPort>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")] exports: Vec<String>,
        has_gpu: bool,
        #[serde(default)] gpus: u32,
        #[serde(default, skip_serializing_if = "Option::is_none")] gpu_driver: Option<String>,
        open_files: Limit,
        locked_bytes: Limit,
        #[serde(default)] file_bytes: Limit,
        #[serde(default)] address_bytes: Limit,
        #[serde(default)] stack_bytes: Limit,
        umask: Option<u32>,
        local_ports: Option<u32>,
        #[serde(default)] ephemeral_ports: Option<PortRange>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")] display_search_hangs: bool,
        #[serde(default)] loopback_fails: bool,
        #[serde(default)] lacks_sysfs: bool,
        shell: Option<Shell>,
        security: Security,
        busy: bool,
        clock: f64,
    }

    #[derive(Default)]
    struct Limit = facts::Limit { soft: Option<u64>, hard: Option<u64> }

    struct Interface = facts::Interface {
        name: String,
        addresses: Vec<IpNet>,
        mtu: u32,
        carrier: bool,
        bridge: bool,
        mbit_per_s: Option<u32>,
        #[serde(default)] sysfs_place: usize,
    }

    struct Route = facts::Route { interface: String, network: IpNet }

    struct Security = facts::Security {
        firewalls: Vec<Firewall>,
        firewall_tools: Vec<Firewall>,
        selinux: Option<Selinux>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")] runs_fapolicyd: bool,
    }

    #[serde(rename_all = "snake_case")]
    enum Firewall = facts::Firewall { Firewalld, Ufw, Nftables, Iptables }

    struct Selinux = facts::Selinux {
        enforcing: bool,
        use_nfs_home_dirs: Option<bool>,
        #[serde(default)] code_booleans: BTreeMap<String, bool>,
        may_patch_code: Option<bool>,
    }

    #[serde(rename_all = "snake_case")]
    enum Lookup = facts::Lookup { Found { addresses: Vec<IpAddr>, canonical: String }, NotFound, Unanswered }

    struct Names = facts::Names {
        lookups: BTreeMap<String, Lookup>,
        asked: usize,
        slowest_ms: Option<u64>,
        servers: Vec<DnsServer>,
        #[serde(default)] file_denied: bool,
    }

    struct DnsServer = facts::DnsServer {
        address: IpAddr,
        answered_ms: Option<u64>,
        name: String,
        addresses: Vec<IpAddr>,
    }

    struct Listener = facts::Listener { range: PortRange, port: Result<u16, String> }

    struct Endpoint = facts::Endpoint { range: PortRange, address: IpAddr, node: usize }

    #[serde(rename_all = "snake_case")]
    enum Outcome = facts::Outcome {
        Connected, Translated, Refused, Rejected, Dropped, NoRoute, NoNeighbour, WrongAnswerer, OwnAddress,
        LargePacketsLost,
    }

    struct Speed = facts::Speed {
        from: usize,
        to: usize,
        retest: bool,
        latency_us: f64,
        round_trips: u32,
        retransmissions: u32,
        mb_per_s: Option<[f64; 2]>,
        queued: [f64; 2],
    }

    struct Link = facts::Link { nominal: Option<f64>, fabric: Option<f64>, measured: Option<f64> }

    struct Topology = facts::Topology { cores: Vec<Core> }

    struct Core = facts::Core { socket: u32, cpus: Vec<u32>, usable: bool }

    #[serde(rename_all = "snake_case")]
    enum Reading = facts::Reading {
        Skipped, Absent,
        Seen(#[serde(deserialize_with = "tight")] value: Vec<Value>),
        Exited { status: i32, said: String, values: Vec<Value> },
        Unreadable(value: String),
        CutOff(value: String),
        /// Only from version 3 on.
        TimedOut(value: String),
    }

    struct ValueOnLine = facts::ValueOnLine { line: usize, text: String }

    struct UnreadFile = facts::UnreadFile { mistake: String, is_needed: bool }

    #[derive(Default)]
    #[serde(default)]
    struct Value = facts::Value {
        #[serde(skip_serializing_if = "String::is_empty")] label: String,
        text: String,
        #[serde(skip_serializing_if = "Vec::is_empty")] found: Vec<bool>,
        #[serde(skip_serializing_if = "Vec::is_empty")] lines: Vec<ValueOnLine>,
    }

    struct BuildOptions = facts::BuildOptions {
        prefix_by_default: bool,
        ipv6: bool,
        #[serde(default)] components: Vec<String>,
        #[serde(default)] unloadable: Vec<String>,
    }

    struct Pmi = facts::Pmi { offered: Vec<PmiKind>, default: Option<PmiKind>, has_own_library: bool }
}

#[derive(Serialize, Deserialize)]
pub struct LoginFailure {
    cause: Cause,
    said: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_file_foreign: bool,
}

impl Mirror<facts::LoginFailure> for LoginFailure {
    fn load(self) -> facts::LoginFailure {
        let Self { cause, said, is_file_foreign } = self;
        // A snapshot notes it only in these words.
        let forbids_tasks = said.iter().any(|line| line == "the job's parallel environment has `control_slaves FALSE`");
        facts::LoginFailure { cause: cause.load(), said, is_file_foreign, forbids_tasks }
    }

    fn store(live: facts::LoginFailure) -> Self {
        let facts::LoginFailure { cause, said, is_file_foreign, forbids_tasks: _ } = live;
        Self { cause: Cause::store(cause), said, is_file_foreign }
    }
}
