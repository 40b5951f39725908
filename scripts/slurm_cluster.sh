#!/usr/bin/env bash
# Runs a command beside a throwaway one-node Slurm cluster:
#
#     sudo scripts/slurm_cluster.sh .venv/bin/pytest tests/sweeps/test_real_slurm.py
#
# Needs root and Debian's slurm-wlm, munge and iproute2. The cluster has its own network namespace, where only
# loopback exists, and its own process namespace, so that all of it ends with the command.
set -euo pipefail

if [[ $# -eq 0 ]]; then
    echo "usage: $0 COMMAND [ARGUMENTS]" >&2
    exit 2
fi
if [[ $$ -ne 1 || -z ${DISTRL_TEST_CLUSTER:-} ]]; then
    for program in unshare ip munged slurmctld slurmd; do
        if ! command -v "$program" >/dev/null; then
            echo "$0 needs $program: apt-get install slurm-wlm munge iproute2" >&2
            exit 2
        fi
    done
    DISTRL_TEST_CLUSTER=$(mktemp -d)
    export DISTRL_TEST_CLUSTER
    trap 'rm -rf "$DISTRL_TEST_CLUSTER"' EXIT
    unshare --net --pid --mount-proc --kill-child bash "$0" "$@"
    exit
fi

state=$DISTRL_TEST_CLUSTER
node=$(hostname -s)
chmod 755 "$state"
mkdir "$state/controller" "$state/node"

ip link set lo up
ip address add 127.0.0.2/8 dev lo # Slurm's look-ups fail on a machine whose only address is 127.0.0.1.

(umask 077 && head -c 1024 /dev/urandom >"$state/munge.key")
munged --force --key-file="$state/munge.key" --socket="$state/munge.socket" --pid-file="$state/munge.pid" \
    --log-file="$state/munge.log" --seed-file="$state/munge.seed"

# The node claims more than it may have, two GPUs among it. A job in `urgent` pre-empts those in `main`.
for gpu in 0 1; do
    mknod "$state/gpu$gpu" c 1 3 # Slurm counts only GPUs that have a device file. This is /dev/null's.
done
echo "Name=gpu Type=a100 File=$state/gpu[0-1]" >"$state/gres.conf"
export SLURM_CONF=$state/slurm.conf
cat >"$SLURM_CONF" <<EOF
ClusterName=distrl
SlurmctldHost=$node(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$state/munge.socket,cred_expire=10
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/controller.pid
SlurmdPidFile=$state/node.pid
SlurmctldLogFile=$state/controller.log
SlurmdLogFile=$state/node.log
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=1000
SchedulerParameters=sched_interval=2,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
GresTypes=gpu
NodeName=$node NodeAddr=127.0.0.1 CPUs=8 RealMemory=64000 Gres=gpu:a100:2
PartitionName=main Nodes=$node Default=YES PriorityTier=1
PartitionName=urgent Nodes=$node PriorityTier=2
EOF
slurmctld
slurmd

for _ in $(seq 60); do
    if [[ $(sinfo --noheader --partition=main --format=%T 2>/dev/null) == idle ]]; then
        "$@"
        exit
    fi
    sleep 1
done
echo "$0: the cluster did not start" >&2
tail -n 20 "$state/controller.log" "$state/node.log" >&2
exit 1
