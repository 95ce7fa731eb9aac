//! Every built-in code. Released codes keep their names.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! codes {
    ($($variant:ident = $name:literal,)*) => {
        /// In order of cause, which is the order of a report's findings.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Code {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

codes! {
    HangStopped = "hang.stopped",
    HangRankGone = "hang.rank-gone",
    HangNotStarted = "hang.not-started",
    HangInProgram = "hang.in-program",
    HangMakesProgress = "hang.makes-progress",
    HangStacks = "hang.stacks",
    HangNoStacks = "hang.no-stacks",
    HangHostfileChanged = "hang.hostfile-changed",
    HangUnchecked = "hang.unchecked",

    ScriptWindowsLineEnds = "script.windows-line-ends",
    ScriptBadBatchFile = "script.bad-batch-file",
    ScriptStops = "script.stops",
    ScriptNoModule = "script.no-module",
    ScriptSetUpFails = "script.set-up-fails",
    ScriptCommandFails = "script.command-fails",
    ScriptLateDirective = "script.late-directive",
    ScriptNoLauncher = "script.no-launcher",
    ScriptNotFollowed = "script.not-followed",
    ScriptOtherError = "script.other-error",

    HostfileSyntax = "hostfile.syntax",
    HostfileRejected = "hostfile.rejected",
    HostfileMisread = "hostfile.misread",
    HostfileLocalhost = "hostfile.localhost",
    HostfileOutsideAllocation = "hostfile.outside-allocation",
    HostfileUnreadable = "hostfile.unreadable",

    DnsUnresolvable = "dns.unresolvable",
    DnsShortName = "dns.short-name",
    DnsSameMachine = "dns.same-machine",
    DnsSameName = "dns.same-name",
    DnsSelfUnresolvable = "dns.self-unresolvable",
    DnsHeadUnresolvable = "dns.head-unresolvable",
    DnsLoopback = "dns.loopback",
    DnsDisagree = "dns.disagree",
    DnsSlow = "dns.slow",
    DnsUnchecked = "dns.unchecked",
    DnsPeerUnresolvable = "dns.peer-unresolvable",
    DnsOddName = "dns.odd-name",

    SshJumpHost = "ssh.jump-host",
    SshNoClient = "ssh.no-client",
    SshBadConfiguration = "ssh.bad-configuration",
    SshNoRoute = "ssh.no-route",
    SshRefused = "ssh.refused",
    SshTimeout = "ssh.timeout",
    SshHostKeyUnknown = "ssh.host-key-unknown",
    SshHostKeyChanged = "ssh.host-key-changed",
    SshKeyRefused = "ssh.key-refused",
    SshPasswordWanted = "ssh.password-wanted",
    SshAccountRefused = "ssh.account-refused",
    SshPenalised = "ssh.penalised",
    SshStartupReadsInput = "ssh.startup-reads-input",
    SshClosed = "ssh.closed",
    SshStartupFails = "ssh.startup-fails",
    SshStartupHangs = "ssh.startup-hangs",
    SshAgentCannotRun = "ssh.agent-cannot-run",
    SshAgentLost = "ssh.agent-lost",
    SshNotTried = "ssh.not-tried",
    SshOptionStopsJob = "ssh.option-stops-job",
    SshBetweenNodes = "ssh.between-nodes",
    SshLoginFailed = "ssh.login-failed",

    SchedulerNoController = "scheduler.no-controller",
    SchedulerSlurmdDown = "scheduler.slurmd-down",
    SchedulerSlurmdUnreachable = "scheduler.slurmd-unreachable",
    SchedulerAuthFailed = "scheduler.auth-failed",
    SchedulerSpoolFull = "scheduler.spool-full",
    SchedulerNoCallback = "scheduler.no-callback",
    SchedulerStepFailed = "scheduler.step-failed",
    SchedulerRequestRefused = "scheduler.request-refused",
    SchedulerPmiBlocked = "scheduler.pmi-blocked",
    SchedulerTimeLimit = "scheduler.time-limit",
    SchedulerNodeFailed = "scheduler.node-failed",
    SchedulerCancelled = "scheduler.cancelled",
    SchedulerPending = "scheduler.pending",
    SchedulerNeverStarts = "scheduler.never-starts",
    SchedulerOtherError = "scheduler.other-error",
    SchedulerNodeSetupFailed = "scheduler.node-setup-failed",
    SchedulerBadConfiguration = "scheduler.bad-configuration",
    SchedulerSettingsConflict = "scheduler.settings-conflict",
    SchedulerOutOfService = "scheduler.out-of-service",
    SchedulerTooManyOut = "scheduler.too-many-out",
    SchedulerBusyNodes = "scheduler.busy-nodes",
    SchedulerDrain = "scheduler.drain",
    SchedulerDrainWithheld = "scheduler.drain-withheld",
    SchedulerDrainFailed = "scheduler.drain-failed",
    SchedulerFlapping = "scheduler.flapping",

    PathsHung = "paths.hung",
    PathsStale = "paths.stale",
    PathsMissing = "paths.missing",
    PathsDenied = "paths.denied",
    PathsNotShared = "paths.not-shared",
    PathsReadOnly = "paths.read-only",
    PathsMountDiffers = "paths.mount-differs",
    PathsDiffers = "paths.differs",
    PathsNotAProgram = "paths.not-a-program",
    PathsWrongArchitecture = "paths.wrong-architecture",
    PathsLibraryNotForwarded = "paths.library-not-forwarded",
    PathsLibraryMissing = "paths.library-missing",
    PathsIdsDiffer = "paths.ids-differ",
    PathsUnchecked = "paths.unchecked",
    PathsNoLocks = "paths.no-locks",
    PathsSharedCache = "paths.shared-cache",

    ContainerNotStarted = "container.not-started",
    ContainerBadImage = "container.bad-image",
    ContainerNotAllowed = "container.not-allowed",
    ContainerHostLibraries = "container.host-libraries",
    ContainerProgramMissing = "container.program-missing",
    ContainerIsolated = "container.isolated",
    ContainerUnchecked = "container.unchecked",

    PythonOtherEnvironment = "python.other-environment",
    PythonModuleMissing = "python.module-missing",
    PythonImportFails = "python.import-fails",
    PythonMpiNotLoaded = "python.mpi-not-loaded",
    PythonBadSyntax = "python.bad-syntax",
    PythonVersionsDiffer = "python.versions-differ",
    PythonCannotStart = "python.cannot-start",
    PythonRankError = "python.rank-error",
    PythonUnchecked = "python.unchecked",

    TorchNodeCount = "torch.node-count",
    TorchNodeRank = "torch.node-rank",
    TorchEndpoint = "torch.endpoint",
    TorchBadValue = "torch.bad-value",
    TorchSocketFallback = "torch.socket-fallback",
    TorchPortBusy = "torch.port-busy",
    TorchTooFewGpus = "torch.too-few-gpus",
    TorchHostsDiffer = "torch.hosts-differ",
    TorchNcclFails = "torch.nccl-fails",
    TorchSmallShm = "torch.small-shm",
    TorchNotLaunched = "torch.not-launched",
    TorchGpuUnusable = "torch.gpu-unusable",
    TorchGpuLink = "torch.gpu-link",
    TorchGpuOutOfMemory = "torch.gpu-out-of-memory",
    TorchGpuFault = "torch.gpu-fault",
    TorchWorkerError = "torch.worker-error",
    TorchWorkerFailed = "torch.worker-failed",
    TorchStoppedBySignal = "torch.stopped-by-signal",
    TorchRanksDisagree = "torch.ranks-disagree",
    TorchCollectiveTimeout = "torch.collective-timeout",
    TorchPeerGone = "torch.peer-gone",
    TorchCannotCompile = "torch.cannot-compile",
    TorchRayFails = "torch.ray-fails",
    TorchOtherError = "torch.other-error",
    TorchUnchecked = "torch.unchecked",

    MpiNotFound = "mpi.not-found",
    MpiUnmodelled = "mpi.unmodelled",
    MpiBadOption = "mpi.bad-option",
    MpiRunAsRoot = "mpi.run-as-root",
    MpiBadComponent = "mpi.bad-component",
    MpiNotSetUp = "mpi.not-set-up",
    MpiNoAllocation = "mpi.no-allocation",
    MpiDaemonNotOnPath = "mpi.daemon-not-on-path",
    MpiDaemonMissing = "mpi.daemon-missing",
    MpiDaemonBroken = "mpi.daemon-broken",
    MpiVersionDiffers = "mpi.version-differs",
    MpiBuildDiffers = "mpi.build-differs",
    MpiWrongLibrary = "mpi.wrong-library",
    MpiIgnoresAllocation = "mpi.ignores-allocation",
    MpiNoHome = "mpi.no-home",
    MpiNotInspected = "mpi.not-inspected",
    MpiLoneCopies = "mpi.lone-copies",
    MpiUnknownLaunch = "mpi.unknown-launch",
    MpiTrialFailed = "mpi.trial-failed",
    MpiTrialIncomplete = "mpi.trial-incomplete",
    MpiSpawnMisplaced = "mpi.spawn-misplaced",
    MpiSpawnFailed = "mpi.spawn-failed",
    MpiInitFailed = "mpi.init-failed",
    MpiNoGpuSupport = "mpi.no-gpu-support",
    MpiOtherError = "mpi.other-error",

    IfaceLargePacketsLost = "iface.large-packets-lost",
    IfaceTranslatedAddress = "iface.translated-address",
    IfaceNoCommonNetwork = "iface.no-common-network",
    IfaceSettingsConflict = "iface.settings-conflict",
    IfaceFabricUnusable = "iface.fabric-unusable",
    IfaceLoopbackOffered = "iface.loopback-offered",
    IfaceNoLoopback = "iface.no-loopback",
    IfacePinnedAbsent = "iface.pinned-absent",
    IfaceLoginSetting = "iface.login-setting",
    IfaceNodeSetting = "iface.node-setting",
    IfaceSharedAddress = "iface.shared-address",
    IfaceSeveralAddresses = "iface.several-addresses",
    IfaceUnreachableAddress = "iface.unreachable-address",
    IfaceBrokenNetwork = "iface.broken-network",
    IfacePartialNetwork = "iface.partial-network",
    IfaceMtuDiffers = "iface.mtu-differs",
    IfaceFabricNotExercised = "iface.fabric-not-exercised",
    IfaceUnchecked = "iface.unchecked",

    PortsLoopbackBlocked = "ports.loopback-blocked",
    PortsCannotListen = "ports.cannot-listen",
    PortsRangeTooSmall = "ports.range-too-small",
    PortsUnreachable = "ports.unreachable",
    PortsUnchecked = "ports.unchecked",
    PortsBadRange = "ports.bad-range",
    PortsRefused = "ports.refused",
    PortsRejected = "ports.rejected",
    PortsDropped = "ports.dropped",
    PortsWrongAnswerer = "ports.wrong-answerer",

    FabricNoPort = "fabric.no-port",
    FabricNoLibrary = "fabric.no-library",
    FabricDeviceUnusable = "fabric.device-unusable",
    FabricNoSuchAddress = "fabric.no-such-address",
    FabricAddressesDiffer = "fabric.addresses-differ",
    FabricDropped = "fabric.dropped",
    FabricDeadRail = "fabric.dead-rail",
    FabricLargePacketsLost = "fabric.large-packets-lost",
    FabricProviderFails = "fabric.provider-fails",
    FabricCannotRegister = "fabric.cannot-register",
    FabricTransferFailed = "fabric.transfer-failed",
    FabricOtherError = "fabric.other-error",
    FabricUnchecked = "fabric.unchecked",

    SecuritySelinuxExecmod = "security.selinux-execmod",
    SecurityFapolicyd = "security.fapolicyd",
    SecurityFirewall = "security.firewall",
    SecuritySelinuxHome = "security.selinux-home",
    SecuritySelinuxLabel = "security.selinux-label",
    SecurityPtrace = "security.ptrace",

    SystemProcessLimit = "system.process-limit",
    SystemTmpUnusable = "system.tmp-unusable",
    SystemShmUnusable = "system.shm-unusable",
    SystemTightLimit = "system.tight-limit",
    SystemOpenFiles = "system.open-files",
    SystemLockedMemory = "system.locked-memory",
    SystemNoSysfs = "system.no-sysfs",
    SystemClockSkew = "system.clock-skew",
    SystemOutOfMemory = "system.out-of-memory",
    SystemUnknownUser = "system.unknown-user",
    SystemOutOfTime = "system.out-of-time",
    SystemBadCheckFile = "system.bad-check-file",
    SystemStateUnusable = "system.state-unusable",
    SystemOutputFailed = "system.output-failed",
    SystemCheckLimited = "system.check-limited",

    PingpongLossy = "pingpong.lossy",
    PingpongSlowHost = "pingpong.slow-host",
    PingpongSlowDirection = "pingpong.slow-direction",
    PingpongSlowLink = "pingpong.slow-link",
    PingpongSlowerThanBefore = "pingpong.slower-than-before",
    PingpongUnmeasured = "pingpong.unmeasured",

    PlacementUnchecked = "placement.unchecked",
    PlacementNoPmi = "placement.no-pmi",
    PlacementTooFewSlots = "placement.too-few-slots",
    PlacementRankfile = "placement.rankfile",
    PlacementPiled = "placement.piled",
    PlacementWrongCount = "placement.wrong-count",
    PlacementBinding = "placement.binding",
    PlacementCountsIgnored = "placement.counts-ignored",
    PlacementRankOrder = "placement.rank-order",
    PlacementOversubscribed = "placement.oversubscribed",
    PlacementIdleHosts = "placement.idle-hosts",
    PlacementMisplaced = "placement.misplaced",
    PlacementUnreached = "placement.unreached",
    PlacementLowUse = "placement.low-use",
    PlacementOneRankWorks = "placement.one-rank-works",
    PlacementAsleep = "placement.asleep",
    PlacementIoWait = "placement.io-wait",
    PlacementNoJob = "placement.no-job",

    LaunchFailed = "launch.failed",
    LaunchStalled = "launch.stalled",
    LaunchUnchecked = "launch.unchecked",
    LaunchSecondTry = "launch.second-try",
    ProgramError = "program.error",
    ProgramCrashed = "program.crashed",
    ProgramFailed = "program.failed",
}

impl Code {
    /// In any case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|code| code.as_str().eq_ignore_ascii_case(name))
            .or(Self::successors(name).first().copied())
    }

    /// The codes that have taken the place of one that stored configurations may name.
    pub fn successors(name: &str) -> &'static [Self] {
        use Code::*;
        match name {
            "ssh.srun-failed" => &[
                SchedulerStepFailed,
                SchedulerSlurmdDown,
                SchedulerSlurmdUnreachable,
                SchedulerAuthFailed,
                SchedulerSpoolFull,
                SchedulerNoCallback,
            ],
            _ => &[],
        }
    }

    /// Whether it says that a script's own set-up, such as `module load`, has failed.
    pub fn is_of_set_up(self) -> bool {
        matches!(self, Self::ScriptNoModule | Self::ScriptSetUpFails)
    }

    pub fn area(self) -> &'static str {
        area_of(self.as_str())
    }
}

/// A built-in code, or the id of a check that is declared in YAML.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum FindingCode {
    BuiltIn(Code),
    Declared(String),
}

impl FindingCode {
    pub fn as_str(&self) -> &str {
        match self {
            Self::BuiltIn(code) => code.as_str(),
            Self::Declared(id) => id,
        }
    }

    pub fn area(&self) -> &str {
        area_of(self.as_str())
    }

    pub fn built_in(&self) -> Option<Code> {
        if let Self::BuiltIn(code) = self { Some(*code) } else { None }
    }
}

fn area_of(code: &str) -> &str {
    code.split_once('.').map_or(code, |(area, _)| area)
}

impl From<Code> for FindingCode {
    fn from(code: Code) -> Self {
        Self::BuiltIn(code)
    }
}

impl PartialEq<Code> for FindingCode {
    fn eq(&self, code: &Code) -> bool {
        self.built_in() == Some(*code)
    }
}

impl fmt::Display for Code {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.as_str())
    }
}

impl fmt::Display for FindingCode {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.as_str())
    }
}
