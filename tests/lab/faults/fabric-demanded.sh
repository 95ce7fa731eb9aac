# Settings from another cluster forbid TCP, and there is no fabric.
# area: iface
# culprit: any
on node1 'echo export FI_PROVIDER=verbs UCX_TLS=rc I_MPI_FABRICS=ofa OMPI_MCA_btl=^tcp >>/home/user/.bashrc'
