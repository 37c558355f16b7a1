# One libFuzzer program for each reader. The `fuzz` preset adds the sanitizers and the coverage.

# Coverage of the innermost loops would only slow the search.
file(GLOB loops ${PROJECT_SOURCE_DIR}/src/backends/cpu/simd/*.cpp)
set_property(SOURCE ${loops} TARGET_DIRECTORY tensel_objects APPEND
             PROPERTY COMPILE_OPTIONS $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=fuzzer-no-link>)

add_library(fuzz_support OBJECT support.cpp)
target_link_libraries(fuzz_support PUBLIC tensel::tensel)
foreach(reader idx npy onnx safetensors)
  file(GLOB sources ${reader}*.cpp)
  add_executable(fuzz_${reader} ${sources})
  target_link_libraries(fuzz_${reader} PRIVATE fuzz_support)
  target_link_options(fuzz_${reader} PRIVATE -fsanitize=fuzzer LINKER:--wrap=mmap,--wrap=munmap)
endforeach()
# Its mutator edits the messages that the library's own reader gives.
target_include_directories(fuzz_onnx PRIVATE ${PROJECT_SOURCE_DIR}/src)
