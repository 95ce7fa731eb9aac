# node3 alone maps its own name to 127.0.1.1.
# area: dns
# culprit: node3
on node3 'sed -i "s/^10.77.0.3 /127.0.1.1 /" /etc/hosts'
