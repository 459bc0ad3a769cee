#include "cpu/thread_pool.h"

#include <pthread.h>

#include <bit>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/memory.h"
#include "base/watch.h"
#include "cpu/pace.h"
#include "cpu/timesheet.h"

namespace offramp::cpu {
namespace {

using Clock = std::chrono::steady_clock;

/// Waking a thread costs tens of microseconds, which is more than many steps take.
constexpr std::chrono::microseconds kSpinWithinRun{2000};
constexpr std::chrono::microseconds kSpinAfterRun{200};

/// The number of forks between the first process and this one.
int fork_generation() {
  static std::atomic<int> generation{0};
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++generation; });
  return generation.load(std::memory_order_relaxed);
}

/// Spins briefly, and says whether `ready` came true. Yielding lets the awaited thread run where cores are short.
template <class Ready>
bool spin(const Ready& ready) {
  for (int i = 0; i < 256; ++i) {
    if (ready()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
  }
  std::this_thread::yield();
  return false;
}

}  // namespace

/// The threads of one process, and the job that they share.
class ThreadPool::Crew {
 public:
  explicit Crew(int size) : shares_(size) {
    try {
      for (int worker = 1; worker < size; ++worker) threads_.emplace_back([this, worker] { serve(worker); });
    } catch (const std::system_error& error) {
      stop();
      fail(ErrorCode::limit, "cannot start {} threads: {}", size, error.what());
    } catch (...) {
      stop();
      throw;
    }
  }

  ~Crew() { stop(); }

  bool is_ours() const { return generation_ == fork_generation(); }
  std::atomic<int>& busy_count() { return busy_count_; }

  /// Returns false, having done nothing, if another caller has the crew.
  bool try_run(int64_t count, Function function, const void* callable) {
    Timesheet* const timesheet = Timesheet::current();
    // Nothing may throw while the crew is taken.
    if (timesheet) timesheet->shifts.reserve(std::bit_ceil(timesheet->shifts.size() + shares_.size()));
    if (taken_.exchange(true, std::memory_order_acquire)) return false;
    const auto size = static_cast<int64_t>(shares_.size());
    for (int64_t i = 0; i < size; ++i) {
      shares_[i].next.store((count * i + size - 1) / size, std::memory_order_relaxed);
      shares_[i].end = (count * (i + 1) + size - 1) / size;
    }
    function_ = function;
    callable_ = callable;
    watch_ = Watch::current();
    timed_ = timesheet != nullptr;
    announce(kNextJob + kOpen);
    work(0);
    state_.fetch_and(~kOpen);
    while (!spin([&] { return (state_.load(std::memory_order_acquire) & kWorking) == 0; })) {
      // Only this thread may ask the application, and the others then see its answer.
      if (watch_) watch_->should_stop();
    }
    if (timesheet) collect_shifts(*timesheet);
    const std::exception_ptr error = std::exchange(error_, nullptr);
    taken_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
    stop_if_asked();  // the application may have said so after the last task began
    return true;
  }

 private:
  // The parts of `state_`: how many threads are working on the job, whether more may join, and the job's number.
  static constexpr uint64_t kWorking = 0xffff;
  static constexpr uint64_t kOpen = 0x10000;
  static constexpr uint64_t kNextJob = 0x20000;

  struct alignas(kAlignment) Share {
    std::atomic<int64_t> next{0};
    int64_t end = 0;
    Timesheet::Shift shift;
  };

  void announce(uint64_t change) {
    state_.fetch_add(change);
    if (sleepers_.load() == 0) return;
    { const std::lock_guard lock(mutex_); }  // a thread that has counted itself is now surely waiting
    wake_.notify_all();
  }

  void stop() {
    stopping_ = true;
    announce(kNextJob);
    for (std::thread& thread : threads_) thread.join();
  }

  /// Says whether it found a task.
  bool work(int worker) {
    const Watch::Scope watched(watch_);
    bool found = false;
    try {
      for (size_t i = 0; i < shares_.size(); ++i) {
        Share& share = shares_[(worker + i) % shares_.size()];
        for (int64_t index = 0; (index = share.next.fetch_add(1, std::memory_order_relaxed)) < share.end;) {
          stop_if_asked();
          function_(callable_, index, worker);
          found = true;
        }
      }
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (!error_) error_ = std::current_exception();
    }
    return found;
  }

