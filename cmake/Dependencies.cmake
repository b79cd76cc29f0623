find_package(Torch 2.10 REQUIRED)
find_package(OpenMP REQUIRED)
find_package(fmt REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(date REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)

# Plotly's script comes with its Python package.
set(plotly_patterns ${CMAKE_PREFIX_PATH})
list(TRANSFORM plotly_patterns APPEND "/lib/python3*/site-packages/plotly/package_data")
file(GLOB plotly_folders ${plotly_patterns} "/usr/lib/python3/dist-packages/plotly/package_data")
find_file(ODEON_PLOTLY_SCRIPT plotly.min.js PATHS ${plotly_folders} REQUIRED)
