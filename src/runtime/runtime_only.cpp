// What the small runtime has in place of translate.cpp, checks/diff.cpp and compile/.

#include "base/error.h"
#include "offramp/compile.h"
#include "runtime/checks/diff.h"
#include "runtime/translate.h"

namespace offramp {
namespace {

[[noreturn]] void refuse_to_compile() {
  fail(ErrorCode::unsupported, "this build of Offramp only runs .ofr files; write them with `offramp compile`");
}

}  // namespace

Model translate(const SharedBytes&, const std::filesystem::path&, const InputSizes&) {
  fail(ErrorCode::unsupported,
       "it is not an .ofr file, and this build of Offramp opens no other kind; make one with `offramp compile MODEL -o "
       "model.ofr`");
}

Diff checks::diff(const std::string&, const Program&, const std::vector<Tensor>&, Machine&) {
  fail(ErrorCode::unsupported, "this build of Offramp has no diff; use the `offramp diff` command");
}

void compile(const std::filesystem::path&, const std::filesystem::path&, const CompileOptions&) { refuse_to_compile(); }
void compile(std::span<const std::byte>, const std::filesystem::path&, const CompileOptions&) { refuse_to_compile(); }
void compile(const std::vector<NamedModel>&, const std::filesystem::path&, const CompileOptions&) {
  refuse_to_compile();
}

}  // namespace offramp
