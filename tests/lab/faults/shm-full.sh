# node3's /dev/shm is full.
# area: system
# culprit: node3
on node3 'mount -t tmpfs -o size=4k,mode=1777 tmpfs /dev/shm; head -c 4096 /dev/zero >/dev/shm/junk'
