# The firewall of node3 drops by default, and has no rule for loopback.
# area: ports
# culprit: node3
on node3 'nft "add table inet f; add chain inet f i { type filter hook input priority 0; policy drop; };
  add rule inet f i iifname eth0 accept"'
