# Defines odeon::cuda: LibTorch's CUDA libraries, the CUDA runtime and NVRTC, from version 12.8 on.
# The libraries that LibTorch itself loads come first. A wheel lacks some headers, which a toolkit has.
find_program(ODEON_NVCC nvcc HINTS ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES bin)
cmake_path(SET toolkit NORMALIZE "${ODEON_NVCC}/../..")
file(GLOB beside_torch ${LibTorch_PREFIX}/../nvidia/cu* ${LibTorch_PREFIX}/targets/*)
find_path(ODEON_CUDA_INCLUDE crt/host_defines.h HINTS ${beside_torch} ${toolkit} PATH_SUFFIXES include)
find_library(ODEON_CUDART NAMES libcudart.so.13 libcudart.so.12 NAMES_PER_DIR HINTS ${beside_torch} ${toolkit} PATH_SUFFIXES lib lib64)
find_library(ODEON_NVRTC NAMES libnvrtc.so.13 libnvrtc.so.12 NAMES_PER_DIR HINTS ${beside_torch} ${toolkit} PATH_SUFFIXES lib lib64)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(OdeonCuda REQUIRED_VARS ODEON_NVRTC ODEON_CUDART ODEON_CUDA_INCLUDE
  REASON_FAILURE_MESSAGE "so Odeon will run on the CPU only. For a GPU, set CUDA_HOME to the CUDA toolkit.")

if(OdeonCuda_FOUND AND NOT TARGET odeon::cuda)
  add_library(odeon::cuda INTERFACE IMPORTED)
  target_include_directories(odeon::cuda INTERFACE ${ODEON_CUDA_INCLUDE})
  # Nothing calls into torch_cuda by name: it registers its operators when it is loaded.
  target_link_libraries(odeon::cuda INTERFACE ${ODEON_CUDART} ${ODEON_NVRTC} ${LibTorch_LIBRARY_DIR}/libc10_cuda.so
    "-Wl,--push-state,--no-as-needed" ${LibTorch_LIBRARY_DIR}/libtorch_cuda.so "-Wl,--pop-state")
endif()
