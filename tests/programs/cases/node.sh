# shellcheck shell=bash disable=SC2154 # ../run provides the variables
# Node runs workers that share memory, beside libuv's pool and V8's own threads.

prepare() {
    [ "$(node -p 'parseInt(process.versions.node)')" -ge 26 ] || reject "this needs Node.js 26"
    cp "$sources/workers.js" .
}

check() {
    subject node workers.js
}
