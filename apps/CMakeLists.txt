odeon_library(apps)
target_link_libraries(odeon_apps
  PUBLIC odeon::trainers odeon::physics
  PRIVATE nlohmann_json::nlohmann_json)
odeon_embed(odeon_apps odeon_plotly_script ${ODEON_PLOTLY_SCRIPT})
odeon_embed(odeon_apps odeon_report_page report/page.html)

add_executable(odeon main.cpp)
odeon_configure(odeon)
target_link_libraries(odeon PRIVATE odeon::apps CLI11::CLI11)
install(TARGETS odeon EXPORT odeon)
