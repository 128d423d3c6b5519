# Shared by ./run and ./test, which source it from the top of the checkout.

installed() { command -v "$1" >/dev/null; }

need_toolchains() {
  PATH=$PATH:$HOME/.cargo/bin
  installed cargo || { echo "Install Rust 1.95 or later first: https://rustup.rs" >&2; exit 1; }
  installed npm || { echo "Install Node.js 20.19 or later first: https://nodejs.org" >&2; exit 1; }
}

install_web_packages() {
  [ web/node_modules/.package-lock.json -nt web/package-lock.json ] || npm --prefix web ci --no-audit --no-fund
}

# The tests start a PostgreSQL of their own, and drive a real browser.
missing_test_packages() {
  installed initdb || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || echo postgresql
  installed chromium || [ -n "${CHROMIUM:-}" ] || echo chromium fonts-liberation
}

install_test_programs() {
  local missing as_root=
  missing=$(missing_test_packages)
  [ -n "$missing" ] || return 0
  installed apt-get || { echo "Install these and put them on PATH first:" $missing >&2; exit 1; }
  [ "$(id -u)" = 0 ] || as_root=sudo
  $as_root apt-get update -qq
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >/dev/null
}
