# A project that embeds the installed liboob.
cmake_minimum_required(VERSION 3.10)
project(embedder C)

find_package(oob 99 QUIET)
if(oob_FOUND)
    message(FATAL_ERROR "oob ${oob_VERSION} passed for a later release")
endif()
find_package(oob 0.1 REQUIRED)

add_executable(coordinator ${EXAMPLES}/coordinator.c)
target_link_libraries(coordinator oob::oob)
