#pragma once

// What convolutions and matrix products share: weights that are packed, and the step that uses
// them.

#include <memory>
#include <optional>

#include "engine/runtime/plan_builder.h"
#include "kernels/cpu/convolution.h"

namespace spotter::operators {

// Signed bytes as the U8 codes that the kernels take: 128 more. U8 stays as it is.
absl::StatusOr<View> AsUnsigned(PlanBuilder& builder, const View& bytes);
// The zero of such codes, from an input that may be left out: U8 of rank 0.
absl::StatusOr<View> UnsignedZero(PlanBuilder& builder, size_t input, DataType codes_type);
// Likewise for weights, of which each filter may have its own.
absl::StatusOr<std::vector<Quantization>> FilterZeros(PlanBuilder& builder, size_t input,
                                                      DataType codes_type, int64_t filters);

class PackedFilter {
 public:
  struct Weights {
    Shape shape;                         // [K, C / groups, kh, kw]
    const HostTensor* values = nullptr;  // F32 or bytes, of as many elements.
    const HostTensor* bias = nullptr;
    std::vector<Quantization> quantization;  // Per filter, for bytes as U8.
    int64_t groups = 1;
    Window window;  // Its padding may change later.
    bool may_round_operands = false;
    // They are kept plain. Should the CPU need them after all, it packs them each time.
    bool for_device = false;
  };

  // All views are pictures with adjacent channels.
  struct Use {
    View input;
    View output;
    Window window;
    Activation activation;
    Residual residual_order = Residual::kNone;
    View residual;
    // Scalars, for an input of U8 whose quantization each run gives.
    View input_scale;
    View input_zero;
    Quantization table_quantization;
    std::vector<uint8_t> table;
  };

  static absl::StatusOr<PackedFilter> Pack(const Weights& weights, cpu::Isa isa);

  const Shape& shape() const { return desc_.weights.shape; }
  bool on_integers() const { return IsQuantized(desc_.weights.type); }

  absl::Status Emit(PlanBuilder& builder, const Use& use) const;

 private:
  ConvolutionDesc desc_;
  // One of these is set.
  std::shared_ptr<const cpu::Filter> filter_;
  std::shared_ptr<const PlainFilter> plain_;
};

}  // namespace spotter::operators
