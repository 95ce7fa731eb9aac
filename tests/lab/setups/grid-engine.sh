# Grid Engine runs the cluster, with its master on node1 and two slots on every node.
# `in_grid_engine COMMAND` runs a command as a job of the parallel environment `mpi`, with one slot on each node.
for n in $(nodes); do overlay "$n" gridengine; done
on node1 'cp -a /opt/unpacked/gridengine/var/lib/gridengine /home/sge; mkdir -p /home/sge/default/common
  cd /home/sge/default/common; echo node1 >act_qmaster
  sed "s/sgeadmin/none/; s,/var/spool/gridengine,/run/sge," /usr/share/gridengine/default-bootstrap >bootstrap
  sed "s,/var/spool/gridengine,/run/sge,; s,/usr/bin/mail,/bin/true,; s/^load_report_time.*/load_report_time 1/" \
    /usr/share/gridengine/default-configuration >configuration.new'
everywhere 'echo SGE_ROOT=/home/sge >/etc/default/gridengine; mkdir -p /run/sge/{spooldb,qmaster,execd}'
on node1 "export SGE_ROOT=/home/sge SGE_CELL=default; cd /usr/lib/gridengine
  ./spoolinit berkeleydb libspoolb /run/sge/spooldb init
  ./spooldefaults configuration /home/sge/default/common/configuration.new
  for kind in complexes:centry usersets:usersets; do
    ./spooldefaults \${kind%:*} /usr/share/gridengine/util/resources/\${kind#*:}
  done
  ./spooldefaults managers root
  /usr/sbin/sge_qmaster
  for _ in {1..100}; do qconf -sh &>/dev/null && break; sleep 0.1; done
  hosts='$(nodes | paste -sd,)'
  qconf -ah \$hosts || true; qconf -as \$hosts
  printf '%s\n' 'pe_name mpi' 'slots 999' 'user_lists NONE' 'xuser_lists NONE' 'start_proc_args NONE' 'stop_proc_args NONE' \
    'allocation_rule 1' 'control_slaves TRUE' 'job_is_first_task FALSE' 'urgency_slots min' 'accounting_summary FALSE' \
    'qsort_args NONE' >/run/sge/pe
  qconf -Ap /run/sge/pe
  qconf -sq | sed \"s/^qname.*/qname all.q/; s/^hostlist.*/hostlist \$hosts/; s/^pe_list.*/pe_list mpi/; s/^slots.*/slots 2/
    s/^load_thresholds.*/load_thresholds NONE/\" >/run/sge/queue
  qconf -Aq /run/sge/queue
  qconf -ssconf | sed 's/^schedule_interval.*/schedule_interval 0:0:1/; s/^job_load_adjustments.*/job_load_adjustments NONE/' >/run/sge/scheduler
  qconf -Msconf /run/sge/scheduler" </dev/null &>/dev/null
everywhere /usr/sbin/sge_execd </dev/null
on node1 'for _ in {1..200}; do qstat -f | grep -q "NA-" || exit 0; sleep 0.1; done; qstat -f; exit 1'
on node1 'install /dev/stdin /opt/local/bin/in_grid_engine' <<SCRIPT
#!/bin/bash
# qsub would give the status of the task that ends last.
{ printf '%q ' "\$@"; echo '; echo \$? >~/grid.status'; } >~/grid.sh
qsub -sync y -pe mpi $NODES -masterq all.q@node1 -cwd -V -o ~/grid.out -e /dev/null -b y -shell n /bin/bash ~/grid.sh &>/dev/null &
until [[ -s ~/grid.status ]]; do sleep 0.1; done
cat ~/grid.out
exit "\$(<~/grid.status)"
SCRIPT
