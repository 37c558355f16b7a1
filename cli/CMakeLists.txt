# The `tensel` program.
include(dependencies.cmake)

file(GLOB sources CONFIGURE_DEPENDS commands/*.cpp common/*.cpp data/*.cpp train/*.cpp)
tensel_join_by_folder(sources)
add_library(tensel_cli_objects OBJECT main.cpp ${sources})
target_include_directories(tensel_cli_objects PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tensel_cli_objects PUBLIC tensel::tensel fmt::fmt
                      PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json ${tensel_cli_libraries})
# The library does the arithmetic, so only the reading of tables repays a slower build.
target_compile_options(tensel_cli_objects PRIVATE $<$<CONFIG:Release>:-O1>)
list(FILTER sources INCLUDE REGEX "/cli/data[/.]")
set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
set_property(SOURCE main.cpp APPEND PROPERTY COMPILE_OPTIONS -O0)

function(tensel_add_program target ranks)
  add_executable(${target} ranks/${ranks}.cpp)
  target_link_libraries(${target} PRIVATE tensel_cli_objects ${ARGN})
endfunction()

if(TARGET tensel::mpi)
  tensel_add_program(tensel_cli with_mpi tensel::mpi)
  if(BUILD_TESTING)
    tensel_add_program(tensel_without_mpi without_mpi)
  endif()
else()
  tensel_add_program(tensel_cli without_mpi)
endif()
set_target_properties(tensel_cli PROPERTIES OUTPUT_NAME tensel)
if(TENSEL_INSTALL)
  install(TARGETS tensel_cli)
endif()
