//! Asking each DNS server directly, to learn which one is dead or wrong.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use hickory_resolver::Resolver;
use hickory_resolver::config::{NameServerConfig, ResolveHosts, ResolverConfig};
use hickory_resolver::net::runtime::TokioRuntimeProvider;

use crate::agent::read_small;
use crate::base::process;
use crate::facts::DnsServer;

pub const SERVER_TIMEOUT: Duration = Duration::from_millis(1200);

fn words_after(file: &str, key: &str) -> Vec<String> {
    let text = read_small(file).unwrap_or_default();
    let lines = text.lines().filter_map(|line| line.trim_start().strip_prefix(key));
    lines.flat_map(str::split_whitespace).map(str::to_owned).collect()
}

pub fn uses_dns() -> bool {
    let sources = words_after("/etc/nsswitch.conf", "hosts:");
    sources.is_empty() || sources.iter().any(|source| source == "dns" || source == "resolve")
}

pub fn question_servers(name: &str) -> Vec<DnsServer> {
    if !uses_dns() {
        return Vec::new();
    }
    let name = match words_after("/etc/resolv.conf", "search").first() {
        Some(domain) if !name.contains('.') => format!("{name}.{domain}"),
        _ => name.to_owned(),
    };
    // The C library uses only the first three.
    let servers: Vec<IpAddr> =
        words_after("/etc/resolv.conf", "nameserver").iter().filter_map(|word| word.parse().ok()).take(3).collect();
    process::map_parallel(&servers, |&server| question_server(server, &name)).into_iter().flatten().collect()
}

fn question_server(address: IpAddr, name: &str) -> Option<DnsServer> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().ok()?;
    let config = ResolverConfig::from_name_servers(vec![NameServerConfig::udp(address)]);
    let mut builder = Resolver::builder_with_config(config, TokioRuntimeProvider::default());
    let options = builder.options_mut();
    (options.timeout, options.attempts, options.use_hosts_file) = (SERVER_TIMEOUT, 0, ResolveHosts::Never);
    let started = Instant::now();
    let reply =
        runtime.block_on(async { builder.build()?.ipv4_lookup(format!("{}.", name.trim_end_matches('.'))).await });
    let answered = matches!(reply, Ok(_) | Err(hickory_resolver::net::NetError::Dns(_)));
    Some(DnsServer {
        address,
        answered_ms: answered.then(|| started.elapsed().as_millis() as u64),
        name: name.to_owned(),
        addresses: reply.iter().flat_map(|it| it.answers()).filter_map(|record| record.data.ip_addr()).collect(),
    })
}
