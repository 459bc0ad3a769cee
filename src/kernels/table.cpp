#include "kernels/table.h"

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#elif defined(__x86_64__) && defined(__linux__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

#include <algorithm>
#include <cstdlib>

#include "kernels/targets.h"

#define OFFRAMP_DECLARE_KERNELS(isa)         \
  namespace isa {                            \
  extern const MatrixKernels kMatrixKernels; \
  extern const VectorKernels kVectorKernels; \
  namespace integer {                        \
  extern const IntegerKernels kKernels;      \
  }                                          \
  }

// A set that adds only integer instructions shares the float loops of the one before it.
#define OFFRAMP_TABLE(isa, floats) \
  Table { #isa, floats::kMatrixKernels, floats::kVectorKernels, isa::integer::kKernels }

namespace offramp::kernels {

OFFRAMP_DECLARE_KERNELS(scalar)
OFFRAMP_DECLARE_KERNELS(avx2)
OFFRAMP_DECLARE_KERNELS(avx512)
OFFRAMP_DECLARE_KERNELS(avx512vnni)
OFFRAMP_DECLARE_KERNELS(amx)
OFFRAMP_DECLARE_KERNELS(neon)
OFFRAMP_DECLARE_KERNELS(neondot)
OFFRAMP_DECLARE_KERNELS(neoni8mm)

namespace {

#if defined(__x86_64__)
/// Linux lets a process use the tiles once it has asked. It refuses if a thread's signal stack is too small for them.
bool may_use_amx() {
#if defined(__linux__)
  constexpr unsigned kTileAndInt8 = 3U << 24;
  constexpr int kRequestPermission = 0x1023;  // ARCH_REQ_XCOMP_PERM
  constexpr int kTileData = 18;
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) != 0 && (edx & kTileAndInt8) == kTileAndInt8 &&
         syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return false;
#endif
}
#endif

std::vector<Table> detect() {
  std::vector<Table> tables{OFFRAMP_TABLE(scalar, scalar)};
#if defined(__x86_64__)
  // These also check that the operating system saves the wide registers. Every processor that has them has F16C.
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2"))
    return tables;
  tables.push_back(OFFRAMP_TABLE(avx2, avx2));
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw")) {
    tables.push_back(OFFRAMP_TABLE(avx512, avx512));
    if (!__builtin_cpu_supports("avx512vnni")) return tables;
    tables.push_back(OFFRAMP_TABLE(avx512vnni, avx512));
    if (may_use_amx()) tables.push_back(OFFRAMP_TABLE(amx, avx512));
  }
#elif defined(__aarch64__)
  tables.push_back(OFFRAMP_TABLE(neon, neon));
#if defined(__linux__)
  if (!(getauxval(AT_HWCAP) & HWCAP_ASIMDDP)) return tables;
  tables.push_back(OFFRAMP_TABLE(neondot, neon));
  if (getauxval(AT_HWCAP2) & HWCAP2_I8MM) tables.push_back(OFFRAMP_TABLE(neoni8mm, neon));
#elif defined(__ARM_FEATURE_DOTPROD)
  tables.push_back(OFFRAMP_TABLE(neondot, neon));
#endif
#endif
  return tables;
}

}  // namespace

const std::vector<Table>& supported_tables() {
  static const std::vector<Table>* const tables = new std::vector<Table>(detect());  // a static Session may outlive it
  return *tables;
}

const Table& table_within(std::string_view cap) {
  const std::vector<Table>& tables = supported_tables();
  if (cap.empty()) return tables.back();
  const Table* const most = &packing_table(cap, "OFFRAMP_ISA");
  return *std::find_if(tables.rbegin(), tables.rend(), [&](const Table& table) {
    return table.name == "scalar" || (table.name[0] == cap[0] && &packing_table(table.name) <= most);
  });
}

const Table& chosen_table() {
  const char* cap = std::getenv("OFFRAMP_ISA");
  return table_within(cap ? cap : "");
}

}  // namespace offramp::kernels
