# The launch host calls itself login-1, a name that nothing resolves.
# area: dns
# culprit: any
on node1 'hostname login-1'
