file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE tensel::tensel)
  # The library does the arithmetic.
  target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()
