# Every packet between two nodes takes 20 ms. Not every kernel has netem, so a relay stands in each node's cable.
for n in $(seq "$NODES"); do
  ip link add "relay$n" mtu 9000 up type veth peer "port$n" mtu 9000
  ip link set "port$n" master "$(ip -o link show "$n-eth0" | grep -oP 'master \K\S+')" up
  ip link set "$n-eth0" nomaster
done
python3 "$HERE/delay.py" "$NODES" 0.020 </dev/null &>/dev/null &
until on node1 'ssh-keyscan -T 1 node2' &>/dev/null; do :; done
