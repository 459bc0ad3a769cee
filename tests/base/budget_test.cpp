#include "base/budget.h"

#include <optional>
#include <thread>

#include "base/memory.h"
#include "support/errors.h"

namespace offramp {
namespace {

testing::AssertionResult has_just(size_t bytes) {
  check_fits_in_memory(bytes);
  return test::fails_with(ErrorCode::limit, "memory_limit is 1000 bytes", [&] { check_fits_in_memory(bytes + 1); });
}

TEST(Budget, IsChargedForAsLongAsMemoryLives) {
  const Budget::Scope scope(std::make_shared<Budget>(1000));
  {
    const auto block = allocate(100);
    const MeteredVector<int32_t> table(50);
    Claim claim(10);
    const Claim copy = claim;
    claim.grow(5);
    const Claim moved = std::move(claim);
    EXPECT_TRUE(has_just(675));
    check_could_fit_in_memory(1000);
  }
  EXPECT_TRUE(has_just(1000));
}

TEST(Budget, GetsBackWhatIsFreedOutsideItsScope) {
  const auto budget = std::make_shared<Budget>(1000);
  std::optional<Budget::Scope> scope(budget);
  auto block = allocate(600);
  scope.reset();
  const auto uncharged = allocate(2000);
  std::jthread([&] { block.reset(); }).join();
  scope.emplace(budget);
  EXPECT_TRUE(has_just(1000));
}

}  // namespace
}  // namespace offramp
