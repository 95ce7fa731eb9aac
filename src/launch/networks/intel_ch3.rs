//! The ch3 device of Intel MPI before 2019.

use std::net::IpAddr;

use ipnet::IpNet;

use super::ch3::{RANK_PORT_VARIABLES, second_address, unpinned_address, unpinned_name};
use super::{Network, Traffic, Transport};
use crate::facts::{Machine, ReachedHost};
use crate::job::{Assignment, Settings};
use crate::launch::{Flaw, Layer, Pin, Remedy};

const NETMASK: &str = "I_MPI_TCP_NETMASK";
const FABRICS: &str = "I_MPI_FABRICS";

pub struct IntelCh3<'a> {
    pub settings: &'a Settings,
    pub given_interface: Option<&'static str>,
}

impl IntelCh3<'_> {
    /// The settings that give a rank its address, the one that wins first.
    fn pins(&self) -> impl DoubleEndedIterator<Item = (&'static str, &str)> {
        [NETMASK].into_iter().chain(self.given_interface).filter_map(|name| Some((name, self.settings.get(name)?)))
    }
}

/// `pin` is a subnet, an interface, or the start of an interface's name such as `ib`.
fn pinned_address(machine: &Machine, pin: &str) -> Option<IpAddr> {
    pin.split(':').find_map(|item| match item.parse::<IpNet>() {
        Ok(subnet) => machine.port_on(subnet).map(|(_, address)| address),
        Err(_) if ["ib", "eth"].contains(&item) => {
            Some(machine.outward().find(|it| it.name.starts_with(item))?.ipv4().next()?.addr())
        }
        Err(_) => machine.address_on(item),
    })
}

impl Network for IntelCh3<'_> {
    fn traffic(&self) -> Traffic {
        let rules_out_tcp = |list: &str| list == "shm" || ["ofa", "dapl", "tmi"].iter().any(|it| list.ends_with(it));
        Traffic {
            ports: self.settings.port_range(RANK_PORT_VARIABLES),
            fabric_demand: self.settings.get(FABRICS).is_some_and(rules_out_tcp).then_some(FABRICS),
            ..Traffic::default()
        }
    }

    fn addresses(&self, _: ReachedHost, to: ReachedHost) -> Vec<IpAddr> {
        Vec::from_iter(match (self.pins().next(), unpinned_address(to, self.given_interface)) {
            (Some((_, pin)), _) => pinned_address(to.machine, pin),
            // Under Intel's launcher, it passes over a loopback address, for that of the last interface.
            (None, Some(address)) if address.is_loopback() && self.given_interface.is_some() => {
                to.machine.outward().rev().find_map(|it| Some(it.ipv4().last()?.addr()))
            }
            (None, address) => address,
        })
    }

    fn own_name<'h>(&self, host: ReachedHost<'h>) -> Option<&'h str> {
        unpinned_name(host, self.given_interface).filter(|_| self.pins().next().is_none())
    }

    fn transport(&self, _: ReachedHost) -> Transport {
        // Otherwise it tries each fabric in turn, and cannot be asked which.
        if self.settings.get(FABRICS).is_some_and(|it| it.ends_with("tcp")) {
            Transport::Tcp
        } else {
            Transport::Unknown
        }
    }

    fn flaws(&self) -> Vec<Flaw> {
        second_address(self.settings, self.given_interface)
    }

    fn flaws_on(&self, host: ReachedHost) -> Vec<Flaw> {
        let absent = self.pins().rfind(|(_, pin)| pinned_address(host.machine, pin).is_none());
        let absent =
            absent.map(|(variable, _)| Flaw::AbsentInterface(Pin { variable, layer: Layer::Ranks, is_binding: true }));
        absent.into_iter().chain(Flaw::pinned_to_loopback(self.settings, NETMASK)).collect()
    }

    fn cure(&self, remedy: &Remedy) -> Vec<Assignment> {
        match remedy {
            Remedy::Network(choice) => {
                // The ranks look for the starter's interface under the same name on every host.
                let unfit = self.given_interface.filter(|_| choice.interfaces.len() > 1);
                let needs_mask = unfit == self.given_interface || self.settings.get(NETMASK).is_some();
                let subnets: Vec<String> = choice.subnets.iter().map(ToString::to_string).collect();
                let mask = needs_mask.then(|| Assignment::set(NETMASK, subnets.join(":")));
                unfit.map(Assignment::unset).into_iter().chain(mask).collect()
            }
            Remedy::Ports { range: Some(range), .. } => vec![Assignment::ports(RANK_PORT_VARIABLES[0], *range)],
            Remedy::Overrule(FABRICS) => vec![Assignment::set(FABRICS, "shm:tcp")],
            _ => Vec::new(),
        }
    }
}
