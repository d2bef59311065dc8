# Real Slurm on hosts made of namespaces: slurmctld on node1, and on each of node2 to node4 a slurmd
# with four processors and two GPUs. The GPUs are device files that lead nowhere.
#
#   load ../support/slurm
#   setup_file() { slurm_up; }
#   teardown_file() { hosts_down; }

# shellcheck source=hosts.bash
source "${BASH_SOURCE[0]%/*}/hosts.bash"

# Only the backfill scheduler starts heterogeneous jobs.
configure_slurm() {
    cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=node1
SlurmUser=root
StateSaveLocation=/run/slurm-state
SlurmdSpoolDir=/run/slurmd
SlurmctldLogFile=$HOSTS_FOLDER/slurmctld.log
SlurmdLogFile=$HOSTS_FOLDER/%n.slurmd.log
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,bf_interval=1
ReturnToService=2
GresTypes=gpu
NodeName=node[2-4] CPUs=4 Gres=gpu:2
PartitionName=all Nodes=ALL Default=YES
END
    echo 'Name=gpu File=/run/gpu[0-1]' >"$HOSTS_FOLDER/gres.conf"
}

all_idle() {
    [[ $(on node1 sinfo --noheader --format '%t %D') == "idle 3" ]]
}

slurm_up() {
    local host

    hosts_up 4
    export SLURM_CONF=$HOSTS_FOLDER/slurm.conf
    configure_slurm
    (umask 077 && head -c 128 /dev/urandom >"$HOSTS_FOLDER/munge.key")

    on_all sh -c 'mkdir /run/munge /run/slurm-state /run/slurmd &&
        mknod /run/gpu0 c 1 3 && mknod /run/gpu1 c 1 5'
    on_all munged --force --key-file "$HOSTS_FOLDER/munge.key" --log-file /run/munge/log \
        --seed-file /run/munge/seed 3>&-
    on node1 slurmctld 3>&-
    wait_until on node1 scontrol ping
    for host in node2 node3 node4; do
        on $host slurmd 3>&-
    done
    wait_until all_idle
}
