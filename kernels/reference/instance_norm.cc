#include <cmath>
#include <vector>

#include "kernels/reference/elements.h"
#include "kernels/reference/operators.h"

namespace spotter::reference {

void InstanceNorm(const InstanceNormDesc& desc, const void* input, void* output, const float* gamma,
                  const float* beta) {
  const TensorDesc& in = desc.input;
  const auto area = static_cast<double>(in.height() * in.width() * desc.group_size);
  const auto plane = [&](int64_t n, int64_t c) {
    return (n * in.channels() + c) / desc.group_size;
  };
  std::vector<double> mean(in.batch() * in.channels());
  std::vector<double> variance(mean.size());
  const auto deviation = [&](int64_t n, int64_t c, int64_t y, int64_t x) {
    return Read(in.type, input, OffsetOf(in, n, c, y, x)) - mean[plane(n, c)];
  };

  ForEachElement(in, [&](int64_t n, int64_t c, int64_t y, int64_t x) {
    mean[plane(n, c)] += Read(in.type, input, OffsetOf(in, n, c, y, x));
  });
  for (double& sum : mean) sum /= area;
  ForEachElement(in, [&](int64_t n, int64_t c, int64_t y, int64_t x) {
    variance[plane(n, c)] += std::pow(deviation(n, c, y, x), 2) / area;
  });
  ForEachElement(in, [&](int64_t n, int64_t c, int64_t y, int64_t x) {
    const double normal = deviation(n, c, y, x) / std::sqrt(variance[plane(n, c)] + desc.epsilon);
    const double scaled =
        desc.per_channel ? gamma[c] * normal + beta[c] : desc.gamma * normal + desc.beta;
    Write(in.type, output, OffsetOf(desc.actual_output(), n, c, y, x),
          Activate(desc.activation, scaled));
  });
}

}  // namespace spotter::reference
