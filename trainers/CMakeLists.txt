odeon_library(trainers)
target_link_libraries(odeon_trainers PUBLIC odeon::models)
