//! How one rank was joined to its launcher, decoded from what it saw.

use std::net::SocketAddr;

use serde::Serialize;

use crate::agent::stand_in::order::Wiring;

#[derive(Serialize)]
pub struct Wire {
    pub rank: Option<u32>,
    pub host: String,
    /// The rank's parent: a daemon, or the launcher itself.
    pub daemon: String,
    /// The other end of the daemon's connection towards the launcher.
    pub daemon_calls: Option<SocketAddr>,
    /// How the rank reaches its daemon.
    pub rank_calls: Option<String>,
    pub carriers: Vec<Carrier>,
}

/// A variable of the rank, or an option of its daemon.
#[derive(Serialize)]
pub struct Carrier {
    pub name: String,
    pub value: String,
    pub meaning: String,
}

impl Wire {
    pub fn of(seen: &Wiring) -> Self {
        let all = || seen.options.iter().chain(&seen.variables);
        let value = |wanted: &str| all().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str());
        let pmix = all().find(|(name, _)| name.starts_with("PMIX_SERVER_URI"));
        // PMIx gives one address under a name for each of its versions.
        let carried = all().filter(|pair| !pair.0.starts_with("PMIX_SERVER_URI") || Some(*pair) == pmix);
        let carriers = carried.map(|(name, value)| Carrier {
            name: name.clone(),
            value: value.clone(),
            meaning: meaning(name, value),
        });

        let contacts = ["prte_parent_uri", "OMPI_MCA_orte_parent_uri", "prte_hnp_uri", "OMPI_MCA_orte_hnp_uri"];
        let contact =
            contacts.into_iter().find_map(value).map(addresses).or(value("--control-port").map(str::to_owned));
        let port = contact.and_then(|contact| contact.rsplit(':').next()?.parse::<u16>().ok());
        let upstream = value("HYDRA_BSTRAP_UPSTREAM_FD").and_then(|fd| fd.parse::<u32>().ok());
        let call = seen.sockets.iter().find(|(fd, peer)| Some(*fd) == upstream || Some(peer.port()) == port);
        let rank_calls = (pmix.map(|(_, uri)| format!("PMIx at {}", addresses(uri))))
            .or(value("PMI_FD").map(|fd| format!("PMI on descriptor {fd}")))
            .or(value("PMI_PORT").map(|contact| format!("PMI at {contact}")));
        Self {
            rank: seen.rank,
            host: seen.host.clone(),
            daemon: seen.daemon.clone(),
            daemon_calls: call.map(|(_, peer)| *peer),
            rank_calls,
            carriers: carriers.collect(),
        }
    }
}

/// `NAME;tcp://A,B:PORT:MASKS` as `A:PORT or B:PORT`.
fn addresses(uri: &str) -> String {
    let of_one = |part: &str| {
        let rest = part.split_once("://")?.1;
        let (hosts, rest) = match rest.strip_prefix('[') {
            Some(rest) => rest.split_once("]:")?,
            None => rest.split_once(':')?,
        };
        let port = rest.split(':').next()?;
        let joined =
            |host: &str| if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
        Some(hosts.split(',').map(joined).collect::<Vec<_>>())
    };
    uri.split(';').filter_map(of_one).flatten().collect::<Vec<_>>().join(" or ")
}

fn meaning(name: &str, value: &str) -> String {
    let at = addresses(value);
    match name {
        "OMPI_COMM_WORLD_RANK" | "PMI_RANK" => "its rank".to_owned(),
        "OMPI_COMM_WORLD_SIZE" | "PMI_SIZE" => "the number of ranks".to_owned(),
        "OMPI_MCA_orte_hnp_uri" => format!("the launcher listens at {at}"),
        "prte_hnp_uri" => format!("an option of the daemon: the launcher listens at {at}"),
        "OMPI_MCA_orte_parent_uri" => format!("the daemon reports to {at}"),
        "prte_parent_uri" => format!("an option of the daemon: it reports to {at}"),
        "OMPI_MCA_orte_local_daemon_uri" => format!("the daemon listens for other daemons at {at}"),
        "--control-port" => {
            "an option of the daemon: the launcher's name, which this host resolves, and port".to_owned()
        }
        "PMI_FD" => "a socket to the daemon, which the rank inherits".to_owned(),
        "PMI_PORT" => "where the rank calls its daemon".to_owned(),
        "MPIR_CVAR_CH3_INTERFACE_HOSTNAME" => "the name that the rank resolves for its business card".to_owned(),
        "PMI_HOSTNAME" | "HYDRA_BSTRAP_LOCALHOST" => "the launcher's name for this host".to_owned(),
        "HYDRA_BSTRAP_UPSTREAM_FD" => "the daemon's open connection towards the launcher".to_owned(),
        _ if at.parse().is_ok_and(|it: SocketAddr| it.ip().is_loopback()) => {
            format!("the rank calls its daemon at {at}; loopback is normal")
        }
        _ => format!("the rank calls its daemon at {at}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn contact_strings_are_decoded() {
        assert_eq!(addresses("12.0;tcp://10.1.0.1,172.17.0.1:47289"), "10.1.0.1:47289 or 172.17.0.1:47289");
        assert_eq!(addresses("prterun-a-27@0.0;tcp://10.1.0.1:46039:24"), "10.1.0.1:46039");
        assert_eq!(addresses("1.0;tcp://10.1.0.1:5;tcp6://[fd00::1]:6"), "10.1.0.1:5 or [fd00::1]:6");
    }

    #[test]
    fn the_call_home_is_told_from_other_connections() {
        let [login, home] = ["127.0.0.1:22", "10.1.0.1:4096"].map(|address| address.parse().unwrap());
        let options = vec![("--control-port".to_owned(), "head:4096".to_owned())];
        let wiring = Wiring { options, sockets: vec![(3, login), (4, home)], ..Wiring::default() };
        assert_eq!(Wire::of(&wiring).daemon_calls, Some(home));
    }
}
