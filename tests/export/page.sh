#!/bin/bash
# The HTML page, in a real browser. The cases are in page.mjs, since they share one browser.
# shellcheck source=tests/support/tap.sh
. "$(dirname "$0")/../support/tap.sh"

: "${CHROMIUM:=$(command -v chromium || command -v chromium-browser || echo chromium)}"
for program in node "$CHROMIUM"; do
    if ! command -v "$program" >/dev/null; then
        printf '1..1\nok 1 - the page works in a browser # SKIP %s is not installed\n' "$program"
        exit
    fi
done

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit
CHROMIUM=$CHROMIUM node "$SRCDIR/tests/export/page.mjs"
