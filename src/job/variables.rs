//! The environment variables that steer a launch. No other is kept, so that a snapshot holds no secret.

const VARIABLES: &str = "PATH LD_LIBRARY_PATH PYTHONPATH I_MPI_JOB_RESPECT_PROCESS_PLACEMENT I_MPI_PMI_LIBRARY \
    SLURM_MPI_TYPE SLURM_PMIX_TMPDIR SLURM_PMIX_DIRECT_CONN SRUN_EXPORT_ENV HWLOC_COMPONENTS I_MPI_OFI_LIBRARY \
    I_MPI_OFI_LIBRARY_INTERNAL HYDRA_IFACE HYDRA_LOCALHOST HYDRA_LAUNCHER HYDRA_BOOTSTRAP HYDRA_LAUNCHER_EXEC \
    HYDRA_BOOTSTRAP_EXEC HYDRA_LAUNCHER_EXTRA_ARGS HYDRA_ENV HYDRA_HOST_FILE I_MPI_HYDRA_HOST_FILE \
    MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE I_MPI_HYDRA_IFACE I_MPI_HYDRA_BOOTSTRAP I_MPI_HYDRA_BOOTSTRAP_EXEC \
    I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS I_MPI_HYDRA_BRANCH_COUNT I_MPI_PORT_RANGE I_MPI_TCP_NETMASK I_MPI_FABRICS \
    I_MPI_OFI_PROVIDER FI_PROVIDER FI_PROVIDER_PATH FI_SOCKETS_IFACE FI_UDP_IFACE FI_TCP_IFACE FI_TCP_PORT_LOW_RANGE \
    FI_TCP_PORT_HIGH_RANGE FI_VERBS_DEVICE_NAME FI_VERBS_GID_IDX UCX_IB_GID_INDEX UCX_IB_PKEY UCX_IB_SL \
    UCX_IB_TRAFFIC_CLASS UCX_IB_ROCE_SUBNETS UCX_NET_DEVICES UCX_TLS UCX_TCP_PORT_RANGE UCX_TCP_BRIDGE_ENABLE \
    PET_NNODES PET_NPROC_PER_NODE PET_NODE_RANK PET_RDZV_BACKEND PET_RDZV_ENDPOINT PET_RDZV_CONF PET_MASTER_ADDR \
    PET_MASTER_PORT PET_LOCAL_ADDR PET_STANDALONE MASTER_ADDR MASTER_PORT OMPI_ALLOW_RUN_AS_ROOT \
    OMPI_ALLOW_RUN_AS_ROOT_CONFIRM PRTE_ALLOW_RUN_AS_ROOT PRTE_ALLOW_RUN_AS_ROOT_CONFIRM";

/// Under `OMPI_MCA_` or `PRTE_MCA_`.
const PARAMETERS: &str = "rmaps_base_oversubscribe rmaps_base_mapping_policy rmaps_default_mapping_policy \
    hwloc_base_binding_policy hwloc_default_binding_policy hwloc_base_use_hwthreads_as_cpus rmaps_rank_file_physical \
    orte_default_hostfile prte_default_hostfile btl pml mtl coll osc memory oob ras rmaps_dist_device pml_ucx_tls \
    opal_common_ucx_tls btl_tcp_if_include btl_tcp_if_exclude btl_tcp_port_min_v4 btl_tcp_port_range_v4 \
    btl_tcp_disable_family oob_tcp_if_include oob_tcp_if_exclude prte_if_include prte_if_exclude \
    oob_tcp_dynamic_ipv4_ports oob_tcp_static_ipv4_ports plm plm_rsh_agent plm_ssh_agent plm_rsh_args plm_ssh_args \
    plm_rsh_no_tree_spawn plm_ssh_no_tree_spawn plm_rsh_assume_same_shell plm_ssh_assume_same_shell routed \
    routed_radix rml_base_radix orte_keep_fqdn_hostnames prte_keep_fqdn_hostnames orte_tmpdir_base prte_tmpdir_base \
    orte_launch_agent mca_base_env_list";

/// Hydra's, in order of precedence.
pub const PORT_VARIABLES: [&str; 11] = [
    "MPIR_CVAR_CH3_PORT_RANGE",
    "MPIR_PARAM_CH3_PORT_RANGE",
    "MPICH_CH3_PORT_RANGE",
    "MPIR_CVAR_PORTRANGE",
    "MPIR_CVAR_PORT_RANGE",
    "MPIR_PARAM_PORTRANGE",
    "MPIR_PARAM_PORT_RANGE",
    "MPICH_PORTRANGE",
    "MPICH_PORT_RANGE",
    "MPIEXEC_PORTRANGE",
    "MPIEXEC_PORT_RANGE",
];

