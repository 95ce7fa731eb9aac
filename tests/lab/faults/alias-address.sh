# node3's eth0 has a second address, on a subnet that no other node has.
# area: iface
# culprit: node3
on node3 'ip addr add 192.168.9.3/24 dev eth0'
