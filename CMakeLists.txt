cmake_minimum_required(VERSION 4.4)
project(tensel VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Trains and runs neural networks inside your program")

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "Tensel needs GCC 16 or later, got ${CMAKE_CXX_COMPILER_VERSION}")
endif()

# A project that includes Tensel, and a wheel, get the library alone.
set(tensel_standalone OFF)
if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  set(tensel_standalone ON)
  option(BUILD_TESTING "Build the tests" ON)
endif()
option(TENSEL_EXAMPLES "Build the examples" ${tensel_standalone})
option(TENSEL_BENCH "Build the benchmark program" ${tensel_standalone})
option(TENSEL_CLI "Build the tensel program" ${tensel_standalone})
option(TENSEL_MPI "Build tensel::mpi, if MPI is installed" ${tensel_standalone})
option(TENSEL_INSTALL "Install the library, its headers and its package files" ${tensel_standalone})
option(TENSEL_UNITY_BUILD "Compile each folder as one unit; OFF rebuilds less after an edit" ON)
option(TENSEL_PYTHON "Build the Python package into <build>/python" OFF)
option(TENSEL_FUZZ "Build the fuzzers of the file readers; needs clang" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

include(cmake/dependencies.cmake)
include(cmake/units.cmake)

# An including project's -ffast-math would lose NaNs and compensated sums. Contraction would make
# results depend on what the compiler chose to inline.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fno-fast-math -ffp-contract=off
                    -fno-math-errno -ffunction-sections -fdata-sections)
add_link_options(LINKER:--gc-sections)

# The static library, the shared one and the tests all use these objects.
file(GLOB_RECURSE tensel_sources CONFIGURE_DEPENDS src/*.cpp)
tensel_join_by_folder(tensel_sources)
add_library(tensel_objects OBJECT ${tensel_sources})
target_include_directories(tensel_objects PUBLIC include src)
target_include_directories(tensel_objects SYSTEM PRIVATE ${tensel_protozero_headers})
target_compile_definitions(tensel_objects PRIVATE TENSEL_VERSION="${PROJECT_VERSION}")
target_link_libraries(tensel_objects PUBLIC ${tensel_installed_targets} ${tensel_fetched_targets}
                                            nlohmann_json::nlohmann_json)

# Only the kernels repay the code size and build time of -O3. An including project that names no
# build type gets a fast library too.
set(tensel_optimized $<OR:$<CONFIG:Release,RelWithDebInfo>,$<CONFIG:>>)
target_compile_options(tensel_objects PRIVATE $<${tensel_optimized}:-O2>)
# Writing a model and building layers happen once, so their size matters more than their speed.
set(tensel_cold_sources ${tensel_sources})
list(FILTER tensel_cold_sources INCLUDE REGEX "/src/(onnx/export|nn)[/.]")
set_property(SOURCE ${tensel_cold_sources} APPEND PROPERTY COMPILE_OPTIONS
             $<${tensel_optimized}:-Os>)
list(FILTER tensel_sources INCLUDE REGEX "/src/backends/cpu[/.]")
set_property(SOURCE ${tensel_sources} APPEND PROPERTY COMPILE_OPTIONS $<${tensel_optimized}:-O3>
             -fno-trapping-math)
# Under ASan, guarding the scope of every inlined vector would triple the time that these take.
list(FILTER tensel_sources INCLUDE REGEX "/simd/")
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=address")
  set_property(SOURCE ${tensel_sources} APPEND PROPERTY COMPILE_OPTIONS -O1
               -fno-sanitize-address-use-after-scope)
endif()
# Interleaves the long chains of an exponential, which would fill the processor's queue one by one.
list(FILTER tensel_sources INCLUDE REGEX "/(math_loops|rows|scores).cpp$")
set_property(SOURCE ${tensel_sources} APPEND PROPERTY COMPILE_OPTIONS
             $<$<CXX_COMPILER_ID:GNU>:-fschedule-insns>)
# This pass keeps each sum of integers in two registers, which then do not suffice.
set_property(SOURCE src/backends/cpu/simd/byte_tiles.cpp APPEND PROPERTY COMPILE_OPTIONS
             $<$<CXX_COMPILER_ID:GNU>:-fno-tree-pre>)

add_library(tensel $<TARGET_OBJECTS:tensel_objects>)
add_library(tensel::tensel ALIAS tensel)
target_compile_features(tensel PUBLIC cxx_std_23)
target_include_directories(tensel PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(tensel PRIVATE ${tensel_installed_targets})
# Fetched dependencies become part of the library, so that an installed copy needs none of them.
foreach(target IN LISTS tensel_fetched_targets)
  target_sources(tensel PRIVATE $<TARGET_OBJECTS:${target}>)
endforeach()
set_target_properties(tensel PROPERTIES
  LINKER_LANGUAGE CXX
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LINK_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/exports.map)
target_link_options(tensel PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
# Workers and other threads' caches would outlive the code if dlclose unloaded it.
target_link_options(tensel PRIVATE LINKER:-z,nodelete)

if(TENSEL_INSTALL)
  include(cmake/install.cmake)
endif()
if(TENSEL_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI 3 COMPONENTS CXX)
  if(MPI_FOUND)
    add_subdirectory(mpi)
  endif()
endif()
if(TENSEL_CLI)
  add_subdirectory(cli)
endif()
if(tensel_standalone AND BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
if(TENSEL_EXAMPLES)
  add_subdirectory(examples)
endif()
if(TENSEL_BENCH)
  add_subdirectory(bench)
endif()
if(TENSEL_FUZZ)
  add_subdirectory(fuzz)
endif()
if(TENSEL_PYTHON OR (SKBUILD AND PROJECT_IS_TOP_LEVEL))
  add_subdirectory(python)
endif()
