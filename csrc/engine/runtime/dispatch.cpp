#include "engine/runtime/dispatch.h"

#include <cstdlib>

#include "engine/error.h"

#if defined(ES_HAS_NEON) && defined(__APPLE__)
#include <sys/sysctl.h>
#elif (defined(ES_HAS_NEON) || defined(ES_HAS_NEON_V7)) && defined(__linux__)
#include <sys/auxv.h>
#elif defined(ES_HAS_AVX2)
#include <cpuid.h>
#endif

#define ES_DECLARE(isa)          \
  namespace isa {                \
  extern const Kernels kKernels; \
  }

namespace es {

ES_DECLARE(portable)
ES_DECLARE(avx2)
ES_DECLARE(avx512)
ES_DECLARE(neon)
ES_DECLARE(neon_dot)
ES_DECLARE(neon_v7)

// Those beyond the portable set, fastest first.
static void add_extensions([[maybe_unused]] std::vector<const Kernels*>& found) {
#if defined(ES_HAS_AVX2)
  const auto has_all = [](unsigned value, unsigned bits) { return (value & bits) == bits; };
  unsigned a = 0, b = 0, c = 0, d = 0;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA)) return;
  unsigned saved_registers = 0;
  asm volatile("xgetbv" : "=a"(saved_registers), "=d"(d) : "c"(0));
  if (!__get_cpuid_count(7, 0, &a, &b, &c, &d)) return;
  if (!has_all(saved_registers, 0x06) || !has_all(b, bit_AVX2)) return;
#if defined(ES_EMULATE_INTRINSICS)
  found.push_back(&avx512::kKernels);
#elif defined(ES_HAS_AVX512)
  if (has_all(saved_registers, 0xE6) && has_all(c, bit_AVX512VNNI) &&
      has_all(b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL))
    found.push_back(&avx512::kKernels);
#endif
  found.push_back(&avx2::kKernels);
#elif defined(ES_HAS_NEON)
  int has_dot_product = 0;
#if defined(__APPLE__)
  size_t size = sizeof has_dot_product;
  sysctlbyname("hw.optional.arm.FEAT_DotProd", &has_dot_product, &size, nullptr, 0);
#elif defined(__linux__)
  constexpr unsigned long kAsimdDotProduct = 1ul << 20;
  has_dot_product = (getauxval(AT_HWCAP) & kAsimdDotProduct) != 0;
#endif
  if (has_dot_product) found.push_back(&neon_dot::kKernels);
  found.push_back(&neon::kKernels);
#elif defined(ES_HAS_NEON_V7) && defined(__linux__)
  constexpr unsigned long kNeon = 1ul << 12;
  if (getauxval(AT_HWCAP) & kNeon) found.push_back(&neon_v7::kKernels);
#endif
}

const std::vector<const Kernels*>& runnable_kernels() {
  static const std::vector<const Kernels*> runnable = [] {
    std::vector<const Kernels*> found;
    add_extensions(found);
    found.push_back(&portable::kKernels);
    return found;
  }();
  return runnable;
}

const Kernels& selected_kernels() {
  const char* wanted = std::getenv("EDGESIGHT_ISA");
  if (!wanted || !*wanted) return *runnable_kernels().front();
  std::string names;
  for (const Kernels* kernels : runnable_kernels()) {
    if (std::string(wanted) == kernels->name) return *kernels;
    names += (names.empty() ? "" : ", ") + std::string(kernels->name);
  }
  throw Error(Fault::Device,
              "EDGESIGHT_ISA is '" + std::string(wanted) + "', but this CPU runs only: " + names);
}

}  // namespace es
