# The package is laid out in the build folder's python/, where PYTHONPATH can find it.
find_package(Python3 REQUIRED COMPONENTS Interpreter Development.Module)
set(package ${PROJECT_BINARY_DIR}/python/odeon)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
Python3_add_library(odeon_python MODULE WITH_SOABI ${sources})
odeon_configure(odeon_python)
# pybind11 comes with torch's headers, and so is the one that torch's own bindings use.
target_link_libraries(odeon_python PRIVATE odeon::apps ${LibTorch_LIBRARY_DIR}/libtorch_python.so)
# Nothing here is the slow part.
target_compile_options(odeon_python PRIVATE -O1)
set_target_properties(odeon_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package} CXX_VISIBILITY_PRESET hidden)
set_property(TARGET odeon_python APPEND PROPERTY INSTALL_RPATH "$ORIGIN/lib" "$ORIGIN/../../lib")

file(GLOB modules RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/odeon CONFIGURE_DEPENDS odeon/*.py*)
file(MAKE_DIRECTORY ${package})
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/_odeon_installation.py ${package}/../_odeon_installation.py SYMBOLIC)
file(WRITE ${package}/built_for.txt "${LibTorch_VERSION}\n")
if(OdeonCuda_FOUND)
  file(APPEND ${package}/built_for.txt "libtorch_cuda.so\n")
endif()
foreach(module ${modules} py.typed)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/odeon/${module} ${package}/${module} SYMBOLIC)
endforeach()
