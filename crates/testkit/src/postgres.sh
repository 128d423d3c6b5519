# Runs a scratch PostgreSQL on port $1 until standard input closes, which it does however the parent ends.
# A line that says `stop` or `start` does that, and each is answered with a line.
set -e
for bin in /usr/lib/postgresql/*/bin; do PATH=$bin:$PATH; done
data=$(mktemp -d)
cd "$data"

# PostgreSQL refuses to run as root.
as=
if [ "$(id -u)" = 0 ]; then
  chown nobody "$data"
  as="setpriv --reuid=nobody --regid=$(id -g nobody) --clear-groups"
fi

trap '$as pg_ctl -D "$data/db" -m immediate stop >/dev/null 2>&1 || true; rm -rf "$data"' EXIT
trap exit INT TERM
$as initdb -D "$data/db" -U postgres -A trust -E UTF8 --no-locale --no-sync >/dev/null
port=$1
start() {
  $as pg_ctl -D "$data/db" -l "$data/log" -w -o "-p $port -h 127.0.0.1 -k '' -c max_connections=300" start >/dev/null ||
    { cat "$data/log" >&2; exit 1; }
}
start
exec 2>/dev/null
while echo ready && read -r order; do
  if [ "$order" = start ]; then start; else $as pg_ctl -D "$data/db" -m immediate -w stop >/dev/null; fi
done
