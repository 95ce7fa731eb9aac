# Every node has two networks, and node3 drops new connections on the first, but for SSH.
# area: iface ports
# culprit: node3
for n in $(nodes); do plug "$n" eth1 "10.78.0.${n#node}/24" switch1; done
on node3 'nft "add table inet f; add chain inet f i { type filter hook input priority 0; };
  add rule inet f i iifname eth0 tcp dport != 22 ct state new drop"'
