include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS tensel EXPORT tensel INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/tensel TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

# Programs find the library relative to themselves, so the prefix can be moved.
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR}
           OUTPUT_VARIABLE bin_to_lib)
list(APPEND CMAKE_INSTALL_RPATH $ORIGIN/${bin_to_lib})

# What a program must link besides the library itself.
if(BUILD_SHARED_LIBS)
  set(packages "")
  set(pc_requires "")
  set(pc_libs [[-Wl,-rpath,${libdir}]])
else()
  set(packages ${tensel_installed_packages})
  list(JOIN tensel_installed_modules " " pc_requires)
  # A C program needs the C++ run time too.
  set(runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
  list(FILTER runtime INCLUDE REGEX [[^(stdc\+\+|c\+\+|m)$]])
  list(JOIN runtime " -l" runtime)
  set(pc_libs "-pthread -l${runtime}")
endif()

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tensel)
configure_file(cmake/tensel-config.cmake.in package/tensel-config.cmake @ONLY)
write_basic_package_version_file(package/tensel-config-version.cmake
                                 COMPATIBILITY SameMinorVersion)
install(EXPORT tensel NAMESPACE tensel:: FILE tensel-targets.cmake DESTINATION ${package_dir})
install(FILES ${PROJECT_BINARY_DIR}/package/tensel-config.cmake
              ${PROJECT_BINARY_DIR}/package/tensel-config-version.cmake
        DESTINATION ${package_dir})

cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}
           OUTPUT_VARIABLE lib_to_include)
configure_file(cmake/tensel.pc.in package/tensel.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/tensel.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
