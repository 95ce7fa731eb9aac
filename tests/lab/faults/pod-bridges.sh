# Each node has a bridge with a subnet of its own, and nothing routes between them.
# area: iface
# culprit: any
for n in $(nodes); do guest_bridge "$n" cni0 "10.244.${n#node}.1/24"; done
