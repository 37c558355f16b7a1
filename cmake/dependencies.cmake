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
    URL https://github.com/google/highway/archive/refs/tags/1.2.0.tar.gz
    URL_HASH SHA256=7e0be78b8318e8bdbf6fa545d2ecb4c90f947df03f7aadc42c1967f019e63343
    DISABLE HWY_ENABLE_CONTRIB HWY_ENABLE_EXAMPLES HWY_ENABLE_INSTALL HWY_ENABLE_TESTS)
  list(APPEND tensel_fetched_targets hwy)
endif()

tensel_find(fmt::fmt fmt 9)
if(TARGET fmt::fmt)
  tensel_use_installed(fmt::fmt fmt fmt)
else()
  tensel_fetch(fmt
    URL https://github.com/fmtlib/fmt/archive/refs/tags/11.0.2.tar.gz
    URL_HASH SHA256=6cb1e6d37bdcb756dbbe59be438790db409cdb4868c66e888d5df9f13f7c027f
    DISABLE FMT_INSTALL)
  list(APPEND tensel_fetched_targets fmt)
endif()

tensel_find(ZLIB::ZLIB ZLIB)
if(TARGET ZLIB::ZLIB)
  tensel_use_installed(ZLIB::ZLIB ZLIB zlib)
else()
  tensel_fetch(zlib
    URL https://github.com/madler/zlib/releases/download/v1.3.1/zlib-1.3.1.tar.gz
    URL_HASH SHA256=9a93b2b7dfdac77ceba5a558a580e74667dd6fede4585b91eefb60f03b72df23
    DISABLE ZLIB_BUILD_EXAMPLES)
  list(APPEND tensel_fetched_targets zlibstatic)
endif()

# These are header-only, so they are in none of the lists.
tensel_find(nlohmann_json::nlohmann_json nlohmann_json 3.10)
if(NOT TARGET nlohmann_json::nlohmann_json)
  tensel_fetch(nlohmann_json
    URL https://github.com/nlohmann/json/releases/download/v3.11.3/json.tar.xz
    URL_HASH SHA256=d6c65aca6b1ed68e7a182f4757257b107ae403032760ed6ef121c9d55e81757d)
endif()

find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp)
set(tensel_protozero_headers ${PROTOZERO_INCLUDE_DIR})
if(NOT PROTOZERO_INCLUDE_DIR)
  message(STATUS "protozero is not installed; fetching it")
  FetchContent_Declare(protozero
    URL https://github.com/mapbox/protozero/archive/refs/tags/v1.7.1.tar.gz
    URL_HASH SHA256=27e0017d5b3ba06d646a3ec6391d5ccc8500db821be480aefd2e4ddc3de5ff99
    SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(protozero)
  set(tensel_protozero_headers ${protozero_SOURCE_DIR}/include)
endif()
