cmake_minimum_required(VERSION 3.15)
project(evalue C)

file(GLOB sources CONFIGURE_DEPENDS src/*.c)
add_library(evalue ${sources})
add_library(evalue::evalue ALIAS evalue)
target_compile_features(evalue PUBLIC c_std_99)
target_include_directories(evalue PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
set_target_properties(evalue PROPERTIES POSITION_INDEPENDENT_CODE ON PUBLIC_HEADER include/evalue.h)

include(GNUInstallDirs)
install(TARGETS evalue EXPORT evalue-config)
install(EXPORT evalue-config NAMESPACE evalue:: DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/evalue)

if(UNIX AND CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  add_executable(rewrite examples/rewrite.c)
  target_link_libraries(rewrite evalue)
endif()
