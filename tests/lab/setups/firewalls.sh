# node3 gets iptables, ufw and firewalld in place of nft.
overlay node3 firewalls
on node3 'cp -a /usr/sbin /run/sbin; rm /run/sbin/nft; mount --bind /run/sbin /usr/sbin
  for tool in ip{,6}tables{,-restore,-save}; do ln -sf xtables-nft-multi /usr/sbin/$tool; done'

start_ufw() {
  on node3 'cp /usr/share/ufw/{ufw.conf,iptables/*.rules} /etc/ufw; sed -i s/^IPV6=yes/IPV6=no/ /etc/default/ufw
    ufw logging off; ufw allow 22/tcp; ufw --force enable'
}

start_firewalld() {
  on node3 'mkdir -p /run/dbus; mount -t tmpfs none /var/log
    echo "<busconfig><listen>unix:path=/run/dbus/system_bus_socket</listen><policy context=\"default\"><allow user=\"root\"/>
      <allow own=\"*\"/><allow send_destination=\"*\"/><allow receive_sender=\"*\"/></policy></busconfig>" >/run/dbus/conf
    dbus-daemon --config-file /run/dbus/conf --fork; firewalld --nopid
    for _ in {1..100}; do firewall-cmd -q --state && exit; sleep 0.1; done; exit 1' </dev/null
}
