#!/usr/bin/env bash
# usage: arm_packages.sh FOLDER PACKAGE...
# Makes FOLDER a system root for arm64, from Debian's -dev packages with their shared libraries and
# from GCC 16's standard library. The system's own packages and lists stay as they are.
set -euo pipefail

folder=$(realpath -m "$1")
packages=(libc6-dev linux-libc-dev "${@:2}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial cache
options=(-qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
  -o Dir::State::Lists="$work/lists" -o Dir::State::Status=/dev/null -o Dir::Cache="$work/cache")
apt-get "${options[@]}" update
# A library's package has a version in its name, so its name is looked up.
mapfile -t libraries < <(apt-cache "${options[@]:1}" depends --important "${packages[@]}" |
  awk '$1 == "Depends:" && $2 ~ /^z?lib/ && $2 !~ /-dev/ { print $2 }')
apt-get "${options[@]}" download "${packages[@]}" "${libraries[@]}"
for package in *.deb; do dpkg-deb --extract "$package" root; done
find root -lname '/*' | while read -r link; do ln -srf "root$(readlink "$link")" "$link"; done
micromamba create --quiet --yes --prefix "$work/root/gcc" --channel conda-forge \
  lib{gcc,stdcxx}-devel_linux-aarch64=16
mkdir -p "$(dirname "$folder")"
mv root "$folder"
