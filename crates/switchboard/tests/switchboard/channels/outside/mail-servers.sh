#!/usr/bin/env bash
# Runs Dovecot and Mailpit on loopback, with TLS, until standard input closes.
# Usage: mail-servers.sh TOOLS FOLDER IMAP_PORT IMAPS_PORT SMTP_PORT HTTP_PORT
set -euo pipefail
tools=$1 folder=$2
PATH=$PATH:/usr/sbin:$tools/bin
installed() { command -v "$1" >/dev/null; }

if ! installed dovecot; then
  as_root=$([ "$(id -u)" = 0 ] || echo sudo)
  # The package would start a server of its own, on every interface.
  [ ! -d /run/systemd/system ] || $as_root systemctl mask dovecot.service dovecot.socket
  $as_root apt-get update -qq
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends dovecot-imapd
fi >&2
if ! installed mailpit; then
  conda=$(command -v micromamba mamba conda | head -1) || true
  [ -n "$conda" ] || { echo "Install mailpit, or micromamba to fetch it with." >&2; exit 1; }
  "$conda" create --quiet --yes --prefix "$tools" --override-channels --channel conda-forge mailpit >&2
fi

cd "$folder"
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=localhost -keyout key.pem -out cert.pem \
  -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE 2>/dev/null
mkdir -p mail/{new,cur,tmp}
# Dovecot reads no mail as root.
user=$(id -un) login_user=$(id -un)
if [ "$user" = root ]; then
  user=dovecot login_user=dovenull
  chmod 755 . && chown -R $user mail
fi
cat >dovecot.conf <<CONF
base_dir = $folder/run
state_dir = $folder/run
log_path = /dev/stderr
protocols = imap
listen = 127.0.0.1
ssl_cert = <$folder/cert.pem
ssl_key = <$folder/key.pem
default_internal_user = $user
default_internal_group = $(id -gn $user)
default_login_user = $login_user
first_valid_uid = 1
mail_location = maildir:$folder/mail
passdb {
  driver = static
  args = password=p/w
}
userdb {
  driver = static
  args = uid=$user gid=$(id -gn $user) home=$folder/mail
}
service anvil {
  chroot =
}
service imap-login {
  chroot =
  inet_listener imap {
    port = $3
  }
  inet_listener imaps {
    port = $4
  }
}
CONF
trap 'kill $(jobs -p); wait' EXIT
dovecot -F -c dovecot.conf >&2 &
mailpit --quiet --database mailpit.db --smtp "127.0.0.1:$5" --listen "127.0.0.1:$6" --smtp-auth-accept-any --smtp-require-starttls \
  --smtp-tls-cert cert.pem --smtp-tls-key key.pem --disable-version-check --smtp-disable-rdns >&2 &
echo started
cat >/dev/null