  void work_on_the_clock(int worker) {
    const Clock::time_point start = Clock::now();
    if (work(worker)) shares_[worker].shift = {worker, start, Clock::now()};
  }

  void collect_shifts(Timesheet& timesheet) {
    for (Share& share : shares_) {
      if (share.shift.worker > 0) timesheet.shifts.push_back(std::exchange(share.shift, {}));
    }
  }

  void wait_for_job_after(uint64_t job) {
    const auto ready = [&] { return state_.load() / kNextJob != job; };
    const Clock::time_point start = Clock::now();
    while (!spin(ready)) {
      if (Clock::now() - start < (busy_count_.load(std::memory_order_relaxed) ? kSpinWithinRun : kSpinAfterRun))
        continue;
      std::unique_lock lock(mutex_);
      ++sleepers_;
      wake_.wait(lock, ready);
      --sleepers_;
    }
  }

  void serve(int worker) {
    for (uint64_t job = 0; !stopping_;) {
      wait_for_job_after(job);
      uint64_t state = state_.load();
      while ((state & kOpen) && !state_.compare_exchange_weak(state, state + 1)) {
      }
      job = state / kNextJob;
      if (!(state & kOpen)) continue;
      if (timed_) {
        work_on_the_clock(worker);
      } else {
        work(worker);
      }
      state_.fetch_sub(1, std::memory_order_release);
    }
  }

  alignas(kAlignment) std::atomic<uint64_t> state_{0};
  Function function_ = nullptr;
  const void* callable_ = nullptr;
  Watch* watch_ = nullptr;
  bool timed_ = false;
  std::vector<Share> shares_;
  alignas(kAlignment) std::atomic<bool> taken_{false};
  std::atomic<int> sleepers_{0};
  std::exception_ptr error_;
  alignas(kAlignment) std::atomic<int> busy_count_{0};
  std::atomic<bool> stopping_{false};
  const int generation_ = fork_generation();
  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<std::thread> threads_;
};

ThreadPool::ThreadPool(int threads) : size_(threads), crew_(new Crew(threads)) {}

ThreadPool::~ThreadPool() {
  if (Crew* crew = crew_.load(); crew->is_ours()) delete crew;
}

ThreadPool& ThreadPool::alone() {
  static auto* const pool = new ThreadPool(1);  // a static Session may outlive it
  return *pool;
}

ThreadPool::Crew& ThreadPool::crew() {
  Crew* current = crew_.load(std::memory_order_acquire);
  if (current->is_ours()) return *current;
  // A fork leaves the threads behind, and their locks in any state. That crew can only be abandoned.
  auto fresh = std::make_unique<Crew>(size_);
  return crew_.compare_exchange_strong(current, fresh.get()) ? *fresh.release() : *current;
}

void ThreadPool::run_tasks(int64_t count, Function function, const void* callable) {
  if (count > 1 && size_ > 1 && crew().try_run(count, function, callable)) return;
  for (int64_t index = 0; index < count; ++index) {
    stop_if_asked();
    function(callable, index, 0);
  }
}

void ThreadPool::share_ranges(int64_t count, int64_t item_size, RangeFunction function, const void* callable) {
  constexpr int64_t kLeastElements = 8192;
  if (count == 0) return;
  int64_t elements = 0;
  if (__builtin_mul_overflow(count, std::max<int64_t>(item_size, 1), &elements)) elements = INT64_MAX;
  const int64_t shared = std::min<int64_t>(elements / kLeastElements, size_ == 1 ? 1 : 4 * size_);
  const int64_t parts = std::clamp<int64_t>(std::max(shared, elements / kWorkBetweenStops), 1, count);
  const int64_t each = count / parts;
  const int64_t longer = count % parts;
  const auto start = [&](int64_t part) { return part * each + std::min(part, longer); };
  run(parts, [&](int64_t part, int worker) { function(callable, start(part), start(part + 1), worker); });
}

ThreadPool::Busy::Busy(ThreadPool& pool) : count_(pool.crew().busy_count()) {
  count_.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace offramp::cpu
