# The user's shell on node2 is nologin.
# area: ssh
# culprit: node2
on node2 'sed -i "/^user:/s,/bin/bash,/usr/sbin/nologin," /etc/passwd'
