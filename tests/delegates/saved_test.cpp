// A delegate's `load` may be given any bytes.

#include <gtest/gtest.h>

#include "opencl/saved.h"
#include "qnn/saved_context.h"

namespace offramp::delegate {
namespace {

/// Counts the changes of `whole` that are refused. The others must be read without harm.
template <class Reader>
size_t count_refusals(const std::string& whole, const Reader& read) {
  size_t refusals = 0;
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] = '\xff';
    for (const std::string& bytes : {changed, whole.substr(0, at)}) {
      try {
        read(bytes);
      } catch (const std::runtime_error&) {
        ++refusals;
      }
    }
  }
  return refusals;
}

TEST(Saved, OfQnnIsRefusedWhereItIsCutOrASizeIsWrong) {
  const std::string whole = qnn::SavedContext{"SM8650", "v2", {1, 2}, "binary"}.bytes();
  EXPECT_EQ(qnn::SavedContext::parse(whole).tensor_ids, (std::vector<uint32_t>{1, 2}));
  EXPECT_EQ(count_refusals(whole, qnn::SavedContext::parse), whole.size() + 4 * sizeof(uint64_t));
}

TEST(Saved, OfOpenClHasOnlyTilingsThatCanBeLaunched) {
  const std::string whole = opencl::write_saved({{{"k", {8, 4, 8, 8}}}, {}});
  EXPECT_EQ(opencl::read_saved(whole).tilings.at("k").columns, 8);
  // Any key will do, and so will no bytes at all.
  EXPECT_EQ(count_refusals(whole, opencl::read_saved), 2 * whole.size() - 2);
}

}  // namespace
}  // namespace offramp::delegate
