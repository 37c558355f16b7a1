#pragma once

/// Marks the public API. Every other symbol of the library is hidden.
#define TENSEL_API __attribute__((visibility("default")))
