include_guard()
include(FetchContent)

# Downloads a release and adds it as static libraries, which are built only on demand and are not
# installed. DISABLE names options of the dependency; other arguments go to FetchContent_Declare.
function(tensel_fetch name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" DISABLE)
  message(STATUS "${name} is not installed; fetching it")
  set(CMAKE_POLICY_DEFAULT_CMP0063 NEW)  # It follows our symbol visibility.
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)  # Its options follow plain variables.
  set(CMAKE_C_VISIBILITY_PRESET hidden)
  foreach(option BUILD_SHARED_LIBS BUILD_TESTING ${arg_DISABLE})
    set(${option} OFF)
  endforeach()
  FetchContent_Declare(${name} ${arg_UNPARSED_ARGUMENTS} EXCLUDE_FROM_ALL SYSTEM)
  FetchContent_MakeAvailable(${name})
endfunction()
