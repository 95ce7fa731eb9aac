# The launch host is not in the hostfile, and rejects everything but SSH.
# area: ports
# culprit: node1
on node1 'sed -i /node1/d /home/user/job/hosts.txt
  nft "add table inet f; add chain inet f i { type filter hook input priority 0; };
  add rule inet f i iif != lo tcp dport != 22 ct state new reject"'
