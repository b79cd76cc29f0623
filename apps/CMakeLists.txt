odeon_library(apps main.cpp processes.cpp mpi_module.cpp)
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
target_link_libraries(odeon PRIVATE odeon::apps CLI11::CLI11 ${CMAKE_DL_LIBS})
if(MPI_CXX_FOUND)
  add_library(odeon_mpi MODULE mpi_module.cpp)
  odeon_configure(odeon_mpi)
  target_link_libraries(odeon_mpi PRIVATE odeon::apps MPI::MPI_CXX)
  add_dependencies(odeon odeon_mpi)
  install(TARGETS odeon_mpi DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
install(TARGETS odeon EXPORT odeon)
