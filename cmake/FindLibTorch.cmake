# Finds LibTorch under a prefix, in its archive or in PyTorch's wheel, and defines LibTorch::LibTorch.
# Torch's own package file is not used: for a CUDA build it demands the whole CUDA toolkit.
set(wheel_patterns ${CMAKE_PREFIX_PATH} $ENV{VIRTUAL_ENV})
list(TRANSFORM wheel_patterns APPEND "/lib/python3*/site-packages/torch")
file(GLOB wheels ${wheel_patterns})
# A wheel is built for one torch, whatever else there is. Conda's links to its libraries elsewhere.
if(EXISTS ${ODEON_TORCH_PACKAGE}/lib/libtorch_cpu.so)
  file(REAL_PATH ${ODEON_TORCH_PACKAGE}/lib/libtorch_cpu.so LibTorch_LIBRARY)
endif()
find_library(LibTorch_LIBRARY torch_cpu HINTS ${wheels} ${LibTorch_HINT} PATH_SUFFIXES lib)
if(LibTorch_LIBRARY)
  cmake_path(GET LibTorch_LIBRARY PARENT_PATH LibTorch_LIBRARY_DIR)
  cmake_path(GET LibTorch_LIBRARY_DIR PARENT_PATH LibTorch_PREFIX)
  set(api ${LibTorch_PREFIX}/include/torch/csrc/api/include)
  file(STRINGS ${LibTorch_PREFIX}/include/torch/headeronly/version.h parts REGEX "#define TORCH_VERSION_(MAJOR|MINOR|PATCH) ")
  list(TRANSFORM parts REPLACE "[^0-9]" "")
  list(JOIN parts "." LibTorch_VERSION)
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(LibTorch REQUIRED_VARS LibTorch_LIBRARY VERSION_VAR LibTorch_VERSION
  REASON_FAILURE_MESSAGE "add LibTorch's folder, or a Python environment with torch, to CMAKE_PREFIX_PATH")

if(LibTorch_FOUND AND NOT TARGET LibTorch::LibTorch)
  add_library(LibTorch::LibTorch INTERFACE IMPORTED GLOBAL)
  target_include_directories(LibTorch::LibTorch INTERFACE ${LibTorch_PREFIX}/include ${api})
  target_link_libraries(LibTorch::LibTorch INTERFACE ${LibTorch_LIBRARY} ${LibTorch_LIBRARY_DIR}/libc10.so)
endif()
