# node4's outgoing connections are rewritten to come from another address.
# area: iface ports
# culprit: node4
on node4 'nft "add table ip n; add chain ip n p { type nat hook postrouting priority 100; };
  add rule ip n p oifname eth0 snat to 10.77.0.144"'
ip addr add 10.77.0.254/24 dev switch0
for n in node1 node2 node3; do on "$n" 'ip route add 10.77.0.144 via 10.77.0.4'; done
