cmake_minimum_required(VERSION 3.16)
project(consumer C CXX)
set(CMAKE_CXX_STANDARD 17)

find_package(dtypebuf REQUIRED)
set(WANTED_VERSION 1.0 CACHE STRING "The version to ask for")
find_package(dtypebuf ${WANTED_VERSION} REQUIRED)

foreach(language c cpp)
    add_executable(${language}_shared main.${language})
    target_link_libraries(${language}_shared PRIVATE dtypebuf::dtypebuf)
    add_executable(${language}_static main.${language})
    target_link_libraries(${language}_static PRIVATE dtypebuf::dtypebuf_static)
endforeach()
