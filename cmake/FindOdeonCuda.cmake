# Defines odeon::cuda: LibTorch's CUDA libraries, the CUDA runtime and NVRTC, from version 12.8 on.
# The libraries that LibTorch itself loads come first. A wheel lacks some headers, which
# nvidia-cuda-crt or a toolkit has.
find_program(ODEON_NVCC nvcc HINTS ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES bin)
cmake_path(SET toolkit NORMALIZE "${ODEON_NVCC}/../..")
file(GLOB beside_torch ${LibTorch_PREFIX}/../nvidia/cu* ${LibTorch_PREFIX}/targets/*)
set(places ${beside_torch} $ENV{CUDA_HOME} ${toolkit})
find_library(ODEON_CUDART NAMES libcudart.so.13 libcudart.so.12 NAMES_PER_DIR HINTS ${places} PATH_SUFFIXES lib lib64)
string(REGEX MATCH "[0-9]+$" cuda_major "${ODEON_CUDART}")
find_library(ODEON_NVRTC NAMES libnvrtc.so.${cuda_major} HINTS ${places} PATH_SUFFIXES lib lib64)

# Structures change between major versions, so headers of another one would link and then misread them.
function(odeon_suits_runtime result folder)
  if(EXISTS ${folder}/cuda_runtime_api.h)
    file(STRINGS ${folder}/cuda_runtime_api.h version REGEX "^#define CUDART_VERSION ")
    string(REGEX MATCH "[0-9]+" version "${version}")
  endif()
  if(NOT version MATCHES "^${cuda_major}...$" OR version LESS 12080)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_path(ODEON_CUDA_INCLUDE crt/host_defines.h HINTS ${places} PATH_SUFFIXES include VALIDATOR odeon_suits_runtime)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(OdeonCuda REQUIRED_VARS ODEON_NVRTC ODEON_CUDART ODEON_CUDA_INCLUDE
  REASON_FAILURE_MESSAGE "A GPU needs the headers of LibTorch's own CUDA, version ${cuda_major} (12.8 or newer). \
Beside PyTorch's wheel, run: pip install 'cuda-toolkit[crt]'. Otherwise, set CUDA_HOME to that toolkit.")

if(OdeonCuda_FOUND AND NOT TARGET odeon::cuda)
  add_library(odeon::cuda INTERFACE IMPORTED)
  target_include_directories(odeon::cuda INTERFACE ${ODEON_CUDA_INCLUDE})
  # Nothing calls into torch_cuda by name: it registers its operators when it is loaded.
  target_link_libraries(odeon::cuda INTERFACE ${ODEON_CUDART} ${ODEON_NVRTC} ${LibTorch_LIBRARY_DIR}/libc10_cuda.so
    "-Wl,--push-state,--no-as-needed" ${LibTorch_LIBRARY_DIR}/libtorch_cuda.so "-Wl,--pop-state")
endif()
