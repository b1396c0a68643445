# What the suites share. Each installs the programs that it needs, unless they are there.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
TOOLS="$HOME/.cache/millrace"

step() {
  printf '\n== %s\n' "$*"
  "$@"
}

# need_debian PACKAGE...
need_debian() {
  dpkg -s "$@" >/dev/null 2>&1 && return
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@" >/dev/null
}

# need_conda NAME PROGRAM PACKAGE... leaves PROGRAM in $TOOLS/NAME/bin.
need_conda() {
  [[ -x $TOOLS/$1/bin/$2 ]] || step micromamba create -y -q -p "$TOOLS/$1" -c conda-forge "${@:3}"
}

need_tensorflow() {
  [[ -n ${TF_PYTHON:-} ]] && return
  need_conda tf python python=3.11 tensorflow-cpu=2.19.1
  export TF_PYTHON="$TOOLS/tf/bin/python"
}
