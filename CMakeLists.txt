cmake_minimum_required(VERSION 3.25)
project(tensel VERSION 0.1.0 LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

find_package(hwy REQUIRED)
find_package(fmt REQUIRED)
find_package(ZLIB REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)

file(GLOB_RECURSE tensel_sources CONFIGURE_DEPENDS src/*.cpp)
add_library(tensel ${tensel_sources})
add_library(tensel::tensel ALIAS tensel)
target_compile_features(tensel PUBLIC cxx_std_20)
target_include_directories(tensel PUBLIC include PRIVATE src)
target_compile_definitions(tensel PRIVATE TENSEL_VERSION="${PROJECT_VERSION}")
# Contraction would make results depend on what the compiler chose to inline.
target_compile_options(tensel PRIVATE -Wall -Wextra -ffp-contract=off -fno-math-errno)
target_link_libraries(tensel PRIVATE hwy::hwy fmt::fmt ZLIB::ZLIB nlohmann_json::nlohmann_json
                                     Threads::Threads)
set_target_properties(tensel PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
                                        POSITION_INDEPENDENT_CODE ON)
