#include "engine/detect/model.h"

#include <absl/strings/str_format.h>

#include "engine/detect/builtin_model.h"
#include "engine/detect/device_probe.h"
#include "engine/detect/metadata.h"
#include "engine/detect/text.h"

namespace spotter {
namespace {

absl::StatusOr<std::unique_ptr<Network>> LoadNetwork(const Description& description,
                                                     const DetectorOptions& options,
                                                     Target target) {
  const Precision precision =
      options.exact || options.in_f32 ? Precision::kExact : Precision::kFast;
  if (!options.model_bytes.empty())
    return Network::FromOnnx(options.model_bytes, options.isa, precision, target);
  if (description.file) return Network::FromFile(*description.file, options.isa, precision, target);
  return Network::FromOnnx(BuiltinModel(), options.isa, precision, target);
}

double Milliseconds(std::chrono::duration<double, std::milli> time) { return time.count(); }

}  // namespace

absl::StatusOr<std::unique_ptr<Detector::Model>> Detector::Model::Load(
    Description description, const DetectorOptions& options) {
  SPOTTER_ASSIGN_OR_RETURN(auto network, LoadNetwork(description, options, Target::kCpu));
  SPOTTER_ASSIGN_OR_RETURN(const Runner runner, Runner::For(*network));
  if (!options.exact) network->AllowTrimming(runner.rows_axis());
  SPOTTER_RETURN_IF_ERROR(FillFromMetadata(network->graph(), description));
  // That spares the server's start one run of the network.
  if (!description.file && options.model_bytes.empty())
    description.FillFrom({.family = "spotter", .places = {{"family", "the built-in model"}}});
  SPOTTER_ASSIGN_OR_RETURN(Recognized kind, Recognize(runner, description));
  Preprocessing& input = kind.preprocessing;
  if (options.exact && input.fit != Fit::kUnpadded) input.trim_multiple = 0;

  ClassIds class_ids;
  for (int id = 0; id < std::ssize(kind.labels); ++id) class_ids.emplace(kind.labels[id], id);
  ModelInfo info = {
      .name = description.name.value_or(
          description.file ? Printable(description.file->stem().string()) : "builtin"),
      .family = kind.family,
      .family_reason = kind.reason,
      .labels = kind.labels,
      .labels_source = kind.labels_source,
      .input_width = input.size.width,
      .input_height = input.size.height,
      .preprocessing = ToString(input),
      .landmarks = kind.head.landmarks,
      .thresholds = kind.thresholds,
      .files = network->files()};
  info.files.append_range(description.sources);
  auto model =
      std::make_unique<Model>(Model{std::move(network), runner, input, std::move(kind.head),
                                    options.exact, std::move(class_ids), std::move(info)});
  SPOTTER_RETURN_IF_ERROR(model->ChooseDevice(description, options));
  return model;
}

absl::Status Detector::Model::ChooseDevice(const Description& description,
                                           const DetectorOptions& options) {
  const DeviceChoice& choice = options.device;
  info.device_reason = Printable(choice.why_none);
  if (choice.accelerator == nullptr) return absl::OkStatus();
  // A device that has failed while serving must not stand in the way of a reload.
  const absl::Status health = choice.accelerator->health();
  const absl::Status status = Within(choice.accelerator->info().name,
                                     health.ok() ? TryDevice(description, options) : health);
  if (status.ok()) return status;
  pipeline.reset();
  info.device_reason = Printable(status.message());
  return choice.is_automatic || !health.ok() ? absl::OkStatus() : status;
}

absl::Status Detector::Model::TryDevice(const Description& description,
                                        const DetectorOptions& options) {
  SPOTTER_ASSIGN_OR_RETURN(auto for_device, LoadNetwork(description, options, Target::kDevice));
  if (!exact) for_device->AllowTrimming(runner.rows_axis());
  SPOTTER_ASSIGN_OR_RETURN(
      pipeline, DevicePipeline::Create(options.device.accelerator, std::move(for_device), head));

  cpu::ThreadPool pool(options.device.threads);
  const cpu::ThreadPool::Busy busy(&pool);
  Workspace::State state = {.context = cpu::Context(&pool)};
  std::vector<uint8_t> pixels;
  SPOTTER_ASSIGN_OR_RETURN(const Extent size, state.reader.Open(DeviceProbe::Picture(pixels)));
  const auto finder = [&](bool on_device) {
    return [&, on_device](float min_score) -> absl::StatusOr<std::vector<Detection>> {
      const Look look = {{.size = size}, Place(size, preprocessing), min_score};
      StageTimes times;
      SPOTTER_RETURN_IF_ERROR(on_device
                                  ? FindOnDevice(look, DevicePipeline::Purpose::kLoad, state, times)
                                  : FindOnCpu(look, state, times));
      return state.candidates;
    };
  };
  SPOTTER_ASSIGN_OR_RETURN(const DeviceProbe probe, DeviceProbe::Run(finder(false), finder(true),
                                                                     info.thresholds.min_score));
  pipeline->Expect(probe.device_time);
  info.device_reason =
      absl::StrFormat("a probe took %.1f ms there and %.1f ms on the CPU, with like results",
                      Milliseconds(probe.device_time), Milliseconds(probe.cpu_time));
  if (options.device.is_automatic && probe.device_time >= probe.cpu_time)
    return absl::AbortedError(info.device_reason);

  // The probe has prepared the canvas of 16:9 cameras, and this does so for 4:3.
  const Extent narrower = {size.height, size.height * 4 / 3};
  StageTimes times;
  return FindOnDevice({{.size = narrower}, Place(narrower, preprocessing), 1},
                      DevicePipeline::Purpose::kLoad, state, times);
}

absl::Status Detector::Model::WriteCanvas(const Rect& window, const Placement& placement,
                                          Workspace::State& state) const {
  return state.reader.WriteCanvas(window, placement, preprocessing.normalization, network->isa(),
                                  state.context, state.memory.Canvas(placement.canvas));
}

absl::Status Detector::Model::FindOnCpu(const Look& look, Workspace::State& state,
                                        StageTimes& times) const {
  const Extent canvas = look.placement.canvas;
  Stopwatch watch;
  SPOTTER_RETURN_IF_ERROR(WriteCanvas(look.window, look.placement, state));
  times.preprocess += watch.Lap();

  SPOTTER_ASSIGN_OR_RETURN(const std::span<const Output> outputs,
                           runner.Run(canvas, state.context, state.memory));
  times.network += watch.Lap();

  state.candidates.clear();
  SPOTTER_RETURN_IF_ERROR(head.Decode({outputs, canvas, network->isa(), state.context},
                                      look.min_score, state.candidates));
  times.postprocess += watch.Lap();
  return absl::OkStatus();
}

absl::Status Detector::Model::FindOnDevice(const Look& look, DevicePipeline::Purpose purpose,
                                           Workspace::State& state, StageTimes& times) const {
  Stopwatch watch;
  SPOTTER_ASSIGN_OR_RETURN(
      const PictureReader::Source source,
      state.reader.SourceOf(look.window, look.placement, preprocessing.normalization));
  SPOTTER_ASSIGN_OR_RETURN(auto staged, opencl::StagedPicture::Of(source.desc, source.data));
  times.preprocess += watch.Lap();

  absl::StatusOr<std::vector<Detection>> found;
  const auto wait = [&] {
    found =
        pipeline->FindCandidates(std::move(staged), look.placement.canvas, look.min_score, purpose);
    times.network += watch.Lap();
  };
  state.pause ? state.pause(wait) : wait();
  SPOTTER_ASSIGN_OR_RETURN(state.candidates, std::move(found));
  return absl::OkStatus();
}

}  // namespace spotter
