#!/bin/sh
# usage: prelink.sh LD OBJCOPY OUTPUT ARCHIVE...
# Joins the parts of a shim's runtime into one relocatable object. Only its graft_shim_ names and
# AddressSanitizer's options stay global, so no other can clash with one of the traced library's.
set -eu
ld=$1 objcopy=$2 output=$3
shift 3
"$ld" -r -o "$output" --whole-archive "$@"
"$objcopy" --strip-debug --wildcard --keep-global-symbol='graft_shim_*' \
    --keep-global-symbol=__asan_default_options "$output"
