# Open MPI is told both which interfaces to include and which to exclude.
# area: iface
# culprit: any
on node1 'echo export OMPI_MCA_btl_tcp_if_include=eth0 OMPI_MCA_btl_tcp_if_exclude=lo >>/home/user/.bashrc'
