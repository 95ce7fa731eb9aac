# node3 cannot resolve node4.
# area: dns
# culprit: node3
on node3 "sed -i '/ node4\$/d' /etc/hosts"
