# node2's sshd accepts connections, and is stopped.
# area: ssh
# culprit: node2
on node2 'kill -STOP $(cat /run/sshd.pid)'
