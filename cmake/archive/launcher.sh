#!/bin/sh
# The archive's bin/mezzo. Its libraries have the paths of the machine that packed them built in,
# so this gives them others.

set -eu
root=$(readlink -f "$0")
root=${root%/bin/*}

export LD_LIBRARY_PATH="$root/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
export OPENSSL_CONF="${OPENSSL_CONF:-/dev/null}"

# The system's certificates if it has any, since they may include its owner's.
if [ -z "${CURL_CA_BUNDLE:-}${SSL_CERT_FILE:-}${REQUESTS_CA_BUNDLE:-}" ]; then
  for CURL_CA_BUNDLE in /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt \
    /etc/ssl/ca-bundle.pem "$root/share/cacert.pem"; do
    if [ -r "$CURL_CA_BUNDLE" ]; then break; fi
  done
  export CURL_CA_BUNDLE
fi

exec "$root/libexec/mezzo" "$@"
