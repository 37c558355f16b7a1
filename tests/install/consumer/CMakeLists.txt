# A user's project. ROUTE chooses how it gets Tensel.
cmake_minimum_required(VERSION 4.4)
project(consumer LANGUAGES CXX)

if(ROUTE STREQUAL "find_package")
  find_package(tensel 0.1 REQUIRED)
elseif(ROUTE STREQUAL "add_subdirectory")
  include(CTest)  # Its own BUILD_TESTING must not bring in Tensel's tests.
  add_subdirectory(${TENSEL_SOURCE} tensel)
elseif(ROUTE STREQUAL "FetchContent")
  include(FetchContent)
  FetchContent_Declare(tensel SOURCE_DIR ${TENSEL_SOURCE})
  FetchContent_MakeAvailable(tensel)
endif()

add_executable(train train.cpp)
target_link_libraries(train PRIVATE tensel::tensel)

if(ROUTE STREQUAL "find_package")
  find_package(tensel 0.1 REQUIRED COMPONENTS mpi)
  add_executable(ranks ranks.cpp)
  target_link_libraries(ranks PRIVATE tensel::mpi)
endif()
