cmake_minimum_required(VERSION 3.16)
project(convert_checkpoint CXX)

find_package(dtypebuf 1 REQUIRED)
find_package(nlohmann_json 3 REQUIRED)

link_libraries(dtypebuf::cpp nlohmann_json::nlohmann_json)
add_executable(convert_checkpoint main.cpp)
add_executable(compare_formats compare_formats.cpp)
