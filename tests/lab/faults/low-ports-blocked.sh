# node3 drops new connections to ports 1024-9999.
# area: ports
# culprit: node3
on node3 'nft "add table inet f; add chain inet f i { type filter hook input priority 0; };
  add rule inet f i tcp dport 1024-9999 ct state new drop"'
