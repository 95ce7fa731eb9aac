# Logins to node3 alone rule out TCP.
# area: iface
# culprit: node3
on node3 'echo "export OMPI_MCA_btl=self,vader UCX_TLS=sm,self FI_PROVIDER=verbs" >/etc/bash.bashrc'
