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
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

export HF_HUB_OFFLINE=1 # what is missing is named at once, not waited for

bench run "$@" &
run=$!
trap 'out_of_time=1; kill -TERM $run' USR1
trap 'kill -TERM $run' TERM
wait $run
code=$?
if [ $code -gt 128 ]; then # a signal ended the wait, and the run is still stopping
    wait $run
    code=$?
fi

# 3 means that work is left. A spent budget or a dead engine gives it too, and those are for you to look at.
# --max-total-tokens holds for each turn, not for the whole sweep.
if [ $code -eq 3 ] && [ -n "$out_of_time" ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit $code
