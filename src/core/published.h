#pragma once

#include <atomic>
#include <iterator>
#include <list>
#include <utility>

#include "core/lender.h"

namespace tensel {

/// A value that is replaced whole, and read with no lock and no write to a line that readers share.
/// Each reader announces the version that it uses (a hazard pointer), which keeps that one alive.
template <class T>
class Published {
  using Hazard = std::atomic<const T*>;

 public:
  class Reader {
   public:
    explicit Reader(const Published& source)
        : hazard_(source.hazards_.borrow([] { return Hazard(nullptr); })) {
      do {
        value_ = source.current_;
        *hazard_ = value_;
      } while (source.current_ != value_);
    }
    ~Reader() { (*hazard_).store(nullptr, std::memory_order_release); }
    Reader(const Reader&) = delete;
    Reader& operator=(const Reader&) = delete;

    const T& operator*() const { return *value_; }
    const T* operator->() const { return value_; }

   private:
    typename Lender<Hazard>::Loan hazard_;
    const T* value_;
  };

  Reader read() const { return Reader(*this); }

  // One thread at a time may use these two.

  const T& latest() const { return versions_.back(); }

  /// Returns the versions that no one reads any more, for the caller to free when it holds no lock.
  template <class... Args>
  std::list<T> replace(Args&&... args) {
    current_ = &versions_.emplace_back(std::forward<Args>(args)...);
    std::list<T> unread;
    for (auto next = versions_.begin(); &*next != &latest();) {
      const auto version = next++;
      if (!hazards_.any_of([&](const Hazard& hazard) { return hazard == &*version; }))
        unread.splice(unread.end(), versions_, version);
    }
    return unread;
  }

 private:
  std::list<T> versions_ = std::list<T>(1);
  std::atomic<const T*> current_ = &versions_.back();
  mutable Lender<Hazard> hazards_;
};

}  // namespace tensel
