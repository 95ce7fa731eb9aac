# A settings file, copied from another cluster, keeps Open MPI's ranks off eth0.
# area: iface
# culprit: any
on node1 'cd /home/user; mkdir .openmpi; echo "btl_tcp_if_exclude = lo,eth0" >.openmpi/mca-params.conf'
