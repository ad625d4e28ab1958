# Tells Cargo about CMake's toolchain. Sets `triple`, `cargo_environment` and `rustc_flags`.

find_program(DTYPEBUF_CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin" "$ENV{USERPROFILE}/.cargo/bin"
    NO_CMAKE_FIND_ROOT_PATH DOC "The Cargo that builds dtypebuf")
if(NOT DTYPEBUF_CARGO)
    message(FATAL_ERROR "dtypebuf is built by Cargo, which was not found. Install Rust from https://rustup.rs, "
        "or name the program with -DDTYPEBUF_CARGO=PATH.")
endif()

set(DTYPEBUF_RUST_TARGET "" CACHE STRING "Rust's name for the target; by default, that of the C compiler's target")
set(triple "${DTYPEBUF_RUST_TARGET}")
if(NOT triple)
    set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
    # Link-time optimisation would hide the string.
    if(NOT MSVC)
        set(plain_object -fno-lto)
    else()
        set(plain_object /GL-)
    endif()
    set(probe "${PROJECT_BINARY_DIR}/rust_target.bin")
    try_compile(DTYPEBUF_PROBE_COMPILES "${PROJECT_BINARY_DIR}" "${CMAKE_CURRENT_LIST_DIR}/rust_target.c"
        COMPILE_DEFINITIONS ${plain_object} COPY_FILE "${probe}")
    if(DTYPEBUF_PROBE_COMPILES)
        file(STRINGS "${probe}" strings REGEX "rust-target=")
        string(REGEX MATCHALL "[a-z0-9_]+(-[a-z]+)+" triple "${strings}")
        list(FILTER triple INCLUDE REGEX "-(linux|apple|windows)-")
        list(REMOVE_DUPLICATES triple)
    endif()
    list(LENGTH triple triple_count)
    if(NOT triple_count EQUAL 1)
        message(FATAL_ERROR "dtypebuf builds for one target at a time, and cannot tell which one ${CMAKE_C_COMPILER} "
            "has. Pass -DDTYPEBUF_RUST_TARGET=TRIPLE, with a name from `rustc --print target-list`.")
    endif()
endif()

# Cargo links with the C compiler, and with those of its flags that choose the machine. rustc finds MSVC's own linker.
set(compiler "\"${CMAKE_C_COMPILER}\" ${CMAKE_C_COMPILER_ARG1}")
if(CMAKE_C_COMPILER_TARGET AND CMAKE_C_COMPILE_OPTIONS_TARGET)
    string(APPEND compiler " ${CMAKE_C_COMPILE_OPTIONS_TARGET}${CMAKE_C_COMPILER_TARGET}")
endif()
if(CMAKE_SYSROOT)
    string(APPEND compiler " \"--sysroot=${CMAKE_SYSROOT}\"")
endif()
string(REGEX MATCHALL " (-m32|-m64|(-m(arch|cpu|fpu|abi|float-abi)|--target|--sysroot|--gcc-toolchain)=[^ ]+)"
    machine_flags " ${CMAKE_C_FLAGS}")
string(CONCAT compiler "${compiler}" ${machine_flags})

set(cargo_environment "DTYPEBUF_CC=${compiler}")
if(APPLE AND CMAKE_OSX_DEPLOYMENT_TARGET)
    list(APPEND cargo_environment "MACOSX_DEPLOYMENT_TARGET=${CMAKE_OSX_DEPLOYMENT_TARGET}")
endif()

if(triple MATCHES "msvc$")
    set(rustc_flags "")
elseif(CMAKE_HOST_WIN32)
    file(WRITE "${PROJECT_BINARY_DIR}/compiler.cmd" "@${compiler} %*\n")
    set(rustc_flags "-Clinker=${PROJECT_BINARY_DIR}/compiler.cmd")
else()
    set(rustc_flags -Clinker=packaging/compiler)
endif()
