# node2 and node3 share a second, working network.
# area: iface
# culprit: any
for n in node2 node3; do plug "$n" eth1 "10.78.0.${n#node}/24" switch1; done
