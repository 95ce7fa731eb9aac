# node3 maps its own name to its old address.
# area: dns
# culprit: node3
on node3 'sed -i "s/^10.77.0.3 /10.77.0.203 /" /etc/hosts'
