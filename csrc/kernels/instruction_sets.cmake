# Compiles the kernels once for each instruction set of the target. Only these objects get flags
# beyond the baseline; csrc/engine/runtime/dispatch.cpp chooses among them at run time.
function(add_instruction_set name)
  string(TOUPPER ${name} upper)
  add_library(kernels_${name} OBJECT ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/table.cpp)
  target_include_directories(kernels_${name} PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/..
    ${PROJECT_BINARY_DIR}/generated)
  target_compile_definitions(kernels_${name} PRIVATE
    ES_ISA=${name} ES_ISA_${upper} ES_ISA_NAME="${name}")
  # Integer sums wrap alike everywhere. GCC's reordering of them only causes spills.
  set(flags -fwrapv -ffp-contract=fast ${ARGN})
  if(MSVC)
    list(TRANSFORM flags PREPEND /clang: REGEX "^-[fm]")
  endif()
  target_compile_options(kernels_${name} PRIVATE ${flags}
    $<$<CXX_COMPILER_ID:GNU>:-fno-tree-reassoc -fno-schedule-insns>)
  target_sources(edgesight_core PRIVATE $<TARGET_OBJECTS:kernels_${name}>)
  target_compile_definitions(edgesight_core PRIVATE ES_HAS_${upper})
endfunction()

file(GLOB kernels CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_LIST_DIR} ${CMAKE_CURRENT_LIST_DIR}/*.h)
list(TRANSFORM kernels REPLACE "(.+)" "#include \"kernels/\\1\"\n")
string(JOIN "" kernels ${kernels})
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/all_kernels.h CONTENT "${kernels}")

# The compiler knows the target better than CMAKE_SYSTEM_PROCESSOR, which on a 32-bit Raspberry Pi
# system names the 64-bit kernel.
include(CheckCXXCompilerFlag)
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ cstddef TARGET_X86_64)
check_cxx_symbol_exists(__aarch64__ cstddef TARGET_AARCH64)
check_cxx_symbol_exists(__ARM_FP cstddef TARGET_ARM_WITH_FLOATS)

# The ARM loops are written in the order that suits in-order cores; GCC is told to keep it.
set(as_written "$<$<CXX_COMPILER_ID:GNU>:-fno-tree-ter;-fno-schedule-insns2>")

add_instruction_set(portable)
if(TARGET_X86_64)
  add_instruction_set(avx2 -mavx2 -mfma $<$<CXX_COMPILER_ID:GNU>:-fira-region=one>)
  if(EDGESIGHT_AVX512 STREQUAL "EMULATED")
    add_instruction_set(avx512 -mavx2 -mfma -Wno-psabi -DES_EMULATE_INTRINSICS)
    target_compile_definitions(edgesight_core PRIVATE ES_EMULATE_INTRINSICS)
  elseif(EDGESIGHT_AVX512)
    # GCC parks pointers in the spare vector registers, and fetching them holds up the arithmetic.
    set(no_parking -mtune-ctrl=^inter_unit_moves_to_vec,^inter_unit_moves_from_vec)
    check_cxx_compiler_flag(${no_parking} HAS_TUNE_CTRL)
    add_instruction_set(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni -mfma
      $<$<BOOL:${HAS_TUNE_CTRL}>:${no_parking}>)
  endif()
elseif(TARGET_AARCH64)
  add_instruction_set(neon ${as_written})
  if(NOT DEFINED EDGESIGHT_DOT_PRODUCT_FLAGS)
    set(EDGESIGHT_DOT_PRODUCT_FLAGS -march=armv8.2-a+dotprod)
  endif()
  add_instruction_set(neon_dot ${EDGESIGHT_DOT_PRODUCT_FLAGS} ${as_written})
elseif(TARGET_ARM_WITH_FLOATS)
  # Raspberry Pi OS compiles for ARMv6, and Debian for ARMv7 without NEON.
  check_cxx_symbol_exists(__ARM_NEON cstddef TARGET_HAS_NEON)
  if(NOT TARGET_HAS_NEON)
    set(with_neon -march=armv7-a -mfpu=neon)
  endif()
  # This NEON flushes denormals to zero, so GCC keeps float vectors scalar unless told that it may
  # be unsafe. The other liberties that come with that option are taken back.
  set(float_vectors -funsafe-math-optimizations -fno-associative-math -fno-reciprocal-math
    -fsigned-zeros -ftrapping-math)
  add_instruction_set(neon_v7 ${with_neon} ${as_written} "$<$<CXX_COMPILER_ID:GNU>:${float_vectors}>")
endif()
