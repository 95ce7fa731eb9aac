# Runs twenty jobs with `clustercheck run` and without, in three places, and compares all that can be seen of them.

cat >signalled.py <<'END'
"""Counts its signals. They are blocked, so real-time ones queue. SIGWINCH ends the count."""
import os, signal
counted = {signal.SIGUSR1, signal.SIGTERM, signal.SIGRTMIN}
signal.pthread_sigmask(signal.SIG_BLOCK, counted | {signal.SIGWINCH})
print(os.getpid(), flush=True)
seen = []
while signal.SIGWINCH not in seen or signal.sigpending():
    seen.append(signal.sigwaitinfo(counted | {signal.SIGWINCH}).si_signo)
print(sorted(seen))
END
cat >sender.py <<'END'
"""Starts a job that prints its id when it is ready, and sends signals to it or to its group."""
import os, signal, subprocess, sys
how, names, *line = sys.argv[1:]
job = subprocess.Popen(line, stdout=subprocess.PIPE, text=True, start_new_session=True)
print("same process:", int(job.stdout.readline()) == job.pid)
for name in names.split(","):
    getattr(os, how)(job.pid, getattr(signal, "SIG" + name))
    if name == "STOP":
        print("stopped:", os.WIFSTOPPED(os.waitpid(job.pid, os.WUNTRACED)[1]))
print(job.stdout.read(), job.wait())
END
cat >program <<'END'
#!/bin/bash
eval "$1"
END
echo 'words=(no first line); echo "$0 ${words[@]} $1"' >bare
chmod +x program bare
cat >jobs.sh <<'END'
# The arguments are put in front of each job.
job() { echo "== $1"; eval "$2"; echo "status $?"; }
front="$*"
send() { python3 sender.py $1 $2 $front python3 signalled.py; }
job 'an MPI job' '$front mpirun -launcher ssh -f hosts.txt -n 2 ./ring </dev/null'
job 'an exit status, and both streams' '$front ./program "echo one; echo two >&2; echo three; exit 7"'
job 'no #! line' '$front ./bare word'
job 'odd arguments' '$front printf "[%s]\n" "" "a b" -- --help "$(printf "\377")"'
job 'variables' '$front env | grep -v ^SLURM | cksum'
job 'input' 'seq 3 | { $front ./program "read line; echo \$line"; cat; }'
job 'other descriptors' '$front cat <(echo substituted) /dev/fd/7 7<<<seven'
job 'no extra descriptor' '$front ls /proc/self/fd <&-'
job 'the kind of each stream' '$front stat -Lc %F /dev/stdout /dev/stderr'
job 'no extra child' '$front cat /proc/thread-self/children'
job 'output from the background' 'mkfifo go gone; $front ./program "{ cat go; echo late; echo >gone; } &"; echo now >go; cat gone; rm go gone'
job 'a reader that leaves' '$front yes | head -n 1; echo ${PIPESTATUS[0]}'
job 'default signals' '$front grep "^Sig[BI]" /proc/self/status'
job 'ignored and blocked signals' 'env --ignore-signal=PIPE,HUP,CHLD,XFSZ,USR1 --block-signal=TERM,USR2 $front grep "^Sig[BI]" /proc/self/status'
job 'limits, umask and directory' '(umask 027; ulimit -S -n 200 -s 1024; $front ./program "umask; ulimit -n -s; pwd")'
job 'death by a signal' 'python3 -c "import subprocess, sys; print(subprocess.call(sys.argv[1:]))" $front ./program "kill -SEGV \$\$"'
job 'signals to the process' 'send kill USR1,TERM,RTMIN,RTMIN,WINCH'
job 'signals to the group' 'send killpg USR1,TERM,RTMIN,RTMIN,WINCH'
job 'stop and continue' 'send kill STOP,CONT,WINCH'
job 'SIGKILL' 'send kill KILL'
END
cat >both.sh <<'END'
#!/bin/bash
bash jobs.sh; echo '== with run'; bash jobs.sh clustercheck run --stalled 1h --
END

compare() {
  tr -d '\r' <"$1".log | sed -n '/^== with run/q; p' >without
  # The preflight's words come first, and end with its verdict.
  tr -d '\r' <"$1".log | sed '1,/^== with run/d' | sed '/^== /,/^clustercheck: /{ /^== /!d; }' >with
  diff -a without with && grep -q 'ring ok' with && echo "$1: $(grep -ac '^== ' with) the same"
}
script -qec 'bash both.sh' /dev/null >terminal.log; compare terminal
bash both.sh 2>&1 | cat >pipe.log; compare pipe
ended() { while [[ $(squeue -h) ]]; do sleep 0.1; done; }
sbatch -Q -N 2 -o sbatch.log both.sh; ended; compare sbatch

# Slurm signals the batch script's process and all below it, and srun passes that on to the ranks.
cat >rank.py <<'END'
import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})
os.write(1, b"up\n")
signal.sigwaitinfo({signal.SIGUSR1})
os.write(1, b"got\n")
while signal.sigtimedwait({signal.SIGUSR1}, 1):
    os.write(1, b"got\n")
END
echo -n scancel:
for front in '' 'clustercheck run --'; do
  : >ranks.log; id=$(sbatch --parsable -N 2 -o ranks.log --wrap "exec $front srun python3 rank.py")
  until [[ $(grep -c ^up ranks.log) == 2 ]]; do sleep 0.1; done
  scancel --full --signal USR1 "$id"; ended; echo -n " $(grep -c ^got ranks.log)"
done
echo
