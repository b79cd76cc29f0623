include(CMakeFindDependencyMacro)
find_dependency(Torch)
find_dependency(fmt)
include(${CMAKE_CURRENT_LIST_DIR}/odeonTargets.cmake)
