cmake_minimum_required(VERSION 4.4)
project(odeon VERSION 0.1.0 LANGUAGES CXX)

option(ODEON_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(ODEON_WARNINGS_AS_ERRORS "Fail on compiler warnings" OFF)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)  # For Odeon's folders only, when it is part of another project.
endif()

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

foreach(folder core physics models trainers apps)
  add_subdirectory(${folder})
endforeach()
if(ODEON_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
include(cmake/Package.cmake)
