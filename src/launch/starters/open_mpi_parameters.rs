//! What the parameters of Open MPI's launcher are called in each version, and which of the names a release reads.

use crate::job::{Origin, Version};
use crate::launch::Layer;
use crate::launch::interface_lists::{InterfaceLists, Spellings};
use crate::launch::releases::Quirk;

pub struct Parameters {
    pub interfaces: InterfaceLists,
    pub daemon_ports: Spellings,
    pub plm: Spellings,
    pub ssh: Spellings,
    pub ssh_arguments: Spellings,
    pub same_shell: Spellings,
    pub flat: Spellings,
    pub radix: Spellings,
    pub full_names: Spellings,
    pub temporary: Spellings,
}

pub const VERSION_4: Parameters = Parameters {
    interfaces: InterfaceLists {
        include: &["OMPI_MCA_oob_tcp_if_include"],
        exclude: &["OMPI_MCA_oob_tcp_if_exclude"],
        layer: Layer::Daemons,
    },
    daemon_ports: &["OMPI_MCA_oob_tcp_dynamic_ipv4_ports", "OMPI_MCA_oob_tcp_static_ipv4_ports"],
    plm: &["OMPI_MCA_plm"],
    ssh: &["OMPI_MCA_plm_rsh_agent"],
    ssh_arguments: &["OMPI_MCA_plm_rsh_args"],
    same_shell: &["OMPI_MCA_plm_rsh_assume_same_shell"],
    flat: &["OMPI_MCA_plm_rsh_no_tree_spawn"],
    radix: &["OMPI_MCA_routed_radix"],
    full_names: &["OMPI_MCA_orte_keep_fqdn_hostnames"],
    temporary: &["OMPI_MCA_orte_tmpdir_base"],
};

/// PRRTE also takes version 4's names, where [`reads`] says so.
pub const VERSION_5: Parameters = Parameters {
    interfaces: InterfaceLists {
        include: &["PRTE_MCA_prte_if_include", "PRTE_MCA_oob_tcp_if_include", "OMPI_MCA_oob_tcp_if_include"],
        exclude: &["PRTE_MCA_prte_if_exclude", "PRTE_MCA_oob_tcp_if_exclude", "OMPI_MCA_oob_tcp_if_exclude"],
        layer: Layer::Daemons,
    },
    daemon_ports: &[
        "PRTE_MCA_oob_tcp_dynamic_ipv4_ports",
        "PRTE_MCA_oob_tcp_static_ipv4_ports",
        "OMPI_MCA_oob_tcp_dynamic_ipv4_ports",
        "OMPI_MCA_oob_tcp_static_ipv4_ports",
    ],
    plm: &["PRTE_MCA_plm", "OMPI_MCA_plm"],
    ssh: &["PRTE_MCA_plm_ssh_agent", "OMPI_MCA_plm_ssh_agent", "OMPI_MCA_plm_rsh_agent"],
    ssh_arguments: &["PRTE_MCA_plm_ssh_args", "OMPI_MCA_plm_ssh_args", "OMPI_MCA_plm_rsh_args"],
    same_shell: &[
        "PRTE_MCA_plm_ssh_assume_same_shell",
        "OMPI_MCA_plm_ssh_assume_same_shell",
        "OMPI_MCA_plm_rsh_assume_same_shell",
    ],
    flat: &["PRTE_MCA_plm_ssh_no_tree_spawn", "OMPI_MCA_plm_ssh_no_tree_spawn", "OMPI_MCA_plm_rsh_no_tree_spawn"],
    radix: &["PRTE_MCA_rml_base_radix", "OMPI_MCA_rml_base_radix"],
    full_names: &[
        "PRTE_MCA_prte_keep_fqdn_hostnames",
        "OMPI_MCA_prte_keep_fqdn_hostnames",
        "OMPI_MCA_orte_keep_fqdn_hostnames",
    ],
    temporary: &["PRTE_MCA_prte_tmpdir_base", "OMPI_MCA_prte_tmpdir_base", "OMPI_MCA_orte_tmpdir_base"],
};

pub const FORWARDED: &str = "OMPI_MCA_mca_base_env_list";

/// Version 5's launcher took over version 4's parameters from the environment and Open MPI's files in 5.0.5, but from
/// 5.0.7 on takes them only from `--mca`, and those named `orte_` not even there.
pub fn reads(version: &Version, variable: &str, origin: &Origin) -> bool {
    let Some((owner, parameter)) = variable.split_once("_MCA_").filter(|_| version.series() >= (5, 0)) else {
        return true;
    };
    let translates = !Quirk::IgnoresOldLauncherParameters.is_in(version);
    match parameter.split('_').next() {
        _ if parameter.starts_with("rmaps_base_") => false,
        _ if translates || owner == "PRTE" => true,
        Some("orte") => false,
        Some("plm" | "oob" | "prte" | "rml" | "routed" | "rmaps" | "hwloc") => *origin == Origin::LaunchLine,
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_names_are_read_from_the_environment_until_5_0_7() {
        let is_read = |number: &str| {
            let version = Version::parse(&format!("mpirun (Open MPI) {number}")).unwrap();
            reads(&version, "OMPI_MCA_oob_tcp_if_include", &Origin::Environment)
        };
        assert_eq!(["4.1.6", "5.0.5", "5.0.7", "5.0.10"].map(is_read), [true, true, false, false]);
    }
}
