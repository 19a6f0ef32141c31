# Linux with an old glibc and the C++ runtime linked in, through Zig's Clang. cross_build.py uses it.
#   -DZIG=<the zig program> -DZIG_TARGET=aarch64-linux-gnu.2.27
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ZIG ZIG_TARGET)
set(CMAKE_SYSTEM_NAME Linux)
string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR "${ZIG_TARGET}")
set(CMAKE_C_COMPILER "${ZIG}" cc -target ${ZIG_TARGET})
set(CMAKE_CXX_COMPILER "${ZIG}" c++ -target ${ZIG_TARGET})
foreach(language C CXX)
  # Zig compiles its C++ runtime anew for each set of these options, so CMake's probes get them too.
  set(CMAKE_${language}_FLAGS_INIT "-O3 -fPIC -s")
  set(CMAKE_${language}_COMPILER_LAUNCHER "")  # ccache does not understand `zig c++`
  set(CMAKE_${language}_ARCHIVE_CREATE "\"${ZIG}\" ar qcs <TARGET> <OBJECTS>")
  set(CMAKE_${language}_ARCHIVE_FINISH "")
endforeach()
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)

# Zig has names of its own for architectures.
set(EDGESIGHT_DOT_PRODUCT_FLAGS -mcpu=generic+v8_2a+dotprod)
