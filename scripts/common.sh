# shellcheck shell=bash disable=SC2034
# Sourced by the other scripts. They run in the checkout, and keep their files in $scratch.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD
scratch=$(mktemp -d)
chmod 755 "$scratch"
daemons=() # Process ids, to be stopped at the end.
trap clean_up EXIT

clean_up() {
    if ((${#daemons[@]})); then
        kill "${daemons[@]}" || true
        wait "${daemons[@]}" || true
    fi
    chmod -R u+w "$scratch"
    rm -rf "$scratch"
}

step() { printf '\n== %s\n' "$*"; }

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

need_root() { [ "$(id -u)" = 0 ] || fail "run $0 as root: it installs system packages."; }

apt_install() {
    dpkg -s "$@" > /dev/null 2>&1 && return
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends "$@"
}

# Root may write anywhere, so under root the command runs as `nobody`.
as_user() {
    if [ "$(id -u)" = 0 ]; then
        setpriv --reuid=nobody --regid=nogroup --clear-groups "$@"
    else
        "$@"
    fi
}

# check_study FOLDER N: it has a report, and N segmentations that each overlap the manual labels.
check_study() {
    [ -s "$1/group/report.html" ] || fail "no report"
    python3 - "$1/group/metrics.tsv" "$2" << 'END'
import csv, statistics, sys

rows = list(csv.DictReader(open(sys.argv[1]), delimiter="\t"))
results = sorted({(row["method"], row["case"]) for row in rows})
assert len(results) == int(sys.argv[2]), f"expected {sys.argv[2]} segmentations: {results}"
for result in results:
    dice = statistics.mean(float(r["dice"]) for r in rows if (r["method"], r["case"]) == result)
    print(*result, f"mean Dice {dice:.1f}")
    assert dice > 70
END
}
