# node3's /tmp is read-only.
# area: system
# culprit: node3
on node3 'mount -o remount,ro /tmp'
