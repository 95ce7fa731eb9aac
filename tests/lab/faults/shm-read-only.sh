# node3's /dev/shm is read-only.
# area: system
# culprit: node3
on node3 'mount -o remount,ro /dev/shm'
