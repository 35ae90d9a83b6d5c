#include "tests/support/test_tensor.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <new>

#include "kernels/reference/elements.h"

namespace spotter::test {

GuardedBytes::GuardedBytes(int64_t size) : size_(size) {
  const int64_t page = sysconf(_SC_PAGESIZE);
  // At least a page: QEMU refuses to protect an empty range.
  const int64_t usable = std::max(RoundUp(size, page), page);
  const int64_t total = usable + 2 * page;
  void* start = mmap(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();  // NOLINT(performance-no-int-to-ptr)
  mapping_ = {start, [total](void* mapping) { munmap(mapping, total); }};
  std::byte* first = static_cast<std::byte*>(start) + page;
  if (mprotect(first, usable, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  data_ = first + usable - size;
}

TestTensor::TestTensor(TensorDesc desc) : desc_(std::move(desc)), bytes_(ByteSize(desc_)) {
  std::memset(data(), 0x77, bytes_.size());
}

TestTensor::TestTensor(const TestTensor& other) : TestTensor(other.desc_) {
  std::memcpy(data(), other.data(), bytes_.size());
}

TestTensor& TestTensor::FillUniform(Random& random, double low, double high) {
  const bool whole = desc_.type != DataType::kF32 && desc_.type != DataType::kF16;
  std::uniform_real_distribution<double> draw(low, whole ? high + 1 : high);
  for (int64_t i = 0, count = size(); i < count; ++i)
    Set(i, whole ? std::floor(draw(random)) : draw(random));
  return *this;
}

TestTensor& TestTensor::FillNormal(Random& random) {
  std::normal_distribution<double> draw;
  for (int64_t i = 0, count = size(); i < count; ++i) Set(i, draw(random));
  return *this;
}

int64_t TestTensor::size() const {
  return desc_.described() ? bytes_.size() / SizeOf(desc_.type) : 0;
}

double TestTensor::Get(int64_t offset) const { return reference::Read(desc_.type, data(), offset); }

void TestTensor::Set(int64_t offset, double value) {
  reference::Write(desc_.type, data(), offset, value);
}

testing::AssertionResult Matches(const TestTensor& got, const TestTensor& expected,
                                 const Tolerance& tolerance) {
  const int64_t count = expected.size();
  if (got.size() != count) return testing::AssertionFailure() << "the sizes differ";
  auto misses_left = static_cast<int64_t>(tolerance.may_miss *
                                          static_cast<double>(ElementCount(expected.desc().shape)));
  for (int64_t i = 0; i < count; ++i) {
    const double a = got.Get(i);
    const double b = expected.Get(i);
    const double bound = std::max({tolerance.abs, tolerance.rel * std::abs(b),
                                   tolerance.mixed * std::max({std::abs(a), std::abs(b), 1.0})});
    if (std::isfinite(a) && std::isfinite(b) && (std::abs(a - b) <= bound || misses_left-- > 0))
      continue;
    return testing::AssertionFailure()
           << "offset " << i << " of " << ToString(got.desc().type) << " "
           << ToString(got.desc().layout) << " " << ToString(got.desc().shape) << " is " << a
           << ", but should be within " << bound << " of " << b;
  }
  return testing::AssertionSuccess();
}

}  // namespace spotter::test
