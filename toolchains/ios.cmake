# iOS, on a Mac with Xcode. For the simulator, add -DCMAKE_OSX_SYSROOT=iphonesimulator.
set(CMAKE_SYSTEM_NAME iOS)
set(CMAKE_SYSTEM_PROCESSOR arm64)
set(CMAKE_OSX_ARCHITECTURES arm64 CACHE STRING "One architecture")
set(CMAKE_OSX_SYSROOT iphoneos CACHE STRING "iphoneos or iphonesimulator")
set(CMAKE_OSX_DEPLOYMENT_TARGET 13.0 CACHE STRING "The oldest iOS to run on")
# Linking a program would need a signing identity.
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
