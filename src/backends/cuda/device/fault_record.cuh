// Shared by the host and the device.

#pragma once

/// Where kernels leave the first bad value that they meet.
struct FaultRecord {
  static constexpr int kWords = 5;

  int is_set;
  long long value;
  /// The bytes of a cuda::FaultSite.
  unsigned long long description[kWords];
};
