#!/bin/bash
# A sweep that outlasts Slurm's time limit: it stops cleanly, queues itself again, and resumes.
#
#     bench data dynaswarm-llama3-8b                      # once, where there is a network
#     sbatch examples/sweep.sbatch dynaswarm-llama3-8b    # the arguments are those of `bench run`
#
#SBATCH --job-name=swarmboard
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=8
#SBATCH --mem=64G
#SBATCH --time=08:00:00
#SBATCH --signal=B:TERM@120
#SBATCH --requeue
#SBATCH --open-mode=append

MOST_RESTARTS=30
export HF_HUB_OFFLINE=1 # what is missing is named at once, not waited for

bench run "$@" &
run=$!
trap 'kill -TERM $run' TERM
wait $run
code=$?
if [ $code -gt 128 ]; then # the signal ended the wait, and the run is still stopping
    wait $run
    code=$?
fi

# 3 means that work is left. Slurm refuses to requeue a job that you have cancelled.
if [ $code -eq 3 ] && [ "${SLURM_RESTART_COUNT:-0}" -lt $MOST_RESTARTS ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit $code