pub const NETMOD: [&str; 4] = ["MPIR_CVAR_CH4_NETMOD", "MVP_CH4_NETMOD", "MPIR_PARAM_CH4_NETMOD", "MPICH_CH4_NETMOD"];

/// Ranks take these from their own host's login, unless the launcher passes its own on.
pub const RANK_SETTINGS: [&str; 19] = [
    "OMPI_MCA_btl",
    "OMPI_MCA_pml",
    "OMPI_MCA_mtl",
    "OMPI_MCA_coll",
    "OMPI_MCA_osc",
    "OMPI_MCA_pml_ucx_tls",
    "OMPI_MCA_btl_tcp_if_include",
    "OMPI_MCA_btl_tcp_if_exclude",
    "UCX_TLS",
    "UCX_NET_DEVICES",
    "UCX_IB_GID_INDEX",
    "UCX_IB_PKEY",
    "UCX_IB_ROCE_SUBNETS",
    "FI_VERBS_DEVICE_NAME",
    "FI_VERBS_GID_IDX",
    "OMPI_MCA_memory",
    "FI_PROVIDER",
    "I_MPI_OFI_PROVIDER",
    "I_MPI_FABRICS",
];

/// Those of NCCL's settings that must be the same on every host.
pub const NCCL_AGREED: &str = "NCCL_NET NCCL_IB_DISABLE NCCL_SOCKET_FAMILY NCCL_ALGO NCCL_PROTO NCCL_BUFFSIZE \
    NCCL_CROSS_NIC NCCL_MIN_NCHANNELS NCCL_MAX_NCHANNELS NCCL_NVLS_ENABLE NCCL_COLLNET_ENABLE NCCL_SOCKET_NTHREADS \
    NCCL_NSOCKS_PERTHREAD NCCL_IB_QPS_PER_CONNECTION";

/// What PyTorch's workers read. Each host's own values count, unless the starter hands them on.
pub fn torch_settings() -> impl Iterator<Item = &'static str> {
    let own = "GLOO_SOCKET_IFNAME NCCL_CONF_FILE NCCL_SOCKET_IFNAME NCCL_IB_HCA NCCL_IB_GID_INDEX NCCL_IB_PKEY \
        NCCL_IB_SL NCCL_IB_TC NCCL_IB_ADDR_RANGE NCCL_SHM_DISABLE CUDA_VISIBLE_DEVICES \
        HIP_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES";
    own.split(' ').chain(NCCL_AGREED.split(' '))
}

pub fn is_modelled(name: &str) -> bool {
    match name.strip_prefix("OMPI_MCA_").or_else(|| name.strip_prefix("PRTE_MCA_")) {
        Some(parameter) => PARAMETERS.split(' ').any(|known| known == parameter),
        None => {
            VARIABLES.split(' ').chain(PORT_VARIABLES).chain(NETMOD).chain(torch_settings()).any(|known| known == name)
        }
    }
}

/// Whether the ranks read it, so that it counts when a wrapper or a container sets it.
pub fn is_for_ranks(name: &str) -> bool {
    let starts = "OMPI_MCA_btl OMPI_MCA_pml OMPI_MCA_mtl OMPI_MCA_coll OMPI_MCA_osc OMPI_MCA_memory UCX_ FI_ MPIR_ \
        MPICH_ MVP_ I_MPI_FABRICS I_MPI_OFI_PROVIDER I_MPI_TCP I_MPI_PMI GLOO_ NCCL_ CUDA_ HIP_ ROCR_ MASTER_";
    is_modelled(name) && name != "FI_PROVIDER_PATH" && starts.split(' ').any(|start| name.starts_with(start))
}

/// Whether it changes what an interpreter, a container's runtime or the loader finds.
pub fn steers_lookups(name: &str) -> bool {
    let starts = ["PYTHON", "MPI4PY_", "APPTAINER", "SINGULARITY", "LD_", "FI_PROVIDER_PATH", "I_MPI_ROOT"];
    name == "PATH" || starts.iter().any(|start| name.starts_with(start))
}
