cmake_minimum_required(VERSION 4.4)
project(odeon_examples LANGUAGES CXX)

find_package(odeon REQUIRED)
foreach(name ude pinn own_loss solve)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE odeon::trainers odeon::physics)
endforeach()

# Torch's headers take most of the time, so they are read only once.
target_precompile_headers(ude PRIVATE <torch/torch.h>)
foreach(name pinn own_loss solve)
  target_precompile_headers(${name} REUSE_FROM ude)
endforeach()

add_executable(run_exported run_exported.cpp)
target_compile_features(run_exported PRIVATE cxx_std_23)
target_link_libraries(run_exported PRIVATE LibTorch::LibTorch)
