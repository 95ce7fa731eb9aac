# Each node has the same link-local address towards its service processor.
# area: iface
# culprit: any
for n in $(nodes); do stub "$n" usb0 169.254.3.1/24; done
