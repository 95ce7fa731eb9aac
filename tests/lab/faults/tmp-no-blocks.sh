# node3's /tmp has inodes left, but no room.
# area: system
# culprit: node3
on node3 'mount -t tmpfs -o size=4k,mode=1777 tmpfs /tmp; head -c 4096 /dev/zero >/tmp/junk'
