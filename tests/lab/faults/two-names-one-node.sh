# The launch host maps node4 to node3's address.
# area: dns ssh
# culprit: any
on node1 'sed -i "s/^10.77.0.4 /10.77.0.3 /" /etc/hosts; cd /home/user/.ssh; sed -i -e "/^node4,/d" -e "s/^node3,/node3,node4,/" known_hosts'
