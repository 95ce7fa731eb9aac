# node3 alone uses MTU 9000.
# area: iface
# culprit: node3
on node3 'ip link set eth0 mtu 9000 gso_max_segs 1'
