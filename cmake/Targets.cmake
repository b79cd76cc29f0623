set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# A build's own RPATH is padded with empty entries, which load libraries from the working folder.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}" "$ORIGIN/../lib")
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
# That leaves out folders inside the project, which is where ./run installs libraries.
cmake_path(GET OdeonKlu_klu_LIBRARY PARENT_PATH klu_folder)
list(APPEND CMAKE_INSTALL_RPATH
  ${LibTorch_LIBRARY_DIR} $<TARGET_FILE_DIR:yaml-cpp::yaml-cpp> ${klu_folder})
if(OdeonCuda_FOUND)
  cmake_path(GET ODEON_CUDART PARENT_PATH cuda_libraries)
  list(APPEND CMAKE_INSTALL_RPATH ${cuda_libraries})
endif()
if(SKBUILD)
  # A wheel knows no path of the machine that built it. Torch is usually its neighbour.
  set(CMAKE_INSTALL_RPATH_USE_LINK_PATH OFF)
  set(CMAKE_INSTALL_RPATH "$ORIGIN/../lib" "$ORIGIN/../../torch/lib"
    "$ORIGIN/../../nvidia/cu13/lib" "$ORIGIN/../../nvidia/cuda_runtime/lib" "$ORIGIN/../../nvidia/cuda_nvrtc/lib")
  # The linker must still find what the libraries need in turn.
  add_link_options("LINKER:-rpath-link,${LibTorch_LIBRARY_DIR}:${klu_folder}")
endif()
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/odeon)

# Torch's headers take longer to parse than any one of our files, so files compile in batches.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16 CACHE STRING "How many sources are compiled as one")
function(odeon_configure target)
  target_compile_features(${target} PUBLIC cxx_std_23)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON)
  if(ODEON_WARNINGS_AS_ERRORS)
    set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR ON)
  endif()
endfunction()

# Makes the current folder the library odeon::NAME, with its headers under odeon/NAME/.
# Further arguments are sources to leave out.
function(odeon_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(TRANSFORM ARGN PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
  list(REMOVE_ITEM sources ${ARGN})
  add_library(odeon_${name} SHARED ${sources})
  add_library(odeon::${name} ALIAS odeon_${name})
  odeon_configure(odeon_${name})
  set_target_properties(odeon_${name} PROPERTIES EXPORT_NAME ${name})
  target_compile_options(odeon_${name} PRIVATE -fno-semantic-interposition -fno-math-errno -fopenmp-simd)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/include/odeon/${name} SYMBOLIC)
  target_include_directories(odeon_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
  install(TARGETS odeon_${name} EXPORT odeon INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endfunction()

# Puts a text file into a target, as `extern "C" const char SYMBOL[]`.
function(odeon_embed target symbol file)
  cmake_path(ABSOLUTE_PATH file)
  set(source ${PROJECT_BINARY_DIR}/embedded/${symbol}.cpp)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [=[
asm(R"(
.pushsection .rodata
.global @symbol@
@symbol@:
.incbin "@file@"
.byte 0
.popsection
)");
]=])
  target_sources(${target} PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS ${file} SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
