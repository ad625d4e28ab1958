cmake_minimum_required(VERSION 3.16)
project(convert_checkpoint CXX)

find_package(dtypebuf 1 REQUIRED)
find_package(nlohmann_json 3 REQUIRED)

add_executable(convert_checkpoint main.cpp)
target_compile_features(convert_checkpoint PRIVATE cxx_std_17)
target_link_libraries(convert_checkpoint PRIVATE dtypebuf::dtypebuf nlohmann_json::nlohmann_json)
