# Finds or fetches what the program needs beyond the library's own dependencies, and lists the
# compiled ones in tensel_cli_libraries.
tensel_find(CLI11::CLI11 CLI11 2.1)
if(NOT TARGET CLI11::CLI11)
  tensel_fetch(cli11
    URL https://github.com/CLIUtils/CLI11/archive/refs/tags/v2.4.2.tar.gz
    URL_HASH SHA256=f2d893a65c3b1324c50d4e682c0cdc021dd0477ae2c048544f39eed6654b699a)
endif()

if(TARGET ZLIB::ZLIB)
  set(tensel_cli_libraries ZLIB::ZLIB)
else()
  set(tensel_cli_libraries zlibstatic)
endif()

# For a library that is the file NAME.c with `header`, and has no CMake package. Other arguments go
# to FetchContent_Declare.
macro(tensel_use_c_library name library header)
  find_path(${name}_INCLUDE_DIR ${header})
  find_library(${name}_LIBRARY ${library})
  if(${name}_INCLUDE_DIR AND ${name}_LIBRARY)
    add_library(tensel_${name} INTERFACE)
    target_include_directories(tensel_${name} SYSTEM INTERFACE ${${name}_INCLUDE_DIR})
    target_link_libraries(tensel_${name} INTERFACE ${${name}_LIBRARY})
  else()
    message(STATUS "${name} is not installed; fetching it")
    enable_language(C)
    FetchContent_Declare(${name} ${ARGN} SOURCE_SUBDIR none)
    FetchContent_MakeAvailable(${name})
    add_library(tensel_${name} STATIC ${${name}_SOURCE_DIR}/${name}.c)
    target_include_directories(tensel_${name} SYSTEM PUBLIC ${${name}_SOURCE_DIR})
  endif()
  list(APPEND tensel_cli_libraries tensel_${name})
endmacro()

tensel_use_c_library(libcsv csv csv.h
  GIT_REPOSITORY https://github.com/rgamble/libcsv.git
  GIT_TAG b1d5212831842ee5869d99bc208a21837e4037d5)
tensel_use_c_library(utf8proc utf8proc utf8proc.h
  URL https://github.com/JuliaStrings/utf8proc/archive/refs/tags/v2.9.0.tar.gz
  URL_HASH SHA256=18c1626e9fc5a2e192311e36b3010bfc698078f692888940f1fa150547abb0c1)
