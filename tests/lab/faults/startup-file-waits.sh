# On node4, ~/.bashrc waits for ever.
# area: ssh
# culprit: node4
# unsure: yes
on node1 "echo '[ \$HOSTNAME != node4 ] || sleep 1h' >>/home/user/.bashrc"
