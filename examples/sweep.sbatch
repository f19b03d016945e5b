#!/bin/bash
# A Slurm array in which each job makes its share of a sweep. All use one --out, so there is nothing to merge. Shortly
# before the time limit, a job stops cleanly and queues itself again, and then resumes.
#
#     bench data dynaswarm-llama3-8b                                  # once, on a machine with a network connection
#     sbatch --array=0-3 examples/sweep.sbatch dynaswarm-llama3-8b    # the arguments are those of `bench run`
#     bench leaderboard                                               # when all jobs have finished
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

# The array counts from 0. To repeat only some of its jobs, give the original number of jobs in SHARDS.
bench run "$@" ${SLURM_ARRAY_TASK_ID:+--shard "$SLURM_ARRAY_TASK_ID/${SHARDS:-$SLURM_ARRAY_TASK_COUNT}"} &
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
