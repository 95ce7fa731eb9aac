# Harmless: node3 and node4 are on another subnet, behind a router.
# area: none
# culprit: none
ip addr add 10.77.0.254/24 dev switch0; ip addr add 10.88.0.254/24 dev switch0
sysctl -qw net.ipv4.ip_forward=1 net.ipv4.conf.all.send_redirects=0 net.ipv4.conf.switch0.send_redirects=0
everywhere 'sed -i -E "s/^10.77.0.([34]) /10.88.0.\1 /" /etc/hosts
  if ((N < 3)); then ip route add default via 10.77.0.254
  else ip addr flush dev eth0; ip addr add 10.88.0.$N/24 dev eth0; ip route add default via 10.88.0.254; fi'
