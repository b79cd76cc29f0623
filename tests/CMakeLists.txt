find_package(GTest REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
include(GoogleTest)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(odeon_tests ${sources})
odeon_configure(odeon_tests)
# The tests' own code is never the slow part, and it compiles three times as fast this way.
target_compile_options(odeon_tests PRIVATE -O0)
target_include_directories(odeon_tests PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(odeon_tests PRIVATE ODEON_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  ODEON_HAS_CUDA=$<IF:$<BOOL:${OdeonCuda_FOUND}>,true,false>)
target_link_libraries(odeon_tests
  PRIVATE odeon::apps nlohmann_json::nlohmann_json GTest::gmock GTest::gtest_main)

# CI leaves these out to stay within its time.
option(ODEON_LONG_TESTS "Run the longest tests too" ON)
if(NOT ODEON_LONG_TESTS)
  string(JOIN : long_tests
    Agreement.BatteryExample
    Coverage.CorrelatedNoise Coverage.Ensembles Coverage.NoisyFirstSample Coverage.ProportionalNoise
    EachNetwork.FisherKppIsExplainedAndCarriedToAnotherLength
    Example.TwoMachinesTrainAsOneWideNetwork
    Switching.StaticFrictionHoldsWithinANarrowBand/eager
    WindowedPinn.InertiaAndDampingComeBackWithHonestErrors)
  set(filter TEST_FILTER -${long_tests})
endif()

# Tests run side by side, where threads that wait for each other would waste the cores.
set(cache ODEON_CACHE=${CMAKE_CURRENT_BINARY_DIR}/kernels)
gtest_discover_tests(odeon_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES ${filter}
                     PROPERTIES ENVIRONMENT ${cache} ENVIRONMENT_MODIFICATION OMP_NUM_THREADS=set:1 TIMEOUT 600)

# These use the command, the installed package and PyTorch from outside, as a user does.
file(GLOB scripts CONFIGURE_DEPENDS outside/test_*.py)
if(CMAKE_CXX_FLAGS_RELEASE MATCHES -fsanitize)
  list(FILTER scripts EXCLUDE REGEX test_package)  # Its programs are built without sanitizers.
  list(APPEND cache MPIR_CVAR_CH4_NETMOD=ofi)  # MPICH's UCX transport reads past a buffer of its own.
endif()
if(NOT ODEON_PYTHON OR CMAKE_CXX_FLAGS_RELEASE MATCHES -fsanitize)
  list(FILTER scripts EXCLUDE REGEX test_python_)
endif()
foreach(script ${scripts})
  cmake_path(GET script STEM name)
  add_test(NAME outside.${name} COMMAND Python3::Interpreter -B ${script})
  set_tests_properties(outside.${name} PROPERTIES TIMEOUT 900 COST 100 ENVIRONMENT
    "${cache};OMP_NUM_THREADS=1;ODEON_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_BINARY_DIR}/python;CXX=${CMAKE_CXX_COMPILER};READELF=${CMAKE_READELF};MPIEXEC=$<$<BOOL:${MPI_CXX_FOUND}>:${MPIEXEC_EXECUTABLE}>")
endforeach()
