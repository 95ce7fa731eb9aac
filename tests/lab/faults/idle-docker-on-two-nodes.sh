# node2 and node3 have an idle docker0.
# area: iface
# culprit: any
for n in node2 node3; do guest_bridge "$n" docker0 172.17.0.1/16 idle; done
