# Shared by ./run and .ci/run.

# Shows a command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || { echo "$output" >&2; return 1; }
}

# use_environment FOLDER FILE: installs FILE's packages in FOLDER unless they are there, puts them
# on the PATH, and sets $environment.
use_environment() {
  environment=$(realpath -m "$1")
  if ! cmp -s "$2" "$environment/.installed.yml"; then
    local tool action=create
    tool=$(command -v micromamba || command -v mamba || command -v conda) || {
      echo "error: micromamba, mamba or conda is needed; docs/install.md shows how to do without" >&2
      return 1
    }
    if [[ -d $environment/conda-meta ]]; then action=update; fi
    echo "Installing the packages of $(basename "$2") in $environment" >&2
    CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true quietly "$tool" env "$action" --prefix "$environment" --file "$2"
    cp "$2" "$environment/.installed.yml"
  fi
  export PATH="$environment/bin:$PATH"
}
