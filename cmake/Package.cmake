# The build folder is a package too, laid out like an installation.
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/odeon)
set(staged ${PROJECT_BINARY_DIR}/lib/cmake/odeon)
write_basic_package_version_file(${staged}/odeonConfigVersion.cmake COMPATIBILITY SameMinorVersion)
configure_file(cmake/odeonConfig.cmake.in ${staged}/odeonConfig.cmake @ONLY)
foreach(module FindLibTorch FindOdeonFmt)
  configure_file(cmake/${module}.cmake ${staged}/${module}.cmake COPYONLY)
endforeach()
install(DIRECTORY ${staged}/ DESTINATION ${package_folder} PATTERN "odeonTargets*" EXCLUDE)
export(EXPORT odeon NAMESPACE odeon:: FILE ${staged}/odeonTargets.cmake)
install(EXPORT odeon NAMESPACE odeon:: FILE odeonTargets.cmake DESTINATION ${package_folder})

# The headers of docs/api.md and docs/plugins.md, and whatever they include.
set(headers
  core/physics.h core/plugin.h core/problem.h core/registry.h core/solve/solve.h core/solve/solver.h
  models/export/export.h models/pinn.h models/surrogate.h models/ude.h models/windowed_pinn.h
  physics/battery/battery.h physics/battery/home_battery.h physics/equations/equations.h
  physics/grid/power_flow.h physics/grid/power_grid.h physics/modules.h
  physics/swing/equal_area.h physics/swing/multi_machine.h physics/swing/swing.h
  trainers/explain.h trainers/train.h
  apps/assessment.h apps/commands.h apps/config.h apps/grid/commands.h apps/saved_run.h
  apps/stability/study.h)
set(installed_headers)
while(headers)
  list(POP_FRONT headers header)
  list(APPEND installed_headers ${header})
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${header} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/odeon/${folder})
  file(STRINGS ${header} included REGEX "^#include \"odeon/")
  list(TRANSFORM included REPLACE "^#include \"odeon/(.*)\".*" "\\1")
  list(APPEND headers ${included})
  list(REMOVE_DUPLICATES headers)
  list(REMOVE_ITEM headers ${installed_headers})
endwhile()
list(TRANSFORM installed_headers PREPEND ${PROJECT_SOURCE_DIR}/)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${installed_headers})

install(FILES README.md LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/odeon)
install(DIRECTORY examples docs DESTINATION ${CMAKE_INSTALL_DATADIR}/odeon
        PATTERN "build" EXCLUDE)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  include(CPack)
endif()
