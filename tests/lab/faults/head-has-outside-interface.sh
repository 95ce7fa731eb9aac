# The launch host alone has a second interface, which leads away from the cluster.
# area: iface
# culprit: node1
stub node1 wan0 192.168.50.7/24
