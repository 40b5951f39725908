#!/bin/sh
# Lyle et al.'s Figures 1 to 3, into the current folder. Arguments, such as workers=1, go to every command.
# Run it again after an interruption: it goes on from where it stopped.
set -eu
given=$*

lab() {
    folder=$1
    shift
    [ -f "$folder/summary.txt" ] || distrl lab "$@" $given --out "$folder"
}

figure() {
    name=$1 experiment=$2 size=$3 search=$4 runs=${5-seeds=10}
    lab "$name/search" step_sizes $size $search
    lab "$name" "$experiment" $size $runs step_sizes="$name/search/search.csv"
}

figure networks_acrobot networks "games=Acrobot-v1 updates=20000 evaluations=20" "networks=mlp seeds=2"
figure networks_cartpole networks "games=CartPole-v1 updates=10000 evaluations=20" "networks=mlp seeds=2"
figure fourier_cartpole fourier "games=CartPole-v1 updates=4000 evaluations=60" "networks=fourier seeds=2"
figure fourier_acrobot fourier "games=Acrobot-v1 updates=5000 evaluations=20" \
    "networks=fourier seeds=1 acrobot_order=4" "acrobot_orders=4 seeds=5"
