#pragma once

#include <string_view>

#include "tensel/export.h"

namespace tensel {

class Backend;

/// Where a tensor's memory lies and its operations run.
class TENSEL_API Device {
 public:
  /// The CPU.
  Device();
  /// The backend must outlive every tensor on it.
  explicit Device(Backend& backend) : backend_(&backend) {}

  std::string_view name() const;
  Backend& backend() const { return *backend_; }
  bool operator==(const Device&) const = default;

 private:
  Backend* backend_;
};

}  // namespace tensel
