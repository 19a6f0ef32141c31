// Drives the thread pool through spinning, sleeping, waking and stopping, for ThreadSanitizer.
// It needs engine/runtime/thread_pool.cpp alone.
#include <chrono>
#include <cstdio>
#include <thread>
#include <vector>

#include "engine/runtime/thread_pool.h"

namespace {

// Each job reads what other tasks wrote in the one before, as chains of layers do.
bool sums_agree(int threads, int jobs) {
  es::ThreadPool pool(threads);
  std::vector<int> before(size_t(threads), 0), after = before;
  for (int job = 0; job < jobs; ++job) {
    const int count = 1 + job % threads;
    pool.run(count, [&](int task) {
      if (job % 16 == 7 && task == 1) std::this_thread::sleep_for(std::chrono::microseconds(600));
      after[size_t(task)] = before[size_t((task + 1) % threads)] + 1;
    });
    for (int task = 0; task < threads; ++task) {
      if (task >= count) after[size_t(task)] = job + 1;
      if (after[size_t(task)] != job + 1) return false;
    }
    before.swap(after);
    if (job % 32 == 31) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

}  // namespace

int main() {
  std::vector<std::thread> callers;
  int failures[3] = {};
  for (int& failed : failures)
    callers.emplace_back([count = &failed] {
      for (const int threads : {2, 4, 8})
        for (const int jobs : {2, 32, 300}) *count += !sums_agree(threads, jobs);
    });
  for (std::thread& caller : callers) caller.join();
  std::printf("%d failures\n", failures[0] + failures[1] + failures[2]);
}
