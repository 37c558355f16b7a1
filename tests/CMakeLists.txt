find_package(GTest 1.11 CONFIG QUIET)
if(NOT TARGET GTest::gmock)
  tensel_fetch(googletest
    URL https://github.com/google/googletest/archive/refs/tags/v1.18.0.tar.gz
    URL_HASH SHA256=6e3191c1455468b3fc35a417fb565c1c5071aee1b7e7f85e30cf48a98d37d8b5
    DISABLE INSTALL_GTEST)
endif()
find_package(rapidcheck QUIET)
if(NOT rapidcheck_FOUND)
  set(RC_ENABLE_GTEST ON)
  tensel_fetch(rapidcheck
    GIT_REPOSITORY https://github.com/emil-e/rapidcheck.git
    GIT_TAG ff6af6fc683159deb51c543b065eba14dfcf329b)
endif()

# The library with its internal headers and symbols, whether or not `tensel` is shared.
add_library(tensel_internal STATIC)
target_link_libraries(tensel_internal PUBLIC tensel_objects GTest::gmock GTest::gtest_main
                                             rapidcheck_gtest)
target_include_directories(tensel_internal PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
# Tests take far longer to compile than to run.
target_compile_options(tensel_internal INTERFACE -O0)
# Clang reports RapidCheck's use of std::aligned_storage, though it is in a system header.
target_compile_options(tensel_internal INTERFACE
                       $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)

# Only others' headers are precompiled, so that no edit of ours makes the result stale.
if(CMAKE_CXX_COMPILER_LAUNCHER MATCHES "ccache$")
  list(PREPEND CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros)
endif()
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_executable(test_headers EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
target_link_libraries(test_headers PRIVATE tensel_internal)
target_precompile_headers(test_headers PRIVATE
  <algorithm> <cmath> <filesystem> <fstream> <random> <thread> <variant>
  <fmt/format.h> <gmock/gmock.h> <gtest/gtest.h> <rapidcheck.h>)

# One program for each folder of C++ tests.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.cpp)
list(FILTER sources EXCLUDE REGEX "^(docs|install|mpi)/")
list(TRANSFORM sources REPLACE "/.*" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
foreach(folder IN LISTS folders)
  file(GLOB sources ${folder}/*.cpp)
  tensel_join_by_folder(sources)
  add_executable(test_${folder} ${sources})
  target_link_libraries(test_${folder} PRIVATE tensel_internal)
  if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_precompile_headers(test_${folder} REUSE_FROM test_headers)
  endif()
  # Tests named Soak... are long or large, and are left to `./dev soak`.
  add_test(NAME ${folder} COMMAND test_${folder} --gtest_brief=1 --gtest_filter=-*.Soak*)
  set_tests_properties(${folder} PROPERTIES ENVIRONMENT RC_PARAMS=seed=1)
endforeach()

target_link_options(test_embedding PRIVATE LINKER:--wrap=pthread_mutex_lock,--wrap=pthread_once)

if(TARGET tensel::mpi)
  add_executable(test_mpi mpi/data_parallel_test.cpp)
  target_link_libraries(test_mpi PRIVATE tensel::mpi MPI::MPI_CXX GTest::gtest_main)
  target_compile_options(test_mpi PRIVATE -O0)
  foreach(ranks 2 3)
    add_test(NAME mpi_${ranks} COMMAND ${PROJECT_SOURCE_DIR}/scripts/mpirun_here -n ${ranks}
                                       --bind-to none $<TARGET_FILE:test_mpi> --gtest_brief=1)
    set_tests_properties(mpi_${ranks} PROPERTIES TIMEOUT 120 RUN_SERIAL ON)
  endforeach()
endif()
