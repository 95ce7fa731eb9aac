//! How Open MPI's TCP transport pairs one host's interfaces with another's.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::facts::{Interface, Machine};
use crate::launch::interface_lists::Filter;

fn is_public(address: IpNet) -> bool {
    matches!(address.addr(), IpAddr::V4(v4) if !v4.is_private() && !v4.is_link_local())
}

/// Version 4 knows an interface by its last address, and never consults routes: any two will do.
pub fn version_4(filter: &Filter, from: &Machine, to: &Machine) -> Vec<IpAddr> {
    let address = |interface: &Interface| interface.ipv4().last();
    pair(filter, from, to, address, |_, local, remote| {
        Some(1 + u8::from(local.contains(&remote.addr())) + 2 * u8::from(is_public(local) && is_public(remote)))
    })
}

/// Version 5 asks the kernel for a route out of each interface. Built for IPv6, it knows an interface by its IPv6
/// address if it has one.
pub fn version_5(filter: &Filter, from: &Machine, to: &Machine, ipv6: bool) -> Vec<IpAddr> {
    let address = |interface: &Interface| {
        let preferred = interface.addresses.iter().copied().find(|it| ipv6 && it.addr().is_ipv6());
        preferred.or_else(|| interface.ipv4().next())
    };
    pair(filter, from, to, address, |interface, local, remote| {
        (local.addr().is_ipv4() == remote.addr().is_ipv4()).then_some(())?;
        let leads_there =
            |route: &crate::facts::Route| route.interface == interface.name && route.network.contains(&remote.addr());
        match interface.addresses.iter().any(|own| own.contains(&remote.addr())) {
            true => Some(2),
            // IPv6 routes are not read, so the dial decides.
            false => (remote.addr().is_ipv6() || from.gateway_routes.iter().any(leads_there)).then_some(1),
        }
    })
}

/// Matches interfaces one to one, the best pairs first, and returns the remote side of each pair.
fn pair(
    filter: &Filter,
    from: &Machine,
    to: &Machine,
    address: impl Fn(&Interface) -> Option<IpNet>,
    score: impl Fn(&Interface, IpNet, IpNet) -> Option<u8>,
) -> Vec<IpAddr> {
    let mut candidates = Vec::new();
    for (i, local) in from.outward().filter(|it| filter.admits(it)).enumerate() {
        for (j, remote) in to.outward().filter(|it| filter.admits(it)).enumerate() {
            if let (Some(ours), Some(theirs)) = (address(local), address(remote)) {
                candidates.extend(score(local, ours, theirs).map(|score| (score, i, j, theirs.addr())));
            }
        }
    }
    candidates.sort_by_key(|&(score, i, j, _)| (std::cmp::Reverse(score), i, j));
    let mut taken: Vec<(usize, usize, IpAddr)> = Vec::new();
    for (_, i, j, address) in candidates {
        if taken.iter().all(|&(local, remote, _)| local != i && remote != j) {
            taken.push((i, j, address));
        }
    }
    taken.into_iter().map(|(.., address)| address).collect()
}
