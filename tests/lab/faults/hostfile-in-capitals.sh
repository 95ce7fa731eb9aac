# The hostfile spells the names in capitals.
# area: hostfile dns
# culprit: any
on node1 "sed -i 's/node/NODE/' /home/user/job/hosts.txt"
