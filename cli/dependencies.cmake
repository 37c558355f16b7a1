# Finds or fetches what the program needs beyond the library's own dependencies, and lists the
# compiled ones in tensel_cli_libraries.
tensel_find(CLI11::CLI11 CLI11 2.1)
if(NOT TARGET CLI11::CLI11)
  tensel_fetch(cli11
    URL https://github.com/CLIUtils/CLI11/archive/refs/tags/v2.7.2.tar.gz
    URL_HASH SHA256=46eef3101da70852ec7af026e09d485ccee81813331c8c6052d39344443b83da)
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
  URL https://github.com/JuliaStrings/utf8proc/archive/refs/tags/v2.12.0.tar.gz
  URL_HASH SHA256=f564011d38b2888d583d510b08e69ffa15aa117155db1b9b49ef1dfe1fa25111)
