# node2 has the netmask /30, so node4 is outside its subnet.
# area: iface ports
# culprit: node2
on node2 'ip addr flush dev eth0; ip addr add 10.77.0.2/30 dev eth0'
