# node2 maps its own name to an IPv6 address alone.
# area: dns iface
# culprit: node2
on node2 'ip addr add fd00::2/64 dev eth0 nodad; sed -i "s/^10.77.0.2 /fd00::2 /" /etc/hosts'
