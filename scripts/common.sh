# shellcheck shell=bash
# Sourced by the scripts in this folder: installs the environments of env/ and drives CMake.

set -euo pipefail
shopt -s inherit_errexit

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
build_dir=$root/build
cache=${XDG_CACHE_HOME:-$HOME/.cache}/mezzo
envs=$cache/envs
build_env=$envs/build
build_options=()
package_python=$root/build-python/venv/bin/python

say() { echo "mezzo: $*" >&2; }

die() {
  say "$*"
  exit 1
}

# Prints the packages that env/NAME.yml asks for, one a line.
packages_of() { sed -n 's/^  - \([^ ]*\).*/\1/p' "$root/scripts/env/$1.yml"; }

fetch_micromamba() {
  local target=$1 platform
  platform=linux-$(uname -m | sed 's/^x86_64$/64/')
  local url=https://github.com/mamba-org/micromamba-releases/releases/latest/download
  mkdir -p "$(dirname "$target")"
  curl --fail --silent --location --connect-timeout 20 --output "$target.part" \
    "$url/micromamba-$platform" && chmod +x "$target.part" &&
    "$target.part" --version >/dev/null && mv "$target.part" "$target"
}

# Runs micromamba, mamba or conda, whichever there is.
package_manager() {
  local tool own=$cache/micromamba/bin/micromamba
  for tool in micromamba mamba conda; do
    if command -v "$tool" >/dev/null; then
      "$tool" "$@"
      return
    fi
  done
  [[ -x $own ]] || fetch_micromamba "$own" 2>/dev/null ||
    die "could not download micromamba with curl; put micromamba, mamba or conda on PATH"
  MAMBA_ROOT_PREFIX=$cache/micromamba "$own" "$@"
}

# Brings $envs/NAME up to date with env/NAME.yml. The stamp beside it is written last, so an
# interrupted install starts over.
ensure_env() (
  local name=$1 packages
  local prefix=$envs/$name stamp=$envs/$name.packages
  [[ $OSTYPE == linux* ]] || die "the scripts need Linux; use CMake with your own LibTorch"
  mkdir -p "$envs"
  exec {lock}>"$prefix.lock"
  flock "$lock"
  if [[ -d $prefix ]] && packages_of "$name" | cmp --silent - "$stamp"; then return; fi

  say "installing the $name environment from conda-forge into $prefix"
  rm -rf "$stamp" "$prefix"
  mapfile -t packages < <(packages_of "$name")
  # CUDA's packages install on a machine without a driver too.
  CONDA_OVERRIDE_CUDA=${CONDA_OVERRIDE_CUDA:-12.9} package_manager create --yes --quiet \
    --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}" >&2
  packages_of "$name" >"$stamp"
)

# Makes $envs/peers: the python environment, with the libraries of env/peers.txt on top.
ensure_peers() {
  ensure_env python
  "$envs/python/bin/python" -m venv --system-site-packages --without-pip "$envs/peers"
  "$envs/peers/bin/python" -m pip install --quiet --requirement "$root/scripts/env/peers.txt"
}

# Prints how many compilers to run at once: one a core, and one for each 2 GiB of available memory.
job_count() {
  if [[ -n ${CMAKE_BUILD_PARALLEL_LEVEL:-} ]]; then
    echo "$CMAKE_BUILD_PARALLEL_LEVEL"
    return
  fi
  local cores kib limit
  cores=$(env -u OMP_NUM_THREADS nproc)
  kib=$(awk '/^MemAvailable/ { print $2 }' /proc/meminfo)
  # A container may be allowed far less than its host has.
  limit=$(cat /sys/fs/cgroup/memory.max 2>/dev/null || true)
  if [[ $limit =~ ^[0-9]+$ ]] && ((limit / 1024 < kib)); then kib=$((limit / 1024)); fi
  local fits=$((kib < 2 ** 21 ? 1 : kib / 2 ** 21))
  echo $((fits < cores ? fits : cores))
}

