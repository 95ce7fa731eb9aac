# node2 may not open TCP connections to other hosts.
# area: ports
# culprit: node2
on node2 'nft "add table inet f; add chain inet f o { type filter hook output priority 0; };
  add rule inet f o oif != lo meta l4proto tcp ct state new drop"'
