cmake_minimum_required(VERSION 3.25)
project(cell LANGUAGES CXX)

find_package(odeon REQUIRED)
add_library(cell MODULE cell.cpp)
target_link_libraries(cell PRIVATE odeon::core)
