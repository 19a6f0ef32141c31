#include "engine/runtime/thread_pool.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "engine/error.h"

#ifndef _WIN32
#include <pthread.h>
#endif

namespace es {
namespace {

// Differs between a process and every child that it forks.
int process_generation() {
  static std::atomic<int> forks{0};
#ifndef _WIN32
  [[maybe_unused]] static const int hooked = pthread_atfork(nullptr, nullptr, [] { ++forks; });
#endif
  return forks;
}

// Waits busily for about as long as waking a sleeping thread would take.
template <class Condition>
bool spin_until(Condition&& ready) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
  for (int spins = 1; !ready(); ++spins) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
    if (spins % 64 != 0) continue;
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::yield();  // the awaited thread may need this very core
  }
  return true;
}

}  // namespace

struct ThreadPool::Workers {
  const int generation = process_generation();
  const std::function<void(int)>* function = nullptr;
  alignas(64) std::atomic<int> unclaimed{0};
  alignas(64) std::atomic<int> unfinished{0};
  std::atomic<int> sleepers{0};
  std::atomic<bool> stopping{false};
  std::mutex mutex;
  std::condition_variable changed;
  std::vector<std::thread> threads;

  ~Workers() {
    stopping = true;
    announce();
    for (std::thread& thread : threads) thread.join();
  }

  void announce() {
    if (sleepers == 0) return;
    const std::lock_guard<std::mutex> lock(mutex);
    changed.notify_all();
  }

  template <class Condition>
  void await(Condition ready) {
    if (spin_until(ready)) return;
    std::unique_lock<std::mutex> lock(mutex);
    ++sleepers;
    changed.wait(lock, ready);
    --sleepers;
  }

  // Whoever is free takes a task, so a worker that wakes late delays nothing.
  void take_tasks() {
    for (int task = unclaimed; task > 0;) {
      if (!unclaimed.compare_exchange_weak(task, task - 1)) continue;
      (*function)(task);
      if (--unfinished == 0) announce();
      task = unclaimed;
    }
  }

  void serve() {
    while (!stopping) {
      await([this] { return unclaimed > 0 || stopping; });
      take_tasks();
    }
  }
};

void check_thread_count(int threads) {
  if (threads < 1 || threads > 256) throw Error(Fault::Argument, "threads must be from 1 to 256");
}

ThreadPool::ThreadPool(int threads) : size_(threads) { check_thread_count(threads); }

ThreadPool::~ThreadPool() { forget_workers_of_parent(); }

// Their threads do not exist here, so they can be neither joined nor destroyed.
void ThreadPool::forget_workers_of_parent() {
  if (workers_ && workers_->generation != process_generation()) (void)workers_.release();
}

void ThreadPool::dispatch(int count, const std::function<void(int)>& function) {
  forget_workers_of_parent();
  if (!workers_) {
    workers_ = std::make_unique<Workers>();
    for (int i = 1; i < size_; ++i)
      workers_->threads.emplace_back([workers = workers_.get()] { workers->serve(); });
  }
  Workers& workers = *workers_;
  workers.function = &function;
  workers.unfinished = count - 1;
  workers.unclaimed = count - 1;
  workers.announce();
  function(0);
  workers.take_tasks();
  workers.await([&] { return workers.unfinished == 0; });
}

}  // namespace es
