set(TENSEL_EDITED_FOLDERS "" CACHE STRING
    "Folders, such as src/ops, whose files are compiled apart, so that an edit rebuilds less")

# Replaces the sources in the list `variable` with one unit for each of their folders. The files of a
# folder share most of their headers and templates, so a clean build is about three times faster.
# Names in their unnamed namespaces must therefore differ.
function(tensel_join_by_folder variable)
  if(NOT TENSEL_UNITY_BUILD)
    return()
  endif()
  set(result "")
  set(units "")
  foreach(source IN LISTS ${variable})
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE path)
    cmake_path(GET path PARENT_PATH folder)
    if(folder MATCHES "/simd$" OR folder IN_LIST TENSEL_EDITED_FOLDERS)
      # Highway includes each file of simd/ once for every instruction set.
      list(APPEND result ${source})
    else()
      list(APPEND units ${folder})
      string(APPEND content_${folder} "#include \"${path}\"\n")
    endif()
  endforeach()
  list(REMOVE_DUPLICATES units)
  foreach(folder IN LISTS units)
    # The same path whether or not Tensel is included, so that a compiler cache serves both.
    set(unit ${CMAKE_BINARY_DIR}/tensel-units/${folder}.cpp)
    file(CONFIGURE OUTPUT ${unit} CONTENT "${content_${folder}}")
    # GCC takes an included source for a header, where an unnamed namespace would be a fault.
    set_property(SOURCE ${unit} APPEND PROPERTY COMPILE_OPTIONS -iquote${PROJECT_SOURCE_DIR}
                 $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
    list(APPEND result ${unit})
  endforeach()
  set(${variable} ${result} PARENT_SCOPE)
endfunction()
