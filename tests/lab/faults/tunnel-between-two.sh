# Between node2 and node4 alone, packets over 1400 bytes vanish.
# area: iface
# culprit: node4
for n in node2 node4; do
  on "$n" 'nft "add table inet f; add chain inet f i { type filter hook input priority 0; };
    add rule inet f i iifname eth0 ip saddr { 10.77.0.2, 10.77.0.4 } meta length > 1400 drop"'
done
