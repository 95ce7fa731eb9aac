//! Which of a host's addresses each release of UCX and of libfabric has its peers dial.

use std::cmp::Reverse;
use std::net::IpAddr;

use crate::facts::{Interface, Machine};
use crate::job::admits;
use crate::launch::Settings;

fn is_before(settings: &Settings, release: [u32; 3]) -> bool {
    settings.netmod_release.is_some_and(|own| own < release)
}

/// Both libraries take an unknown speed for this.
fn speed(interface: &Interface) -> u32 {
    interface.mbit_per_s.unwrap_or(100)
}

/// A rank publishes one address: on the fastest interface, and of equals the last, or before 1.16 the first.
pub fn libfabric_address(settings: &Settings, pin: &str, host: &Machine) -> Option<IpAddr> {
    let pinned = settings.get(pin).and_then(|name| host.interface(name));
    let usable = host.outward().filter(|it| pinned.map_or(it.carrier, |pinned| pinned.name == it.name));
    let offered = usable.flat_map(|it| it.ipv4().map(|address| (speed(it), address.addr())));
    let chosen = match is_before(settings, [1, 16, 0]) {
        true => offered.min_by_key(|&(speed, _)| Reverse(speed)),
        false => offered.max_by_key(|&(speed, _)| speed),
    };
    chosen.map(|(_, address)| address)
}

/// A rank offers every device, and may use any that has a route.
pub fn ucx_addresses(settings: &Settings, from: &Machine, to: &Machine) -> Vec<IpAddr> {
    let offered = || ucx_devices(settings, to).filter_map(|it| Some((it, it.ipv4().next()?.addr())));
    let is_on_link = |address| ucx_devices(settings, from).flat_map(Interface::ipv4).any(|own| own.contains(&address));
    // Before 1.20 it reads no routes. It takes its best device, and more if both ends have them.
    let mut blind = if is_before(settings, [1, 20, 0]) { lanes(settings, to) } else { Vec::new() };
    if blind.len() > 1 && lanes(settings, from).len() < 2 {
        blind.truncate(1);
    }
    let used =
        offered().filter(|(device, address)| is_on_link(*address) || blind.iter().any(|it| it.name == device.name));
    let used: Vec<IpAddr> = used.map(|(_, address)| address).collect();
    if used.is_empty() { offered().take(1).map(|(_, address)| address).collect() } else { used }
}

/// The devices that may share a message, the best first.
fn lanes<'a>(settings: &'a Settings, host: &'a Machine) -> Vec<&'a Interface> {
    let mut devices: Vec<&Interface> = ucx_devices(settings, host).filter(|it| it.ipv4().next().is_some()).collect();
    let leads_out = |device: &Interface| {
        host.gateway_routes.iter().any(|it| it.interface == device.name && it.network.prefix_len() == 0)
    };
    let is_unsorted = is_before(settings, [1, 16, 0]);
    devices.sort_by_key(|&it| (Reverse(speed(it)), leads_out(it), is_unsorted.then_some(it.sysfs_place), &it.name));
    let slowest = devices.first().filter(|_| !is_before(settings, [1, 14, 0])).map_or(0, |best| speed(best) / 4);
    devices.retain(|it| speed(it) >= slowest);
    devices
}

pub fn ucx_list(settings: &Settings) -> Option<&str> {
    settings.get("UCX_NET_DEVICES").filter(|list| *list != "all")
}

pub fn ucx_devices<'a>(settings: &'a Settings, host: &'a Machine) -> impl Iterator<Item = &'a Interface> {
    let list = ucx_list(settings);
    let takes_bridges = settings.is_on(&["UCX_TCP_BRIDGE_ENABLE"]) || is_before(settings, [1, 16, 0]);
    let takes_link_local = settings.netmod_release < Some([1, 21, 0]);
    host.outward()
        .filter(move |it| it.carrier && list.is_none_or(|list| admits(list, &it.name)))
        .filter(move |it| (takes_bridges || !it.bridge) && (takes_link_local || !it.is_link_local()))
}
