# The CUDA backend. It is host code that opens NVIDIA's libraries and compiles its kernels at run
# time, so it needs their headers, and neither nvcc nor anything to link.
find_package(CUDAToolkit 13 QUIET)
find_path(TENSEL_CUDNN_HEADERS cudnn.h HINTS ${CUDAToolkit_INCLUDE_DIRS} DOC "The folder of cudnn.h")
if(NOT CUDAToolkit_FOUND OR NOT TENSEL_CUDNN_HEADERS)
  if(TENSEL_CUDA STREQUAL "AUTO")
    return()
  endif()
  message(FATAL_ERROR "TENSEL_CUDA needs the CUDA 13 toolkit and the headers of cuDNN 9. "
                      "CUDAToolkit_ROOT and TENSEL_CUDNN_HEADERS can say where they are.")
endif()

file(GLOB headers CONFIGURE_DEPENDS src/backends/cuda/device/*.cuh)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
set(names "")
set(texts "")
foreach(header IN LISTS headers)
  cmake_path(GET header FILENAME name)
  file(READ ${header} text)
  string(APPEND names "\"${name}\", ")
  string(APPEND texts "R\"cuh(${text})cuh\",\n")
endforeach()
file(CONFIGURE OUTPUT cuda/device_headers.h @ONLY CONTENT
     "constexpr const char* kHeaderNames[] = {@names@};
constexpr const char* kHeaderTexts[] = {@texts@};\n")

file(GLOB sources CONFIGURE_DEPENDS src/backends/cuda/*.cpp)
tensel_join_by_folder(sources)
add_library(tensel_cuda OBJECT ${sources})
target_include_directories(tensel_cuda SYSTEM PRIVATE
  ${CUDAToolkit_INCLUDE_DIRS} ${TENSEL_CUDNN_HEADERS} ${PROJECT_BINARY_DIR}/cuda)
target_link_libraries(tensel_cuda PRIVATE tensel_objects INTERFACE ${CMAKE_DL_LIBS})
# It only prepares and starts kernels.
target_compile_options(tensel_cuda PRIVATE $<${tensel_optimized}:-Os>)

if(TENSEL_UNITY_BUILD AND NOT "src/backends" IN_LIST TENSEL_EDITED_FOLDERS)
  set(registry ${CMAKE_BINARY_DIR}/tensel-units/src/backends.cpp)
else()
  set(registry src/backends/devices.cpp)
endif()
set_property(SOURCE ${registry} APPEND PROPERTY COMPILE_DEFINITIONS TENSEL_CUDA)
target_sources(tensel PRIVATE $<TARGET_OBJECTS:tensel_cuda>)
target_link_libraries(tensel PRIVATE ${CMAKE_DL_LIBS})
