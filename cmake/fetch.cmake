include_guard()
include(FetchContent)

# Downloads a release and adds it as static libraries, which are built only on demand and are not
# installed. DISABLE names options of the dependency; other arguments go to FetchContent_Declare.
function(tensel_fetch name)
  FetchContent_GetProperties(${name} POPULATED added_by_parent_project)
  if(added_by_parent_project)
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" DISABLE)
  message(STATUS "${name} is not installed; fetching it")
  set(CMAKE_POLICY_DEFAULT_CMP0063 NEW)  # It follows our symbol visibility.
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)  # Its options follow plain variables.
  set(CMAKE_C_VISIBILITY_PRESET hidden)
  foreach(option BUILD_SHARED_LIBS BUILD_TESTING ${arg_DISABLE})
    set(${option} OFF)
  endforeach()
  # A SOURCE_SUBDIR that does not exist leaves add_subdirectory to us: before CMake 3.28,
  # FetchContent cannot pass EXCLUDE_FROM_ALL.
  FetchContent_Declare(${name} ${arg_UNPARSED_ARGUMENTS} SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(${name})
  FetchContent_GetProperties(${name} SOURCE_DIR source BINARY_DIR binary)
  add_subdirectory(${source} ${binary} EXCLUDE_FROM_ALL SYSTEM)
endfunction()
