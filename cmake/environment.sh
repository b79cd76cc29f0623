# Shared by ./run and .ci/run.

# Shows a command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || { echo "$output" >&2; return 1; }
}

conda_tool() { command -v micromamba || command -v mamba || command -v conda; }

install_with_conda() {
  local tool action=create
  tool=$(conda_tool) || { echo "error: $1 needs micromamba, mamba or conda" >&2; return 1; }
  if [[ -d $environment/conda-meta ]]; then action=update; fi
  CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true quietly "$tool" env "$action" --prefix "$environment" --file "$1"
}

# Unpacks Debian's small libraries into a folder, which needs no root.
unpack_small_libraries() (
  mkdir -p "$1" && cd "$1"
  yaml_library=$(apt-cache depends libyaml-cpp-dev | grep -o 'libyaml-cpp[0-9][0-9.a-z]*' | head -1)
  date_library=$(apt-cache depends libhowardhinnant-date-dev | grep -o 'libdate-tz[0-9a-z]*' | head -1)
  mapfile -t klu_libraries < <(apt-cache depends libsuitesparse-dev |
    grep -oE '\blib(klu|amd|colamd|btf|suitesparseconfig)[0-9][0-9a-z]*' | sort -u)
  quietly apt-get download libyaml-cpp-dev "$yaml_library" libhowardhinnant-date-dev "$date_library" \
    libsuitesparse-dev "${klu_libraries[@]}" \
    libfmt-dev libeigen3-dev nlohmann-json3-dev libcli11-dev libgtest-dev libgmock-dev
  for package in *.deb; do dpkg-deb --extract "$package" . && rm "$package"; done
)

install_with_pip() {
  local tool
  for tool in python3 g++ apt-get; do
    command -v "$tool" >/dev/null || {
      echo "error: without micromamba, mamba or conda, $tool is needed; see docs/install.md" >&2
      return 1
    }
  done
  quietly python3 -m venv "$environment"
  quietly "$environment/bin/pip" install --requirement "$1"
  unpack_small_libraries "$environment/debian"
}

# cuda_packages FILE: prints the conda FILE with the CUDA build of LibTorch in place of the CPU's.
cuda_packages() {
  sed -E 's/(torch)=.*=cpu\*/\1=2.10=cuda129*/; s/gxx=.*/gxx=14/'  "$1"
  printf '  - %s\n' cuda-version=12.9 cuda-cudart-dev cuda-crt-dev_linux-64 cuda-nvrtc-dev
}

# use_environment FOLDER FILE: installs the packages of a conda or pip FILE in FOLDER unless they
# are there, puts them on the PATH, and sets $environment.
use_environment() {
  environment=$(realpath -m "$1")
  if ! cmp -s "$2" "$environment/.installed"; then
    echo "Installing the packages of $(basename "$2") in $environment" >&2
    if [[ $2 == *.yml ]]; then install_with_conda "$2"; else install_with_pip "$2"; fi
    cp "$2" "$environment/.installed"
  fi
  export PATH="$environment/bin:$PATH"
}
