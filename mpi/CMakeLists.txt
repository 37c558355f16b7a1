# tensel::mpi. It is always static, and its users find it as the component `mpi`.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
tensel_join_by_folder(sources)
add_library(tensel_mpi STATIC ${sources})
add_library(tensel::mpi ALIAS tensel_mpi)
set_target_properties(tensel_mpi PROPERTIES EXPORT_NAME mpi)
target_include_directories(tensel_mpi PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(tensel_mpi PUBLIC tensel::tensel PRIVATE MPI::MPI_CXX)
target_compile_options(tensel_mpi PRIVATE $<$<CONFIG:Release>:-O1>)

if(TENSEL_INSTALL)
  install(TARGETS tensel_mpi EXPORT tensel_mpi)
  install(DIRECTORY include/tensel TYPE INCLUDE)
  install(EXPORT tensel_mpi NAMESPACE tensel:: FILE tensel-mpi-targets.cmake
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/tensel)
endif()
