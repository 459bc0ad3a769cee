#include "base/budget.h"

#include <unistd.h>

#include <utility>

#include "base/error.h"
#include "base/shortage.h"

namespace offramp {
namespace {

thread_local const Budget::Scope* innermost_scope = nullptr;

size_t machine_memory() {
  static const size_t bytes = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  return bytes;
}

std::string amount(size_t bytes) {
  return bytes < size_t{10} << 20 ? fmt::format("{} bytes", bytes) : fmt::format("{} MiB", bytes >> 20);
}

[[noreturn]] void refuse_memory(size_t bytes, size_t taken, size_t limit) {
  if (bytes <= limit) ++shortages;
  fail(ErrorCode::limit, "{} are needed{}, and {} {}", amount(bytes),
       bytes > limit ? "" : fmt::format(" beside the {} in use", amount(taken)),
       limit == machine_memory() ? "this machine has" : "memory_limit is", amount(limit));
}

}  // namespace

Budget::Budget(size_t limit) : limit_(limit > 0 ? limit : machine_memory()) {}

Budget::Scope::Scope(std::shared_ptr<Budget> budget)
    : budget_(std::move(budget)), outer_(std::exchange(innermost_scope, this)) {}

Budget::Scope::~Scope() { innermost_scope = outer_; }

Account::Account() : budget_(innermost_scope ? innermost_scope->budget_ : nullptr) {}

void Account::take(size_t bytes) const {
  if (bytes > limit()) refuse_memory(bytes, 0, limit());
  if (!budget_) return;
  size_t taken = budget_->taken_.load(std::memory_order_relaxed);
  do {
    if (bytes > budget_->limit_ - taken) refuse_memory(bytes, taken, budget_->limit_);
  } while (!budget_->taken_.compare_exchange_weak(taken, taken + bytes, std::memory_order_relaxed));
}

void Account::give_back(size_t bytes) const noexcept {
  if (budget_) budget_->taken_.fetch_sub(bytes, std::memory_order_relaxed);
}

size_t Account::limit() const { return budget_ ? budget_->limit_ : machine_memory(); }

size_t Account::taken() const { return budget_ ? budget_->taken_.load(std::memory_order_relaxed) : 0; }

void check_fits_in_memory(size_t bytes) { const Claim brief(bytes); }

void check_could_fit_in_memory(size_t bytes) {
  if (const size_t limit = Account().limit(); bytes > limit) refuse_memory(bytes, 0, limit);
}

}  // namespace offramp
