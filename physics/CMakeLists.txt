odeon_library(physics)
target_link_libraries(odeon_physics PUBLIC odeon::core PRIVATE Eigen3::Eigen)
