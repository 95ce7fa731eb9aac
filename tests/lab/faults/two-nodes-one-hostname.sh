# node3 calls itself node2.
# area: dns
# culprit: any
on node3 'hostname node2'
