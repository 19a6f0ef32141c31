# Android, through the toolchain file of the NDK that ANDROID_NDK_HOME names. The default is
# 64-bit ARM on Android 7; choose others with -DANDROID_ABI= and -DANDROID_PLATFORM=.
set(ndk_toolchain "$ENV{ANDROID_NDK_HOME}/build/cmake/android.toolchain.cmake")
if(NOT EXISTS "${ndk_toolchain}")
  message(FATAL_ERROR "Set ANDROID_NDK_HOME to the folder of an Android NDK")
endif()
set(ANDROID_ABI arm64-v8a CACHE STRING "arm64-v8a, armeabi-v7a or x86_64")
set(ANDROID_PLATFORM android-24 CACHE STRING "The oldest Android to run on")
set(ANDROID_STL c++_static CACHE STRING "The C++ runtime")
include("${ndk_toolchain}")
