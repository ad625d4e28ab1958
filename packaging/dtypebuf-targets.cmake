# _dtypebuf_add_targets(INCLUDEDIR LIBDIR SHARED MAJOR [GLOBAL]): the targets, for an installed package and for a build
# from source alike. SHARED is the shared library's path from LIBDIR.
function(_dtypebuf_add_targets includedir libdir shared major)
    set(static libdtypebuf.a)
    if(WIN32)
        set(import libdtypebuf.dll.a)
        if(NOT MINGW)
            set(import dtypebuf.dll.lib)
            set(static dtypebuf.lib)
        endif()
        set(naming IMPORTED_IMPLIB "${libdir}/${import}")
        set(system_libraries ntdll userenv ws2_32 dbghelp)
    elseif(APPLE)
        set(naming IMPORTED_SONAME @rpath/libdtypebuf.${major}.dylib)
        set(system_libraries "")
    elseif(ANDROID)
        set(naming IMPORTED_SONAME libdtypebuf.so)
        set(system_libraries -ldl -llog -lm)
    else()
        set(naming IMPORTED_SONAME libdtypebuf.so.${major})
        set(system_libraries -lpthread -ldl -lm -lrt -lutil)
    endif()

    add_library(dtypebuf::dtypebuf SHARED IMPORTED ${ARGN})
    set_target_properties(dtypebuf::dtypebuf PROPERTIES
        IMPORTED_LOCATION "${libdir}/${shared}"
        INTERFACE_INCLUDE_DIRECTORIES "${includedir}"
        ${naming})

    add_library(dtypebuf::dtypebuf_static STATIC IMPORTED ${ARGN})
    set_target_properties(dtypebuf::dtypebuf_static PROPERTIES
        IMPORTED_LOCATION "${libdir}/${static}"
        INTERFACE_INCLUDE_DIRECTORIES "${includedir}"
        INTERFACE_LINK_LIBRARIES "${system_libraries}")

    # Only these ask for C++17, so that a user of the C header keeps its own standard.
    foreach(suffix "" _static)
        add_library(dtypebuf::cpp${suffix} INTERFACE IMPORTED ${ARGN})
        set_target_properties(dtypebuf::cpp${suffix} PROPERTIES
            INTERFACE_LINK_LIBRARIES dtypebuf::dtypebuf${suffix}
            INTERFACE_COMPILE_FEATURES cxx_std_17)
    endforeach()
endfunction()
