# The extension module, and around it an importable package in this folder of the build tree.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_hint OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind 3.1 CONFIG REQUIRED HINTS "${nanobind_hint}")

set(package "${CMAKE_CURRENT_BINARY_DIR}/tensel")

file(GLOB binding_sources CONFIGURE_DEPENDS src/*.cpp)
tensel_join_by_folder(binding_sources)
nanobind_add_module(tensel_extension NB_STATIC NB_SUPPRESS_WARNINGS ${binding_sources})
target_link_libraries(tensel_extension PRIVATE tensel::tensel)
target_compile_options(tensel_extension PRIVATE -Wall -Wextra)
target_link_options(tensel_extension PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(tensel_extension PROPERTIES OUTPUT_NAME _C
                                                  LIBRARY_OUTPUT_DIRECTORY "$<1:${package}>")

# Links, so that an edit to the Python source needs no build.
file(GLOB_RECURSE python_sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}"
     tensel/*.py tensel/py.typed)
foreach(source IN LISTS python_sources)
  cmake_path(GET source PARENT_PATH folder)
  file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/${folder}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/${source}" "${CMAKE_CURRENT_BINARY_DIR}/${source}"
       SYMBOLIC COPY_ON_ERROR)
endforeach()

set(stubs __init__ functional init layers ops optim)
list(TRANSFORM stubs REPLACE ".+" "${package}/_C/\\0.pyi")
nanobind_add_stub(tensel_python MODULE tensel._C RECURSIVE INCLUDE_PRIVATE OUTPUT ${stubs}
                  OUTPUT_PATH "${package}" PATTERN_FILE "${CMAKE_CURRENT_SOURCE_DIR}/stubs.pattern"
                  PYTHON_PATH "${CMAKE_CURRENT_BINARY_DIR}" DEPENDS tensel_extension)

if(SKBUILD)
  # The system's C++ library, or one that another package has loaded, may be older than ours.
  target_link_options(tensel_extension PRIVATE -static-libstdc++)
  install(TARGETS tensel_extension LIBRARY DESTINATION tensel)
  install(FILES ${stubs} DESTINATION tensel/_C)
else()
  # As pip does when it installs. Compiling the source takes longer than all the rest of the import.
  add_custom_command(TARGET tensel_python POST_BUILD
                     COMMAND "${Python_EXECUTABLE}" -m compileall -q "${package}")
endif()
