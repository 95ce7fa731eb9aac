# node3's name is appended to its 127.0.0.1 line.
# area: dns
# culprit: node3
on node3 "sed -i -e '/ node3\$/d' -e 's/^127.0.0.1 .*/& node3/' /etc/hosts"
