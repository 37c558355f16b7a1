# Finds or fetches what the library needs, and sorts it into these lists:
#   tensel_installed_targets   imported targets, which users of the static library link too
#   tensel_installed_packages  their names for find_package
#   tensel_installed_modules   their names for pkg-config
#   tensel_fetched_targets     targets that this build compiles
include(${CMAKE_CURRENT_LIST_DIR}/fetch.cmake)

find_package(Threads REQUIRED)
set(tensel_installed_targets Threads::Threads)
set(tensel_installed_packages Threads)
set(tensel_installed_modules "")
set(tensel_fetched_targets "")

# A project that includes Tensel may have its own copy already.
macro(tensel_find target)
  if(NOT TARGET ${target})
    find_package(${ARGN} QUIET)
  endif()
endmacro()

macro(tensel_use_installed target package module)
  list(APPEND tensel_installed_targets ${target})
  list(APPEND tensel_installed_packages ${package})
  list(APPEND tensel_installed_modules ${module})
endmacro()

tensel_find(hwy::hwy hwy 1.0.3)
if(TARGET hwy::hwy)
  tensel_use_installed(hwy::hwy hwy libhwy)
else()
  tensel_fetch(highway
    URL https://github.com/google/highway/archive/refs/tags/1.4.0.tar.gz
    URL_HASH SHA256=e72241ac9524bb653ae52ced768b508045d4438726a303f10181a38f764a453c
    DISABLE HWY_ENABLE_CONTRIB HWY_ENABLE_EXAMPLES HWY_ENABLE_INSTALL HWY_ENABLE_TESTS)
  list(APPEND tensel_fetched_targets hwy)
endif()

tensel_find(fmt::fmt fmt 9)
if(TARGET fmt::fmt)
  tensel_use_installed(fmt::fmt fmt fmt)
else()
  tensel_fetch(fmt
    URL https://github.com/fmtlib/fmt/archive/refs/tags/12.2.0.tar.gz
    URL_HASH SHA256=8b852bb5aa6e7d8564f9e81394055395dd1d1936d38dfd3a17792a02bebd7af0
    DISABLE FMT_INSTALL FMT_MODULE)
  list(APPEND tensel_fetched_targets fmt)
endif()

tensel_find(ZLIB::ZLIB ZLIB)
if(TARGET ZLIB::ZLIB)
  tensel_use_installed(ZLIB::ZLIB ZLIB zlib)
else()
  tensel_fetch(zlib
    URL https://github.com/madler/zlib/releases/download/v1.3.2/zlib-1.3.2.tar.gz
    URL_HASH SHA256=bb329a0a2cd0274d05519d61c667c062e06990d72e125ee2dfa8de64f0119d16
    DISABLE ZLIB_BUILD_SHARED ZLIB_BUILD_TESTING ZLIB_INSTALL)
  list(APPEND tensel_fetched_targets zlibstatic)
endif()

# These are header-only, so they are in none of the lists.
tensel_find(nlohmann_json::nlohmann_json nlohmann_json 3.10)
if(NOT TARGET nlohmann_json::nlohmann_json)
  tensel_fetch(nlohmann_json
    URL https://github.com/nlohmann/json/releases/download/v3.12.0/json.tar.xz
    URL_HASH SHA256=42f6e95cad6ec532fd372391373363b62a14af6d771056dbfc86160e6dfff7aa)
endif()

find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp)
set(tensel_protozero_headers ${PROTOZERO_INCLUDE_DIR})
if(NOT PROTOZERO_INCLUDE_DIR)
  message(STATUS "protozero is not installed; fetching it")
  FetchContent_Declare(protozero
    URL https://github.com/mapbox/protozero/archive/refs/tags/v1.8.2.tar.gz
    URL_HASH SHA256=68d1df951b4d8397355c8fc9ffed40d9c06282a877fe847403feac6edcee3ef1
    SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(protozero)
  set(tensel_protozero_headers ${protozero_SOURCE_DIR}/include)
endif()
