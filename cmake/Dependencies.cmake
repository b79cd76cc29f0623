list(APPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_LIST_DIR})
find_package(LibTorch 2.10 REQUIRED)
find_package(OpenMP REQUIRED)
find_package(OdeonFmt REQUIRED)
find_package(yaml-cpp REQUIRED)
if(NOT TARGET yaml-cpp::yaml-cpp)  # Before version 0.8.
  add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()
find_package(date REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)

# Plotly's script comes with its Python package.
set(plotly_patterns ${CMAKE_PREFIX_PATH})
list(TRANSFORM plotly_patterns APPEND "/lib/python3*/site-packages/plotly/package_data")
file(GLOB plotly_folders ${plotly_patterns} "/usr/lib/python3/dist-packages/plotly/package_data")
find_file(ODEON_PLOTLY_SCRIPT plotly.min.js PATHS ${plotly_folders} REQUIRED)
