#pragma once

#include <string>
#include <string_view>

#include "tensel/export.h"

namespace tensel {

class Backend;

/// Where a tensor's memory lies and its operations run.
class TENSEL_API Device {
 public:
  /// The CPU.
  Device();
  /// "cpu", or "cuda" for the first visible GPU. Throws a DeviceError if that cannot be used.
  Device(std::string_view name);
  Device(const std::string& name) : Device(std::string_view(name)) {}
  template <size_t kSize>
  Device(const char (&name)[kSize]) : Device(std::string_view(name)) {}
  /// The backend must outlive every tensor on it.
  explicit Device(Backend& backend) : backend_(&backend) {}

  std::string_view name() const;
  /// For people, such as "NVIDIA H100 80GB HBM3".
  std::string description() const;
  /// Waits for all work that was started there, and throws if this thread's met a bad value.
  void synchronize() const;
  Backend& backend() const { return *backend_; }
  bool operator==(const Device&) const = default;

 private:
  Backend* backend_;
};

}  // namespace tensel
