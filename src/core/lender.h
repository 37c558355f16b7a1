#pragma once

#include <atomic>
#include <thread>

namespace tensel {

/// Lends objects to threads with no lock, and makes another when all are out. A thread gets the one
/// that it had last where it can, which is still in its cache.
template <class T>
class Lender {
  struct Item {
    /// Rarely written, so a search reads only lines that all threads share.
    std::atomic<std::thread::id> last_borrower;
    Item* next = nullptr;
    alignas(128) std::atomic<bool> is_out = true;
    T value;

    bool try_take() {
      return !is_out.load(std::memory_order_relaxed) &&
             !is_out.exchange(true, std::memory_order_acquire);
    }
  };

 public:
  class Loan {
   public:
    explicit Loan(Item& item) : item_(item) {}
    ~Loan() { item_.is_out.store(false, std::memory_order_release); }
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;

    T& operator*() const { return item_.value; }

   private:
    Item& item_;
  };

  Lender() = default;
  ~Lender() {
    for (const Item* item = first_; item != nullptr;) {
      const Item* next = item->next;
      delete item;
      item = next;
    }
  }
  Lender(const Lender&) = delete;
  Lender& operator=(const Lender&) = delete;

  /// `make()` returns a new object.
  Loan borrow(const auto& make) {
    const std::thread::id self = std::this_thread::get_id();
    for (Item* item = first_; item != nullptr; item = item->next) {
      if (item->last_borrower.load(std::memory_order_relaxed) == self && item->try_take())
        return Loan(*item);
    }
    for (Item* item = first_; item != nullptr; item = item->next) {
      if (!item->try_take()) continue;
      item->last_borrower.store(self, std::memory_order_relaxed);
      return Loan(*item);
    }
    auto* item = new Item{self, first_, true, make()};
    while (!first_.compare_exchange_weak(item->next, item)) {
    }
    return Loan(*item);
  }

  /// Calls `visit` with each object that is not out.
  void for_each_idle(const auto& visit) {
    for (Item* item = first_; item != nullptr; item = item->next) {
      if (item->try_take()) visit(*Loan(*item));
    }
  }

  /// Looks at the objects that are out too.
  bool any_of(const auto& predicate) const {
    for (const Item* item = first_; item != nullptr; item = item->next) {
      if (predicate(item->value)) return true;
    }
    return false;
  }

 private:
  std::atomic<Item*> first_ = nullptr;
};

}  // namespace tensel
