# Defines odeon::klu, for <suitesparse/klu.h>. Debian 12's SuiteSparse has no CMake package.
find_path(OdeonKlu_INCLUDE_DIR suitesparse/klu.h)
set(klu_variables)
set(OdeonKlu_LIBRARIES)
foreach(name klu amd colamd btf suitesparseconfig)
  find_library(OdeonKlu_${name}_LIBRARY ${name})
  list(APPEND klu_variables OdeonKlu_${name}_LIBRARY)
  list(APPEND OdeonKlu_LIBRARIES ${OdeonKlu_${name}_LIBRARY})
endforeach()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(OdeonKlu REQUIRED_VARS ${klu_variables} OdeonKlu_INCLUDE_DIR
  REASON_FAILURE_MESSAGE "Install Debian's libsuitesparse-dev or conda's libklu.")

if(OdeonKlu_FOUND AND NOT TARGET odeon::klu)
  add_library(odeon::klu INTERFACE IMPORTED GLOBAL)
  target_include_directories(odeon::klu INTERFACE ${OdeonKlu_INCLUDE_DIR})
  # A RUNPATH serves only direct dependencies, and Debian's KLU has none of its own. Where it is
  # unpacked rather than installed, the libraries that it needs are found only if we name them too.
  target_link_libraries(odeon::klu INTERFACE
    -Wl,--push-state,--no-as-needed ${OdeonKlu_LIBRARIES} -Wl,--pop-state)
endif()
