#!/bin/sh
# Builds and tests the plugin, and leaves the package in build/my_plugin-VERSION.tar.gz.
# Arguments go to CMake: -Dgrapnel_ROOT=PREFIX, if grapnel is not on the PATH.
set -eu
cd "$(dirname "$0")"
cmake -B build -DCMAKE_BUILD_TYPE=Release "$@"
cmake --build build
ctest --test-dir build --output-on-failure --no-tests=error
cmake --build build --target dist
