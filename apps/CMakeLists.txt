odeon_library(apps main.cpp processes.cpp)
target_link_libraries(odeon_apps
  PUBLIC odeon::trainers odeon::physics
  PRIVATE nlohmann_json::nlohmann_json)
odeon_embed(odeon_apps odeon_plotly_script ${ODEON_PLOTLY_SCRIPT})
odeon_embed(odeon_apps odeon_report_page report/page.html)

foreach(file CMakeLists.txt cell.cpp cell.yaml check-module.cpp use.py)
  string(MAKE_C_IDENTIFIER odeon_template_${file} symbol)
  odeon_embed(odeon_apps ${symbol} ../examples/plugin/${file})
endforeach()

add_executable(odeon main.cpp processes.cpp)
add_executable(odeon::odeon ALIAS odeon)
odeon_configure(odeon)
target_link_libraries(odeon PRIVATE odeon::apps CLI11::CLI11)
if(MPI_CXX_FOUND)
  target_compile_definitions(odeon PRIVATE ODEON_MPI)
  target_link_libraries(odeon PRIVATE MPI::MPI_CXX)
endif()
install(TARGETS odeon EXPORT odeon)
