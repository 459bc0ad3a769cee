#include "cpu/thread_pool.h"

#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <stdexcept>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "cpu/cores.h"
#include "cpu/timesheet.h"

namespace offramp::cpu {
namespace {

/// Whether each task runs once, under a worker index that is in range and that no other running task has.
bool runs_each_task_once(ThreadPool& pool, int64_t count) {
  std::vector<int> runs(count);
  std::vector<std::atomic<int>> running(pool.size());
  std::atomic<bool> shared_a_worker = false;
  pool.run(count, [&](int64_t index, int worker) {
    if (running.at(worker)++ != 0) shared_a_worker = true;
    ++runs.at(index);
    --running.at(worker);
  });
  return !shared_a_worker && runs == std::vector<int>(count, 1);
}

/// Runs one task for each thread, and has each wait for all the others, which they can do only on different threads.
template <class Then>
bool all_threads_meet(ThreadPool& pool, const Then& then) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  std::atomic<int> arrived = 0;
  std::atomic<bool> met = true;
  pool.run(pool.size(), [&](int64_t, int worker) {
    for (++arrived; arrived < pool.size() && met; std::this_thread::yield()) {
      if (std::chrono::steady_clock::now() > deadline) met = false;
    }
    then(worker);
  });
  return met;
}

bool all_threads_meet(ThreadPool& pool) {
  return all_threads_meet(pool, [](int) {});
}

TEST(ThreadPool, RunsEachTaskOnce) {
  for (const int threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    for (const int64_t count : {0, 1, 2, 3, 7, 1000}) EXPECT_TRUE(runs_each_task_once(pool, count)) << count;
  }
}

TEST(ThreadPool, WakesThreadsThatHaveGoneToSleep) {
  ThreadPool pool(3);
  EXPECT_TRUE(all_threads_meet(pool));
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  EXPECT_TRUE(all_threads_meet(pool));
  const ThreadPool::Busy busy(pool);
  EXPECT_TRUE(all_threads_meet(pool));
}

TEST(ThreadPool, RangesCoverEveryItemOnce) {
  ThreadPool pool(3);
  for (const int64_t count : {0, 1, 5, 13, 1001}) {
    for (const int64_t item_size : {0, 100, 100000}) {
      std::vector<int> runs(count);
      pool.run_ranges(count, item_size, [&](int64_t begin, int64_t end, int) {
        EXPECT_LT(begin, end);
        for (int64_t i = begin; i < end; ++i) ++runs.at(i);
      });
      EXPECT_EQ(runs, std::vector<int>(count, 1));
    }
  }
}

TEST(ThreadPool, SmallWorkStaysOnTheCaller) {
  ThreadPool pool(3);
  std::vector<std::thread::id> callers;
  pool.run_ranges(100, 1, [&](int64_t, int64_t, int) { callers.push_back(std::this_thread::get_id()); });
  EXPECT_EQ(callers, std::vector{std::this_thread::get_id()});
}

TEST(ThreadPool, AnExceptionFromAnyWorkerReachesTheCaller) {
  ThreadPool pool(3);
  for (int thrower = 0; thrower < pool.size(); ++thrower) {
    const auto fail = [&](int worker) {
      if (worker == thrower) throw std::domain_error("from a task");
    };
    EXPECT_THROW(all_threads_meet(pool, fail), std::domain_error);
    EXPECT_TRUE(runs_each_task_once(pool, 100));
  }
}

TEST(ThreadPool, TakesSeveralCallersAtOnce) {
  ThreadPool pool(3);
  std::vector<std::thread> callers(4);
  for (std::thread& caller : callers) {
    caller = std::thread([&] {
      for (int64_t count = 0; count < 100; ++count) EXPECT_TRUE(runs_each_task_once(pool, count));
    });
  }
  for (std::thread& caller : callers) caller.join();
}

TEST(ThreadPool, ATaskMayUseThePool) {
  ThreadPool pool(2);
  pool.run(4, [&](int64_t, int) { EXPECT_TRUE(runs_each_task_once(pool, 10)); });
}

TEST(ThreadPool, NotesShiftsOnTheCallersLatestTimesheet) {
  ThreadPool pool(3);
  Timesheet outer;
  {
    Timesheet inner;
    std::vector<Timesheet::Clock::time_point> moments(3);
    ASSERT_TRUE(all_threads_meet(pool, [&](int worker) { moments[worker] = Timesheet::Clock::now(); }));
    std::thread([&] { EXPECT_TRUE(all_threads_meet(pool)); }).join();
    ASSERT_EQ(inner.shifts.size(), 2);
    for (const int worker : {1, 2}) {
      const Timesheet::Shift& shift = inner.shifts[worker - 1];
      EXPECT_EQ(shift.worker, worker);
      EXPECT_TRUE(shift.start <= moments[worker] && moments[worker] <= shift.end);
    }
  }
  EXPECT_TRUE(outer.shifts.empty());
  ASSERT_TRUE(all_threads_meet(pool));
  EXPECT_EQ(outer.shifts.size(), 2);
}

TEST(ThreadPool, WorksInAForkedChild) {
#if defined(OFFRAMP_NO_THREADS_AFTER_FORK)
  GTEST_SKIP() << "ThreadSanitizer and qemu cannot start threads in the child of a threaded process";
#endif
  ThreadPool pool(3);
  ASSERT_TRUE(all_threads_meet(pool));
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) _exit(all_threads_meet(pool) && runs_each_task_once(pool, 100) ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(all_threads_meet(pool));
}

TEST(ThreadPool, TheDefaultIsWithinTheMachine) {
  EXPECT_GE(default_thread_count(), 1);
  EXPECT_LE(default_thread_count(), std::thread::hardware_concurrency());
}

}  // namespace
}  // namespace offramp::cpu
