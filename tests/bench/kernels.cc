// The kernels behind a C interface, so that operators.py times them in the peers' own process.

#include <functional>
#include <iostream>

#include <nlohmann/json.hpp>

#include "engine/tools/ceiling/ceiling.h"
#include "kernels/cpu/convolution.h"
#include "kernels/cpu/instance_norm.h"
#include "kernels/cpu/letterbox.h"
#include "kernels/cpu/resize.h"
#include "kernels/cpu/upsample.h"
#include "kernels/status.h"

namespace spotter {
namespace {

using Json = nlohmann::json;
using Run = std::function<absl::Status(const void* input, void* output)>;

template <typename In = void, typename Out = In, typename Kernel>
absl::StatusOr<Run> Bind(absl::StatusOr<Kernel> kernel) {
  SPOTTER_RETURN_IF_ERROR(kernel.status());
  return [kernel = *std::move(kernel), context = std::make_shared<cpu::Context>()](
             const void* input, void* output) {
    return kernel.Run(*context, static_cast<const In*>(input), static_cast<Out*>(output));
  };
}

absl::StatusOr<Run> Create(const Json& job, const void* weights) {
  SPOTTER_ASSIGN_OR_RETURN(const cpu::Isa isa, cpu::BestIsaUpTo(job.value("max_isa", "")));
  const std::string op = job.at("op");
  const DataType bytes = op == "convolution" ? DataType::kQAsymm8 : DataType::kU8;
  const auto tensor = [&](const char* name) {
    const Shape nhwc = job.at(name);
    return TensorDesc{.type = job.at("bytes") ? bytes : DataType::kF32,
                      .shape = {nhwc[0], nhwc[3], nhwc[1], nhwc[2]},
                      .layout = Layout::kNhwc};
  };
  const auto extent = [&](const char* name) { return Extent{job.at(name)[0], job.at(name)[1]}; };
  const TensorDesc input = tensor("input");
  const TensorDesc output = tensor("output");

  if (op == "resize") return Bind(cpu::Resize::Create({input, output, job.at("mode")}, isa));
  if (op == "instance_norm") return Bind(cpu::InstanceNorm::Create({input, output}, isa));
  if (op == "upsample") {
    return Bind<float>(
        cpu::Upsample::Create({input, output, extent("factor"), job.at("mode")}, isa));
  }
  if (op == "letterbox") {
    constexpr float kScale = 1.0f / 255;
    return Bind<uint8_t, float>(cpu::Letterbox::Create(
        {.source = PixelLayout{.size = input.extent(), .row_stride = 3 * input.width()},
         .placement = {output.extent(), output.extent()},
         .normalization = {.bgr = true, .scale = {kScale, kScale, kScale}}},
        isa));
  }
  ConvolutionDesc desc = {
      .input = input,
      .weights = tensor("weights"),
      .output = output,
      .window = {extent("stride"), extent("dilation"), extent("pad"), extent("pad")},
      .rounding = Rounding::kOnceToEven};
  if (IsQuantized(input.type)) {
    desc.weights.quantization.zero = 128;
    desc.output.quantization.scale = job.at("output_scale");
  }
  return Bind(cpu::Convolution::Create(desc, weights, nullptr, isa));
}

}  // namespace

// Null on failure.
extern "C" Run* CreateKernel(const char* job, const void* weights) {
  absl::StatusOr<Run> run = Create(Json::parse(job), weights);
  if (!run.ok()) std::cerr << run.status() << '\n';
  return run.ok() ? new Run(*std::move(run)) : nullptr;
}

extern "C" bool RunKernel(const Run* run, const void* input, void* output) {
  return (*run)(input, output).ok();
}

extern "C" void DestroyKernel(Run* run) { delete run; }

extern "C" int64_t MultiplyAtCeiling(const char* max_isa, bool bytes) {
  return tools::MultiplyAtCeiling(cpu::BestIsaUpTo(max_isa).value_or(cpu::Isa::kBaseline),
                                  bytes ? tools::Operands::kInt8 : tools::Operands::kF32);
}

}  // namespace spotter
