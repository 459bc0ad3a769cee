#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <vector>

namespace offramp {

/// A Session's `memory_limit`, and how much of it is taken.
class Budget {
 public:
  /// 0 stands for the machine's memory.
  explicit Budget(size_t limit);

  /// While one lives, what this thread allocates is charged to `budget`. With null it is charged to none, and only
  /// what the machine could never hold is refused.
  class Scope {
   public:
    explicit Scope(std::shared_ptr<Budget> budget);
    Scope(const Scope&) = delete;
    ~Scope();

   private:
    friend class Account;

    const std::shared_ptr<Budget> budget_;
    const Scope* const outer_;
  };

 private:
  friend class Account;

  const size_t limit_;
  std::atomic<size_t> taken_{0};
};

/// The budget that was in scope where this was made. Any thread may use it, and it may outlive its Session.
class Account {
 public:
  Account();
  Account(const Account&) = default;
  Account& operator=(const Account&) = default;

  /// Throws `limit`, having taken nothing, where that much is not left.
  void take(size_t bytes) const;
  void give_back(size_t bytes) const noexcept;
  size_t limit() const;
  size_t taken() const;

  bool operator==(const Account&) const = default;

 private:
  std::shared_ptr<Budget> budget_;
};

/// Throws `limit` where `bytes` more would not fit in the budget. For memory that is soon freed.
void check_fits_in_memory(size_t bytes);
/// Throws `limit` where `bytes` are more than the whole budget. For memory that a run will take in place of other.
void check_could_fit_in_memory(size_t bytes);

/// Bytes that stay taken for as long as it, or any copy of it, lives.
class Claim {
 public:
  explicit Claim(size_t bytes = 0) { grow(bytes); }
  Claim(const Claim& other) : account_(other.account_) { grow(other.bytes_); }
  Claim(Claim&& other) noexcept { swap(other); }
  Claim& operator=(Claim other) noexcept {
    swap(other);
    return *this;
  }
  ~Claim() { account_.give_back(bytes_); }

  void grow(size_t bytes) {
    account_.take(bytes);
    bytes_ += bytes;
  }

 private:
  void swap(Claim& other) noexcept {
    std::swap(account_, other.account_);
    std::swap(bytes_, other.bytes_);
  }

  Account account_;
  size_t bytes_ = 0;
};

template <class T>
struct MeteredAllocator {
  using value_type = T;
  using propagate_on_container_move_assignment = std::true_type;
  using propagate_on_container_swap = std::true_type;

  MeteredAllocator() = default;
  template <class U>
  MeteredAllocator(const MeteredAllocator<U>& other) : account(other.account) {}  // NOLINT: as an allocator must

  T* allocate(size_t count) {
    account.take(count * sizeof(T));
    try {
      return std::allocator<T>().allocate(count);
    } catch (...) {
      account.give_back(count * sizeof(T));
      throw;
    }
  }

  void deallocate(T* items, size_t count) noexcept {
    std::allocator<T>().deallocate(items, count);
    account.give_back(count * sizeof(T));
  }

  bool operator==(const MeteredAllocator&) const = default;

  Account account;
};

/// For a list whose length a model chooses, and need not pay for with its own size: a table for each output, say.
template <class T>
using MeteredVector = std::vector<T, MeteredAllocator<T>>;

}  // namespace offramp
