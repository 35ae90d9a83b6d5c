#pragma once

#include <cstdlib>

namespace spotter::test {

// With SPOTTER_TEST_DEVICE set, the tests of networks and detectors run them on OpenCL.
inline bool TestsDevice() { return secure_getenv("SPOTTER_TEST_DEVICE") != nullptr; }

}  // namespace spotter::test
