# Logins to node2 may run only two processes.
# area: system
# culprit: node2
on node1 'echo "[ \$HOSTNAME != node2 ] || ulimit -u 2" >>/home/user/.bashrc'
