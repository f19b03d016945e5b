#!/bin/bash
# A Slurm job for a sweep that takes longer than the time limit. Shortly before the limit, it stops cleanly and queues
# itself again, and the next job resumes the sweep.
#
#     bench data dynaswarm-llama3-8b                      # once, on a machine with a network connection
#     sbatch examples/sweep.sbatch dynaswarm-llama3-8b    # the arguments are those of `bench run`
#
# As a job array, each job makes its own share of the runs. They can all use one --out, so there is nothing to merge.
#
#     sbatch --array=0-3 examples/sweep.sbatch dynaswarm-llama3-8b
#     bench leaderboard                                   # when all have finished
#
#SBATCH --job-name=swarmboard
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=8
#SBATCH --mem=64G
#SBATCH --time=08:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

export HF_HUB_OFFLINE=1 # report missing data or weights at once, without trying to download them

# Count the array from 0. To repeat only some of its jobs, give the original number of jobs in SHARDS.
shard=()
if [ -n "$SLURM_ARRAY_TASK_ID" ]; then
    shard=(--shard "$SLURM_ARRAY_TASK_ID/${SHARDS:-$SLURM_ARRAY_TASK_COUNT}")
fi

bench run "$@" "${shard[@]}" &
run=$!
trap 'out_of_time=1; kill -TERM $run' USR1
trap 'kill -TERM $run' TERM
wait $run
code=$?
if [ $code -gt 128 ]; then # a signal interrupted `wait`, so wait again until the run has stopped
    wait $run
    code=$?
fi

# Exit code 3 means that work is left. A spent token budget or a crashed engine also gives 3, but those need your
# attention, so the job is queued again only if it ran out of time.
# Note that --max-total-tokens applies anew each time the job starts, not to the whole sweep.
if [ $code -eq 3 ] && [ -n "$out_of_time" ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit $code