# Makes the functions below build into build-cuda/, with CUDA.
use_cuda() {
  build_dir=$root/build-cuda
  build_env=$envs/cuda
  build_options=(-DMEZZO_USE_CUDA=ON -DCMAKE_CUDA_COMPILER="$build_env/bin/nvcc"
    -DCMAKE_CUDA_HOST_COMPILER="$build_env/bin/g++"
    ${CUDAARCHS:+-DMEZZO_CUDA_ARCHITECTURES="$CUDAARCHS"})
}

use_build_env() {
  ensure_env "${build_env##*/}"
  export PATH=$build_env/bin:$PATH
  # Another environment's flags would bring in its headers and libraries.
  unset CPPFLAGS CXXFLAGS LDFLAGS CMAKE_PREFIX_PATH TORCH_INSTALL_PREFIX
}

# configure DIR COMPILER OPTIONS... configures DIR afresh if these or the environments have changed.
# Ninja would not notice a new environment, because packages keep the times of their files.
configure() {
  local dir=$1 compiler=$2 recipe
  shift 2
  local options=(-S "$root" -B "$dir" -G Ninja -DCMAKE_CXX_COMPILER="$compiler"
    -DCMAKE_PREFIX_PATH="$build_env" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
    -DMEZZO_BUILD_BENCHMARKS=ON "$@")
  recipe=$(printf '%s\n' "${options[@]}" &&
    cksum {"$build_env","${compiler%/bin/*}"}/conda-meta/history)
  if [[ -f $dir/build.ninja && -f $dir/recipe && $(<"$dir/recipe") == "$recipe" ]]; then return; fi
  cmake --fresh --log-level=ERROR "${options[@]}" >&2
  ninja -C "$dir" -t clean >/dev/null
  echo "$recipe" >"$dir/recipe"
}

# build TARGET... builds into $build_dir. Every script uses this one configuration, so that none of
# them undoes another's work.
build() {
  use_build_env
  # With paths relative to the checkout, another checkout shares the objects outside unity builds.
  local ccache="ccache;cache_dir=$cache/ccache;base_dir=$root;depend_mode=true"
  # The environments have the same compiler, which finds other headers in each.
  ccache+=";namespace=${build_env##*/}"
  ccache+=";sloppiness=pch_defines,time_macros,include_file_mtime,include_file_ctime"
  # Under its full name, the compiler leads CMake to the environment's binutils.
  configure "$build_dir" "$build_env/bin/$(g++ -dumpmachine)-g++" "${build_options[@]}" \
    -DCMAKE_CXX_COMPILER_LAUNCHER="$ccache" -DCMAKE_LINKER_TYPE=MOLD -DMEZZO_WERROR=ON
  ninja -C "$build_dir" -j "$(job_count)" "$@" >&2
}

site_packages_of() { "$1" -c 'import sysconfig; print(sysconfig.get_path("purelib"))'; }

# Builds the Python package's wheel, and installs it for $package_python: a new virtual environment
# that sees PyTorch and the peers, and nothing of the checkout.
install_python_package() {
  ensure_peers
  use_build_env
  local work=$root/build-python peers=$envs/peers/bin/python
  rm -rf "$work/venv" "$work/wheel"
  CXX=$build_env/bin/$(g++ -dumpmachine)-g++ CMAKE_BUILD_PARALLEL_LEVEL=$(job_count) \
    "$peers" -m pip wheel --quiet --no-build-isolation --no-deps --wheel-dir "$work/wheel" \
    -C build-dir="$work/cmake" -C cmake.define.CMAKE_PREFIX_PATH="$build_env" \
    -C cmake.define.MEZZO_WERROR=ON "$root"
  "$envs/python/bin/python" -m venv --system-site-packages --without-pip "$work/venv"
  site_packages_of "$peers" >"$(site_packages_of "$package_python")/peers.pth"
  "$package_python" -m pip install --quiet --no-deps "$work"/wheel/*.whl
}

# Prints the calling script's opening comment, if its first argument asks for help.
offer_help() {
  if [[ ${1:-} == -h || ${1:-} == --help ]]; then
    sed -n '2,/^$/s/^# \?//p' "$0"
    exit 0
  fi
}
