#!/usr/bin/env bash
# Runs on each host of a cloud machine, in the uploaded checkout.
#   host.sh train EXTRA FLAGS...   starts the run unless it has started, and shows its log until it ends
#   host.sh stop                   makes it save, and waits
# The run outlives the connection, and holds the lock until it ends.
set -euo pipefail
cd "$(dirname "$0")/.."

# cloud.py reads these. They differ from anything that gcloud or ssh exits with.
FAILED=70
STOPPED=75

install_and_train() {
    # Ubuntu 22.04 on TPUs has Python 3.10, so uv brings the one in .python-version.
    curl -LsSf --retry 5 https://astral.sh/uv/0.14.0/install.sh | env UV_UNMANAGED_INSTALL="$PWD/.uv" sh &&
        .uv/uv venv .venv &&
        .uv/uv pip install --python .venv/bin/python ".[$1,gcs]" &&
        .venv/bin/dst-jax train "${@:2}"
}

case $1 in
train)
    if [ ! -e pid ]; then
        exec 9>lock
        flock 9
        : >log
        setsid bash launch/host.sh detached "${@:2}" </dev/null >>log 2>&1 &
        echo $! >pid
        exec 9>&-
    fi
    flock lock true &
    tail -n 100 -f -s 0.1 --pid=$! log
    # There is no status after a reboot, or after a signal that reached the whole run.
    case $(cat status 2>/dev/null || echo 143) in
    0) exit 0 ;;
    143) exit $STOPPED ;;
    *) exit $FAILED ;;
    esac
    ;;
detached)
    status=0
    install_and_train "${@:2}" || status=$?
    echo $status >status
    ;;
stop)
    if ! flock -n lock true; then
        kill -TERM -- "-$(cat pid)"
        flock -w 300 lock true
    fi
    ;;
esac
