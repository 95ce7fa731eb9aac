# node2 mounts the job directory noexec.
# area: paths
# culprit: node2
on node2 'mount --bind /home/user/job /home/user/job; mount -o remount,bind,noexec /home/user/job'
