#pragma once

#include "tensel/tracing.h"

namespace tensel {

/// Ties plans to something on the host that they cannot replay a change of, such as a module's set
/// of children.
class Revision {
 public:
  /// The plan that is being traced is valid until the next `advance`.
  void guard() const { count_.get(); }

  void advance() const {
    const Untraced untraced;
    count_.set(count_.get() + 1);
  }

 private:
  Setting count_;
};

}  // namespace tensel
