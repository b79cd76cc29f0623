odeon_library(core)
target_link_libraries(odeon_core
  PUBLIC LibTorch::LibTorch odeon::fmt
  PRIVATE yaml-cpp::yaml-cpp date::date-tz OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
target_compile_definitions(odeon_core
  PUBLIC ODEON_VERSION="${PROJECT_VERSION}"
  PRIVATE ODEON_BUILD_CXX="${CMAKE_CXX_COMPILER}")
odeon_embed(odeon_core odeon_kernel_abi compile/cpu/abi.h)
foreach(part vectors layers entries)
  odeon_embed(odeon_core odeon_kernel_${part} compile/cpu/${part}.inc)
endforeach()
