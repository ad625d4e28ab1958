# Builds the library with Cargo, for FetchContent and add_subdirectory. docs/install.md lists the targets.
cmake_minimum_required(VERSION 3.16)

file(STRINGS Cargo.toml version REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9.]+" version "${version}")
project(dtypebuf VERSION ${version} LANGUAGES C)

include(packaging/cargo.cmake)
include(packaging/dtypebuf-targets.cmake)

# `built` is Cargo's name for the shared library, and `shared` the name that a program loads it by.
set(static libdtypebuf.a)
set(import "")
if(WIN32)
    set(system windows)
    set(built dtypebuf.dll)
    set(shared dtypebuf.dll)
    set(import libdtypebuf.dll.a)
    if(NOT MINGW)
        set(import dtypebuf.dll.lib)
        set(static dtypebuf.lib)
    endif()
elseif(APPLE)
    set(system apple)
    set(built libdtypebuf.dylib)
    set(shared libdtypebuf.${PROJECT_VERSION_MAJOR}.dylib)
elseif(ANDROID)
    set(system android)
    set(built libdtypebuf.so)
    set(shared libdtypebuf.so)
else()
    set(system linux)
    set(built libdtypebuf.so)
    set(shared libdtypebuf.so.${PROJECT_VERSION_MAJOR})
endif()

set(cargo_output "${PROJECT_BINARY_DIR}/cargo/${triple}/release")
set(libdir "${PROJECT_BINARY_DIR}/lib")
set(outputs "${libdir}/${shared}" "${libdir}/${static}")
set(copy "${CMAKE_COMMAND}" -E copy)
set(with_toolchain "${CMAKE_COMMAND}" -E env ${cargo_environment})

if(CMAKE_HOST_WIN32)
    set(write_static ${copy})
else()
    set(write_static ${with_toolchain} "OBJCOPY=${CMAKE_OBJCOPY}" "NM=${CMAKE_NM}" "AR=${CMAKE_AR}"
        packaging/static-library ${system})
endif()
set(copy_import "")
if(import)
    list(APPEND outputs "${libdir}/${import}")
    set(copy_import COMMAND ${copy} "${cargo_output}/${import}" "${libdir}/${import}")
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/* build/*.rs)
add_custom_command(OUTPUT ${outputs}
    COMMAND "${CMAKE_COMMAND}" -E remove ${outputs}
    COMMAND ${with_toolchain} "${DTYPEBUF_CARGO}" rustc --lib --release --locked --target ${triple}
        --target-dir "${PROJECT_BINARY_DIR}/cargo" -- ${rustc_flags}
    COMMAND ${write_static} "${cargo_output}/${static}" "${libdir}/${static}"
    COMMAND ${copy} "${cargo_output}/${built}" "${libdir}/${shared}"
    ${copy_import}
    DEPENDS Cargo.toml Cargo.lock build.rs packaging/static-library ${sources}
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    COMMENT "Building dtypebuf for ${triple}"
    USES_TERMINAL VERBATIM)
add_custom_target(dtypebuf_cargo ALL DEPENDS ${outputs})

_dtypebuf_add_targets("${PROJECT_SOURCE_DIR}/include" "${libdir}" ${shared} ${PROJECT_VERSION_MAJOR} GLOBAL)
add_dependencies(dtypebuf::dtypebuf dtypebuf_cargo)
add_dependencies(dtypebuf::dtypebuf_static dtypebuf_cargo)
