# TMPDIR, in the launching shell alone, names a directory that only the launch host has.
# area: system
# culprit: any
on node1 'install -d -o user /srv/scratch; echo "[ -n \"\$SSH_CONNECTION\" ] || export TMPDIR=/srv/scratch" >>/home/user/.bashrc'
for n in node2 node3 node4; do on "$n" 'chmod 755 /srv'; done
