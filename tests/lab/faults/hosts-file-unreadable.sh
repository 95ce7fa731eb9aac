# Only root may read /etc/hosts on node3.
# area: dns
# culprit: node3
on node3 'chmod 600 /etc/hosts'
