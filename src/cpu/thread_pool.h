#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

namespace offramp::cpu {

/// Runs numbered tasks on the calling thread and on `size() - 1` others.
///
/// Each thread starts on its own contiguous share of the tasks, so that data tends to stay in one core's cache from
/// step to step, and then takes what the others have left. A caller never waits for a thread to wake, nor for another
/// caller: while the pool is taken, it does its tasks alone. The pool works in a forked child too.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  /// A pool of one, which any number of threads may use at once. It takes its tasks in order.
  static ThreadPool& alone();

  int size() const { return size_; }

  /// Calls `task(index, worker)` for each index below `count`. No two calls at once have the same `worker`, which is
  /// below `size()`. The first exception is thrown again here. Before each task, it calls `stop_if_asked`.
  template <class Task>
  void run(int64_t count, const Task& task) {
    const Function call = [](const void* callable, int64_t index, int worker) {
      (*static_cast<const Task*>(callable))(index, worker);
    };
    run_tasks(count, call, &task);
  }

  /// Calls `task(begin, end, worker)` on ranges that cover [0, count), where one item touches about `item_size`
  /// elements. Work too small to share stays on the caller. How it is split must not change the result. A run can be
  /// stopped between ranges, so `item_size` must not be far too small.
  template <class Task>
  void run_ranges(int64_t count, int64_t item_size, const Task& task) {
    const RangeFunction call = [](const void* callable, int64_t begin, int64_t end, int worker) {
      (*static_cast<const Task*>(callable))(begin, end, worker);
    };
    share_ranges(count, item_size, call, &task);
  }

  /// While one of these lives, the threads wait longer for their next tasks before they sleep.
  class Busy {
   public:
    explicit Busy(ThreadPool& pool);
    Busy(const Busy&) = delete;
    Busy& operator=(const Busy&) = delete;
    ~Busy() { count_.fetch_sub(1, std::memory_order_relaxed); }

   private:
    std::atomic<int>& count_;
  };

 private:
  using Function = void (*)(const void* callable, int64_t index, int worker);
  using RangeFunction = void (*)(const void* callable, int64_t begin, int64_t end, int worker);
  class Crew;

  void run_tasks(int64_t count, Function function, const void* callable);
  void share_ranges(int64_t count, int64_t item_size, RangeFunction function, const void* callable);
  Crew& crew();

  int size_;
  std::atomic<Crew*> crew_;
};

}  // namespace offramp::cpu
