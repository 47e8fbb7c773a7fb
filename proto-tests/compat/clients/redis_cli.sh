#!/usr/bin/env bash
# Usage: redis_cli.sh PORT plain|cluster
set -euo pipefail

cli=(redis-cli -h 127.0.0.1 -p "$1")
if [[ $2 == cluster ]]; then cli+=(-c); fi

expect() {
    [[ $2 == "$1" ]] || { echo "expected '$1', got '$2'" >&2; exit 1; }
}

expect kettle "$("${cli[@]}" GET product:1)"

expect "errors: 0, replies: 3" "$(printf 'INCR a\r\nINCR b\r\nINCR a\r\n' | "${cli[@]}" --pipe | tail -n 1)"
expect "2 1" "$("${cli[@]}" MGET a b | xargs)"
expect "a b" "$("${cli[@]}" --scan --pattern '?' | sort | xargs)"

expect "OK OK QUEUED QUEUED 3 3" "$(printf 'WATCH a\nMULTI\nINCR a\nGET a\nEXEC\n' | "${cli[@]}" | xargs)"

coproc SUBSCRIBER { exec "${cli[@]}" SUBSCRIBE news; }
trap 'kill "$SUBSCRIBER_PID"' EXIT
expect_lines() {
    for expected in "$@"; do
        read -r -t 60 -u "${SUBSCRIBER[0]}" line
        expect "$expected" "$line"
    done
}
expect_lines subscribe news 1
expect 1 "$("${cli[@]}" PUBLISH news hello)"
expect_lines message news hello
