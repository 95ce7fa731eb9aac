# Only node3 runs a container.
# area: iface
# culprit: node3
guest_bridge node3 docker0 172.17.0.1/16
