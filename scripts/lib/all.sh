# shellcheck shell=bash
# Loads the launchers' library.

# shellcheck source=scripts/lib/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/common.sh"
. "$ROOT/scripts/lib/settings.sh"
. "$ROOT/scripts/lib/preflight.sh"
. "$ROOT/scripts/lib/build.sh"
. "$ROOT/scripts/lib/cluster.sh"
. "$ROOT/scripts/lib/mounts.sh"
. "$ROOT/scripts/lib/runner.sh"
. "$ROOT/scripts/lib/tunnels.sh"
