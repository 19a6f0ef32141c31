#pragma once

#include <functional>
#include <memory>

namespace es {

void check_thread_count(int threads);

// Splits one frame's work. Workers spin between the jobs of a frame and sleep between frames.
// One thread at a time may call it; after fork() it starts new workers.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int size() const { return size_; }

  // Calls task(i) for each i below count, which is at most size(). Tasks must not throw.
  template <class Task>
  void run(int count, const Task& task) {
    if (count == 1) return task(0);
    dispatch(count, std::cref(task));  // a reference needs no allocation
  }

 private:
  struct Workers;

  void dispatch(int count, const std::function<void(int)>&);
  void forget_workers_of_parent();

  int size_;
  std::unique_ptr<Workers> workers_;
};

}  // namespace es
