#!/usr/bin/env bash
# usage: hosts.sh MPIRUN MEZZO FIXTURES
# A job on three hosts, over TCP. Each is a set of namespaces with a disk of its own, on a bridge in a
# network that has nothing else.
set -euo pipefail

if [[ ${1:-} != --inside ]]; then
  isolated=(unshare --net --mount --pid --fork --mount-proc --kill-child)
  ((EUID == 0)) || isolated+=(--map-root-user)
  if ! command -v ip nsenter >/dev/null || ! "${isolated[@]}" ip link add name one type veth peer name other; then
    echo "Skipped: needs iproute2, and the right to make namespaces"
    exit 77
  fi
  work=$(mktemp -d)
  trap 'rm -r "$work"' EXIT
  "${isolated[@]}" "$0" --inside "$work" "$@"
  exit
fi

work=$2 mpirun=$3 mezzo=$4 fixtures=$5
disk=$work/disk
patience=3

fail() {
  echo "FAILED: $*"
  cat "$work/log"
  exit 1
}

on() { nsenter --target "$(<"$work/pid$1")" --net --mount --uts --wd="/proc/$(<"$work/pid$1")/root$disk" "${@:2}"; }

fill_disk() {
  cp -r "$fixtures/bert_gelu" "$1/model"
  sed -i -E 's/(dropout[a-z_]*": )0\.[0-9]+/\10.0/' "$1/model/config.json"
  for row in {1..60}; do
    echo "{\"text\": \"$(tr 0-9 a-j <<<"$((row * 7919))" | sed 's/./& /g')\", \"label\": $((row % 2))}"
  done >"$1/train.jsonl"
}

start_host() {
  unshare --net --mount --uts sh -c "mount -t tmpfs none '$disk' && hostname host$1 && echo \$\$ >'$work/pid$1' && exec sleep 600" &
  until [[ -s $work/pid$1 ]]; do sleep 0.05; done
  ip link add "link$1" type veth peer name eth0 netns "$(<"$work/pid$1")"
  ip link set "link$1" master bridge up
  on "$1" sh -c "ip link set lo up && ip address add 10.0.0.$1/24 dev eth0 && ip link set eth0 up"
  fill_disk "/proc/$(<"$work/pid$1")/root$disk"
}

export HOME=$disk TMPDIR=$disk HF_HUB_OFFLINE=1 OMPI_MCA_btl=self,tcp
train=("$mezzo" train --task classification --model_name_or_path model --train_file train.jsonl --fp32
  --optim sgd --learning_rate 0.05 --lr_scheduler_type constant --logging_steps 1 --output_dir out
  --overwrite_output_dir --ddp_timeout "$patience")

# usage: job HOSTS FLAG...
job() {
  timeout --kill-after 1 40 "$mpirun" --prtemca plm_ssh_agent "$work/agent" --prtemca plm_ssh_no_tree_spawn 1 \
    --map-by node --host "$1" --wdir "$disk" "${train[@]}" "${@:2}" >"$work/log" 2>&1
}

# Up to fp32 sums in another order.
expect_losses_of_one_process() {
  (cd "$disk" && "${train[@]}" --per_device_train_batch_size 6 --max_steps "$1" --save_strategy no 2>/dev/null)
  paste <(cut -d, -f2 "$disk/out/metrics.jsonl") <(on 1 cut -d, -f2 out/metrics.jsonl) |
    awk -F'[:\t]' -v steps="$1" '($2 - $4) ^ 2 < 1e-8 { ++same } END { exit same != steps || NR != steps }' ||
    fail "the losses are not those of one process"
}

# usage: expect_end_after RANK COMMAND...
expect_end_after() {
  on 1 rm -rf out
  job "$all" --per_device_train_batch_size 2 --max_steps 1000000 --save_steps 5 --save_total_limit 1 &
  local launcher=$! start
  until grep -qs 'step 6:' "$work/log"; do
    kill -0 "$launcher" || fail "the job did not start"
    sleep 0.05
  done
  "${@:2}"
  start=$SECONDS
  while grep -qsx mezzo /proc/[0-9]*/comm; do
    ((SECONDS - start < patience + 10)) || fail "a process is still running"
    sleep 0.1
  done
  wait "$launcher" && fail "the job succeeded"
  grep -q "rank $1 on host$(($1 + 1)) has not answered" "$work/log" || fail "rank $1 is not named"
}

# usage: expect_resume HOSTS BATCH
expect_resume() {
  local steps=$(($(on 1 cat out/metrics.jsonl | wc -l) + 3))
  job "$1" --per_device_train_batch_size "$2" --max_steps "$steps" --resume_from_checkpoint True || fail "no resume"
  grep -q 'resuming from' "$work/log" || fail "it started again"
  on 2 sh -c '! ls -d mezzo-checkpoint-* out 2>/dev/null' || fail "host 2 is left with files"
  expect_losses_of_one_process "$steps"
  : >"$work/log"
}

# In this namespace of process ids, all are this script's.
power_off() {
  local network process
  network=$(readlink "/proc/$(<"$work/pid$1")/ns/net")
  ip link set "link$1" down
  for process in /proc/[0-9]*; do
    [[ $(readlink "$process/ns/net") != "$network" ]] || kill -KILL "${process#/proc/}" || true
  done
}

mkdir "$disk"
fill_disk "$disk"
# Open MPI's launcher waits for a lost host until TCP gives up, by default after 15 minutes.
echo 3 >/proc/sys/net/ipv4/tcp_retries2
ip link set lo up
ip link add bridge type bridge
ip address add 10.0.0.254/24 dev bridge
ip link set bridge up
for host in 1 2 3; do start_host "$host"; done
# In place of ssh, which does not learn at once that a host is dead.
cat >"$work/agent" <<END
#!/bin/sh
while [ "\${1#-}" != "\$1" ]; do shift; done
host=\${1##*.}; shift
nsenter --target "\$(cat '$work/pid'\$host)" --net --mount --uts sh -c "\$*" || sleep 8
END
chmod +x "$work/agent"
all=10.0.0.1,10.0.0.2,10.0.0.3

echo "The result is one process's"
job "$all" --per_device_train_batch_size 2 --max_steps 12 || fail "the job failed"
expect_losses_of_one_process 12

echo "Other records on one host are refused"
on 2 sed -i.same 1d train.jsonl
job "$all" --max_steps 1 && fail "the job succeeded"
grep -q 'rank 1 has another --train_file' "$work/log" || fail "rank 1 is not named"
on 2 mv train.jsonl.same train.jsonl

echo "A cut link ends the job, which resumes"
expect_end_after 1 ip link set link2 down
ip link set link2 up
expect_resume "$all" 2

echo "A dead host ends the job, which resumes without it"
expect_end_after 2 power_off 3
expect_resume 10.0.0.1,10.0.0.2 3
