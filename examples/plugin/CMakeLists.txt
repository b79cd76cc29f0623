cmake_minimum_required(VERSION 4.4)
project(cell LANGUAGES CXX)

find_package(odeon REQUIRED)
add_library(physics MODULE ${PROJECT_NAME}.cpp)
set_target_properties(physics PROPERTIES OUTPUT_NAME ${PROJECT_NAME})
target_link_libraries(physics PRIVATE odeon::core)

enable_testing()
add_executable(check-module check-module.cpp)
target_link_libraries(check-module PRIVATE odeon::core)
add_test(NAME closed_form COMMAND check-module $<TARGET_FILE:physics>)
