#include "engine/quantize/calibration.h"

#include <numeric>

#include "engine/quantize/coding.h"
#include "engine/quantize/expose.h"
#include "engine/quantize/histogram.h"

namespace spotter::quantize {
namespace {

struct Statistics {
  // `share` is this picture's part in the means.
  void Add(const HostTensor& map, float share) {
    const std::span values(map.data<float>(), map.size());
    histogram.Add(values);
    const size_t channels = map.shape()[1];
    const size_t pixels = map.shape()[2] * map.shape()[3];
    channel_means.resize(channels);
    for (size_t plane = 0; plane * pixels < values.size(); ++plane) {
      const std::span part = values.subspan(plane * pixels, pixels);
      channel_means[plane % channels] +=
          share * std::reduce(part.begin(), part.end()) * channels / values.size();
    }
  }

  Histogram histogram;
  std::vector<float> channel_means;
};

struct Watcher {
  absl::Status Watch(std::span<const std::string> tensors) {
    SPOTTER_ASSIGN_OR_RETURN(auto network, Expose(model, tensors, isa));
    network->AllowTrimming(samples.rows_axis);
    const auto plan = PlanLike(*network, samples.largest);
    if (tensors.size() > 1 && (!plan.ok() || (*plan)->arena_bytes() > most_bytes)) {
      network.reset();
      SPOTTER_RETURN_IF_ERROR(Watch(tensors.first(tensors.size() / 2)));
      return Watch(tensors.subspan(tensors.size() / 2));
    }
    for (const std::string& tensor : tensors) statistics[tensor] = {};
    for (size_t index = 0; index < samples.count; ++index) {
      SPOTTER_ASSIGN_OR_RETURN(const std::vector<HostTensor> inputs, samples.inputs(index));
      SPOTTER_ASSIGN_OR_RETURN(const std::vector<HostTensor> maps, network->Run(inputs, context));
      context.ParallelFor(std::ssize(maps), [&](int64_t i, cpu::Buffer&) {
        statistics.at(tensors[i]).Add(maps[i], 1.0f / samples.count);
      });
    }
    return absl::OkStatus();
  }

  std::string model;
  const Samples& samples;
  cpu::Isa isa;
  cpu::Context& context;
  int64_t most_bytes;
  std::map<std::string, Statistics> statistics;
};

}  // namespace

absl::StatusOr<Calibration> Calibrate(const FloatModel& model, const Samples& samples, cpu::Isa isa,
                                      cpu::Context& context, int64_t most_bytes) {
  std::vector<const Layer*> layers;
  std::vector<std::string> tensors;
  for (const Layer& layer : model.layers) {
    layers.push_back(&layer);
    if (!std::ranges::contains(tensors, layer.input)) tensors.push_back(layer.input);
  }
  Watcher watcher = {model.proto.SerializeAsString(), samples, isa, context, most_bytes};
  SPOTTER_RETURN_IF_ERROR(watcher.Watch(tensors));

  // The other tensors of a group matter only as far as they reach a layer.
  const Coding coding = PlanCoding(model.proto.graph(), layers);
  Calibration calibration;
  std::map<int, std::vector<const Histogram*>> groups;
  for (auto& [tensor, statistics] : watcher.statistics) {
    if (!statistics.histogram.finite())
      return Invalid("tensor ", Quoted(tensor), " is not always finite");
    groups[coding.groups.at(tensor)].push_back(&statistics.histogram);
    calibration.channel_means[tensor] = std::move(statistics.channel_means);
  }
  std::map<int, Quantization> codes;
  for (const auto& [group, histograms] : groups) codes[group] = ChooseCodes(histograms);
  for (const auto& [tensor, group] : coding.groups) calibration.codes[tensor] = codes.at(group);
  return calibration;
}

}  // namespace spotter::quantize
