//! The two libraries that carry MPICH's and Intel MPI's messages, where they run over TCP.

use std::net::IpAddr;

use super::netmod_choices::{libfabric_address, ucx_addresses, ucx_devices, ucx_list};
use super::{Layer, Pin, Remedy, Transport};
use crate::facts::{Machine, ReachedHost};
use crate::job::{Assignment, PortRange, admits};
use crate::launch::Settings;

/// Those of libfabric that are offered only where there is an RDMA device that they can use.
pub const FABRIC_PROVIDERS: &str = "verbs,psm2,opx,efa,cxi";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Netmod {
    Ucx,
    /// With its `tcp` provider.
    Libfabric,
    /// libfabric with its `sockets` provider, which has settings of its own and no range of ports.
    Sockets,
    /// Likewise, with `udp`.
    Udp,
}

impl Netmod {
    pub fn addresses(self, settings: &Settings, from: &Machine, to: &Machine) -> Vec<IpAddr> {
        match self {
            Self::Libfabric | Self::Sockets | Self::Udp => Vec::from_iter(libfabric_address(settings, self.pin(), to)),
            Self::Ucx => ucx_addresses(settings, from, to),
        }
    }

    /// Going by what the library itself offers on that host.
    pub fn transport(self, settings: &Settings, host: ReachedHost) -> Transport {
        let offers_fabric = match self {
            Self::Ucx => host.node.ucx_has_rdma,
            // Which provider is left to win is not known.
            _ if settings.get("FI_PROVIDER").is_some_and(|list| list.starts_with('^')) => None,
            _ => host.node.providers.get(FABRIC_PROVIDERS).map(|offered| !offered.is_empty()),
        };
        match offers_fabric {
            _ if !self.allows_fabric(settings) => Transport::Tcp,
            Some(true) => Transport::Fabric,
            Some(false) => Transport::Tcp,
            None => Transport::Unknown,
        }
    }

    fn allows_fabric(self, settings: &Settings) -> bool {
        match self {
            Self::Libfabric | Self::Sockets | Self::Udp => {
                let provider = settings.any(&["FI_PROVIDER", "I_MPI_OFI_PROVIDER"]).unwrap_or_default().to_lowercase();
                !["tcp", "sockets", "udp"].iter().any(|it| provider.starts_with(it))
            }
            Self::Ucx => {
                let is_rdma =
                    |it: &str| ["all", "ib", "rc", "ud", "dc", "srd"].iter().any(|prefix| it.starts_with(prefix));
                let by_transport =
                    settings.get("UCX_TLS").is_none_or(|list| list.starts_with('^') || list.split(',').any(is_rdma));
                // An RDMA device is named with its port, as in mlx5_0:1.
                by_transport && ucx_list(settings).is_none_or(|list| list.contains(':'))
            }
        }
    }

    pub fn fabric_demand(self, settings: &Settings) -> Option<&'static str> {
        match self {
            // The providers left out run over Ethernet, or on a fabric that is no RDMA device.
            Self::Libfabric | Self::Sockets | Self::Udp => {
                ["FI_PROVIDER", "I_MPI_OFI_PROVIDER"].into_iter().find(|name| {
                    let needs_device = |item: &str| {
                        ["verbs", "mlx", "psm2", "efa", "shm", "sm2"].iter().any(|it| item.starts_with(it))
                    };
                    settings.get(name).is_some_and(|list| list.to_lowercase().split(',').all(needs_device))
                })
            }
            Self::Ucx => {
                let list = settings.get("UCX_TLS")?;
                let has_another = !list.starts_with('^') && (admits(list, "all") || admits(list, "ugni"));
                (!admits(list, "tcp") && !has_another).then_some("UCX_TLS")
            }
        }
    }

    /// The setting that names its interface.
    pub fn pin(self) -> &'static str {
        match self {
            Self::Ucx => "UCX_NET_DEVICES",
            Self::Libfabric => "FI_TCP_IFACE",
            Self::Sockets => "FI_SOCKETS_IFACE",
            Self::Udp => "FI_UDP_IFACE",
        }
    }

    pub fn absent_pin(self, settings: &Settings, host: &Machine) -> Option<Pin> {
        let is_absent = match self {
            Self::Libfabric | Self::Sockets | Self::Udp => host.interface(settings.get(self.pin())?).is_none(),
            Self::Ucx => {
                let names_fabric =
                    ucx_list(settings)?.split(',').any(|it| host.fabric.iter().any(|device| it.starts_with(device)));
                !names_fabric && ucx_devices(settings, host).next().is_none()
            }
        };
        // Before 2.5 libfabric falls back to its own choice.
        let is_binding = self == Self::Ucx || settings.netmod_release >= Some([2, 5, 0]);
        is_absent.then_some(Pin { variable: self.pin(), layer: Layer::Ranks, is_binding })
    }

    pub fn ports(self, settings: &Settings) -> PortRange {
        let range = match self {
            // It stops reading at a colon.
            Self::Ucx => settings.get("UCX_TCP_PORT_RANGE").and_then(|it| it.split(':').next()).map(str::to_owned),
            Self::Libfabric => settings
                .get("FI_TCP_PORT_LOW_RANGE")
                .zip(settings.get("FI_TCP_PORT_HIGH_RANGE"))
                .map(|(low, high)| format!("{low}-{high}")),
            Self::Sockets | Self::Udp => None,
        };
        range.and_then(|range| range.parse().ok()).unwrap_or(PortRange::ANY)
    }

    pub fn cure(self, remedy: &Remedy) -> Vec<Assignment> {
        match (self, remedy) {
            (Self::Ucx, Remedy::Network(choice)) if choice.for_ranks => {
                vec![Assignment::set("UCX_NET_DEVICES", choice.interfaces.join(","))]
            }
            (Self::Libfabric | Self::Udp, Remedy::Network(choice)) if choice.for_ranks => {
                vec![Assignment::set(self.pin(), &choice.interfaces[0])]
            }
            // Both, since a cure for ports may yet change the provider.
            (Self::Sockets, Remedy::Network(choice)) if choice.for_ranks => {
                Vec::from([self, Self::Libfabric].map(|it| Assignment::set(it.pin(), &choice.interfaces[0])))
            }
            (Self::Sockets, Remedy::Ports { range: Some(_), for_ranks: true }) => {
                [vec![Assignment::set("FI_PROVIDER", "tcp")], Self::Libfabric.cure(remedy)].concat()
            }
            (Self::Ucx, Remedy::Ports { range: Some(range), .. }) => vec![Assignment::set("UCX_TCP_PORT_RANGE", range)],
            (Self::Libfabric, Remedy::Ports { range: Some(range), .. }) => {
                vec![
                    Assignment::set("FI_TCP_PORT_LOW_RANGE", range.low),
                    Assignment::set("FI_TCP_PORT_HIGH_RANGE", range.high),
                ]
            }
            (Self::Ucx, Remedy::Overrule(name @ ("UCX_TLS" | "UCX_NET_DEVICES"))) => vec![Assignment::set(name, "all")],
            (
                Self::Libfabric | Self::Sockets | Self::Udp,
                Remedy::Overrule(name @ ("FI_PROVIDER" | "I_MPI_OFI_PROVIDER")),
            ) => {
                vec![Assignment::set(name, "tcp")]
            }
            _ => Vec::new(),
        }
    }
}
