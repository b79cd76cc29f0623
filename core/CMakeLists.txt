if(OdeonCuda_FOUND)
  odeon_library(core compile/gpu/no_cuda.cpp)
  target_link_libraries(odeon_core PRIVATE odeon::cuda)
else()
  odeon_library(core compile/gpu/cuda.cpp)
endif()
target_link_libraries(odeon_core
  PUBLIC LibTorch::LibTorch odeon::fmt
  PRIVATE yaml-cpp::yaml-cpp date::date-tz odeon::klu Eigen3::Eigen OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
target_compile_definitions(odeon_core
  PUBLIC ODEON_VERSION="${PROJECT_VERSION}"
  PRIVATE ODEON_BUILD_CXX="${CMAKE_CXX_COMPILER}" EIGEN_DONT_PARALLELIZE)
odeon_embed(odeon_core odeon_kernel_arithmetic compile/arithmetic.inc)
odeon_embed(odeon_core odeon_kernel_look_up compile/look_up.inc)
foreach(file cpu/abi.h cpu/vectors.inc cpu/products.inc cpu/layers.inc cpu/entries.inc
    arrays/operations.inc arrays/entries.inc gpu/abi.h gpu/values.inc gpu/entries.inc)
  string(REGEX REPLACE "(.*)/(.*)\\..*" "odeon_\\1_\\2" symbol ${file})
  odeon_embed(odeon_core ${symbol} compile/${file})
endforeach()
